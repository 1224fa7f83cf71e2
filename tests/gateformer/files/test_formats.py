import bz2
import csv
import gzip
import json
import lzma
from datetime import datetime

import duckdb
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateformer.errors import InputError
from gateformer.files.articles import read_articles
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article

EXPECTED = [
    Article(
        id="007", title='Café, "Zoë"; 東京', tags=["a", "b"], published_at="2024-04-03T09:30:00Z"
    ),
    Article(id="7", title="Two\nlines"),
]
HEADER = "id,title,tags,published_at\n"
FIRST, SECOND = '007,"Café, ""Zoë""; 東京",a|b,2024-04-03T09:30:00Z\n', '7,"Two\nlines",,\n'
CLEAN = HEADER + FIRST + SECOND
RECORDS = [json.loads(article.to_json()) for article in EXPECTED]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
SAVED_AS = {
    "clean.csv": CLEAN,
    "bom.CSV": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "mixed ends.csv": CLEAN.replace("\n", "\r\n", 1).replace("Z\n", "Z\r"),
    "title.csv": "Export, April 2024\n\n" + CLEAN,
    "padded title.csv": "Export,,,\n,,,\n" + CLEAN,
    "long title.csv": '"Export\nof April",,,\n' + CLEAN,
    "tall header.csv": CLEAN.replace("published_at", '"Published\nat"'),
    "empty rows.csv": CLEAN.replace("\n7", "\n\n,,,\n   \n7") + "\n\n",
    "spare commas.csv": HEADER + FIRST.replace("\n", ",\n") + SECOND.replace(",\n", ",,\n"),
    "spare in header.csv": HEADER.replace("\n", ",\n") + FIRST + SECOND,
    "spaced.csv": HEADER + FIRST.replace(',"Café', ', "Café').replace('",a', '" ,a') + SECOND,
    "joined.csv": HEADER + FIRST + "\ufeff" + HEADER + SECOND,
    "headers [1]*.csv": CLEAN.replace("id,title,tags,published_at", " ID ,Title,TAGS,Published At"),
    "semicolons.csv": "sep=;\nid;title;tags;published_at\n"
    '007;"Café, ""Zoë""; 東京";a, b;1712136600\n'
    ' 7 ;"Two\nlines";;',
    "tabs.tsv": "title\tid\ttags\tpublished_at\n"
    '"Café, ""Zoë""; 東京"\t007\t["a", "b"]\t1712136600000\n'
    '"Two\nlines"\t7\t\t\n',
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n").replace('"7"', "7"),
    "lines.json": LINES,
    "part-00000": LINES,
    "list.json": json.dumps(RECORDS, indent=2),
    "list.jsonl": json.dumps(RECORDS),
    "answer.json": json.dumps({"id": 1, "errors": [{"code": 2}], "data": {"posts": RECORDS}}),
    "graph.json": json.dumps({"posts": {"edges": [{"node": record} for record in RECORDS]}}),
    "pages.json": json.dumps([{"page": n, "posts": [record]} for n, record in enumerate(RECORDS)]),
    "site.json": json.dumps({"id": 1, "title": "A site", "posts": RECORDS}),
    "columns.json": json.dumps(
        {name: dict(enumerate(record.get(name) for record in RECORDS)) for name in RECORDS[0]}
    ),
    "lists.json": json.dumps({name: [r.get(name) for r in RECORDS] for name in RECORDS[0]}),
    "000000000001": gzip.compress(CLEAN.encode()),
    "a.csv.gz": gzip.compress(CLEAN.encode()),
    "a.json.gz": gzip.compress(LINES.encode()),
    "a.csv.bz2": bz2.compress(CLEAN.encode()),
    "a.jsonl.xz": lzma.compress(LINES.encode()),
}


def write(path, content):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, name, capsys):
    assert read_articles(write(tmp_path / name, SAVED_AS[name]), FileOptions()) == EXPECTED
    assert not capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-16", "gb18030"])
def test_an_encoding_is_asked_for_and_then_used(tmp_path, encoding):
    for name, text in (("a.csv", CLEAN), ("a.json", json.dumps(RECORDS, ensure_ascii=False))):
        path = write(tmp_path / name, text.encode(encoding))
        with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
            read_articles(path, FileOptions())
        assert read_articles(path, FileOptions(encoding=encoding)) == EXPECTED


def test_parquet_keeps_its_types(tmp_path):
    duckdb.sql(
        """SELECT 7.0::DOUBLE AS id, {'rendered': 't'} AS title, ['a, b', 'c'] AS tags,
        {'w': 2} AS metadata, TIMESTAMPTZ '2024-04-03 11:30:00+02' AS published_at"""
    ).write_parquet(str(tmp_path / "a.parquet.gzip"))
    fields = {"tags": ["a, b", "c"], "metadata": {"w": 2}, "published_at": EXPECTED[0].published_at}
    assert read_articles(tmp_path / "a.parquet.gzip", FileOptions()) == [
        Article(id="7", title="t", **fields)
    ]


def test_a_workbook_is_read_from_each_sheet_that_has_the_columns(tmp_path):
    first = [None, "007", EXPECTED[0].title, "a|b", datetime(2024, 4, 3, 9, 30)]
    path = workbook(
        tmp_path / "a.xlsx",
        notes=[["title"], ["Read me"]],
        april=[["Export\nof April"], [], [None, *HEADER.split(",")], first],
        may=[["Title", "ID"], ["Two\nlines", 7]],
    )
    assert read_articles(path, FileOptions()) == EXPECTED


def test_a_number_that_a_workbook_rounded_is_no_id(tmp_path):
    path = workbook(tmp_path / "a.xlsx", s=[[], ["id", "title"], [1234567890123456789, "t"]])
    with pytest.raises(InputError, match=r"sheet 's', row 3: id: 1.23456789012346E\+18 was round"):
        read_articles(path, FileOptions())


def test_shards_are_read_in_order_from_a_folder_a_pattern_or_a_list(tmp_path):
    first = write(tmp_path / "day=1/part.csv", HEADER + FIRST)
    second = write(tmp_path / "day=2/part.csv", 'title,id\n"Two\nlines",7\n')
    for name, content in {"_SUCCESS": "ok", ".part.crc": "x", "day=2/none.csv": ""}.items():
        write(tmp_path / name, content)
    for paths in (tmp_path, tmp_path / "day=*/*.csv", tmp_path / "day=*", [first, second, first]):
        options = FileOptions()
        assert read_articles(paths, options) == EXPECTED
        assert not options.skipped
    with pytest.raises(InputError, match=r"\*.tsv is not a file"):
        read_articles([first, tmp_path / "*.tsv"], FileOptions())


def test_a_bare_quote_in_a_tsv_is_text(tmp_path):
    path = write(tmp_path / "a.tsv", 'id\ttitle\n1\t"Hi," he said\n2\t12" of snow\n3\t"Why\n4\tx')
    titles = [article.title for article in read_articles(path, FileOptions())]
    assert titles == ['"Hi," he said', '12" of snow', '"Why', "x"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Export\n\n" + CLEAN + "\n8,t,,03/04/2024\n", "line 8: .* is ambiguous"),
        ("a.csv", CLEAN + '8,"open,,\n9,t,,\n', "line 5: a quote"),
        ("a.csv", CLEAN + f"8,{'x' * 2**22},,\n", "line 5: a cell is over"),
        ("a.csv", CLEAN + "title,id,tags,published_at\nt,8,,\n", "line 5: a second header"),
        ("a.csv", "id,title\n1,t\n2,café\n".encode("cp1252"), "line 3: not UTF-8"),
        ("a.csv", "id,title\n1,t\n".encode("utf-16-be"), "not UTF-8"),
        ("a.csv", "id,headline\n1,t\n", "line 1: no column 'title' among 'id', 'headline'.*--col"),
        ("a.csv", "id,title,Title\n1,a,b\n", "more than one column"),
        ("a.csv", "id,title\n", "no articles"),
        ("a.csv", "", "is empty"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be unpacked"),
        ("a.csv.bz2", CLEAN, "cannot be unpacked"),
        ("a.json", '[\n{"id": 1},\n{"id"}]', "line 3: not JSON"),
        ("a.json", '[["id", "title"], [1, "t"]]', "no list of objects"),
        ("a.json", '[{"id": 1}]', "no column 'title' among 'id'"),
        ("a.json", json.dumps({"a": RECORDS, "b": RECORDS}), r"places, such as .a\[\] and .b"),
        (
            "a.json",
            '{"1": {"id": 1, "title": "t"}, "2": {"id": 2, "title": "u"}}',
            "several places",
        ),
        ("a.json", '{"id": 1, "title": "t", "in": [{"id": 2, "title": "u"}]}', "several places"),
        ("a.jsonl", "id,title\n1,t\n", "line 1: not"),
        ("a.parquet", "not parquet", "a.parquet"),
        ("a.xlsx", "PK", "cannot be read as a workbook"),
        ("a.zip", "PK", "unpack it"),
        ("a.xml", "<html></html>", "not an RSS or Atom feed"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_broken_or_ambiguous_file_is_refused_by_name_line_and_cause(
    tmp_path, name, content, message
):
    with pytest.raises(InputError, match=message) as refusal:
        read_articles(write(tmp_path / name, content), FileOptions())
    assert name in str(refusal.value)
    assert "\n" not in str(refusal.value)


titles = st.text(st.sampled_from("a,;|\t\"'\n#\\é東 "), min_size=1).map(lambda text: f"x{text}x")


@settings(max_examples=4)
@given(st.lists(titles, min_size=60, max_size=80))
def test_any_title_survives_any_separator_and_json(tmp_path_factory, titles):
    folder = tmp_path_factory.mktemp("files")
    for number, separator in enumerate(",;\t|"):
        rows = [(f"{number}-{row}", title) for row, title in enumerate(titles)]
        with (folder / f"{number}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows([("id", "title"), *rows])
    lines = (json.dumps({"id": number, "title": title}) for number, title in enumerate(titles))
    (folder / "a.jsonl").write_text("\n".join(lines))
    assert [article.title for article in read_articles(folder, FileOptions())] == titles * 5
