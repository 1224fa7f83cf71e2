import csv
import json

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateformer.errors import InputError
from gateformer.wire.article import Article
from training.data.own_files import FileOptions, read_articles

EXPECTED = [
    Article(
        id="007", title='Café, "Zoë"; 東京', tags=["a", "b"], published_at="2024-04-03T09:30:00Z"
    ),
    Article(id="7", title="Two\nlines"),
]
CLEAN = (
    'id,title,tags,published_at\n007,"Café, ""Zoë""; 東京",a|b,2024-04-03T09:30:00Z\n'
    '7,"Two\nlines",,\n'
)
SAVED_AS = {
    "clean.csv": CLEAN,
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n").replace("Two\r", "Two"),
    "title.csv": "Export, April 2024\n\n" + CLEAN,
    "padded title.csv": "Export,,,\n,,,\n" + CLEAN,
    "empty rows.csv": CLEAN.replace("\n7", "\n\n,,,\n   \n7") + "\n\n",
    "headers [1]*.csv": CLEAN.replace("id,title,tags,published_at", " ID ,Title,TAGS,Published At"),
    "semicolons.csv": "sep=;\nid;title;tags;published_at\n"
    '007;"Café, ""Zoë""; 東京";a, b;1712136600\n'
    ' 7 ;"Two\nlines";;',
    "tabs.tsv": "title\tid\ttags\tpublished_at\n"
    '"Café, ""Zoë""; 東京"\t007\t["a", "b"]\t1712136600000\n'
    '"Two\nlines"\t7\t\t\n',
    "lines.jsonl": "\ufeff"
    + EXPECTED[0].to_json().decode()
    + '\r\n\r\n{"id": 7, "title": "Two\\nlines"}',
}


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_articles(tmp_path / name, FileOptions(**options))


def time_of(tmp_path, *times, **options):
    rows = "".join(f'{number},t,"{time}"\n' for number, time in enumerate(times))
    return read(tmp_path, "a.csv", "id,title,published_at\n" + rows, **options)[0].published_at


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, name):
    assert read(tmp_path, name, SAVED_AS[name]) == EXPECTED


def test_parquet_keeps_its_types(tmp_path):
    duckdb.sql(
        """SELECT 7 AS id, 't' AS title, ['a, b', 'c'] AS tags, {'w': 2} AS metadata,
        TIMESTAMPTZ '2024-04-03 11:30:00+02' AS published_at"""
    ).write_parquet(str(tmp_path / "a.parquet"))
    fields = {"tags": ["a, b", "c"], "metadata": {"w": 2}, "published_at": EXPECTED[0].published_at}
    assert read_articles(tmp_path / "a.parquet", FileOptions()) == [
        Article(id="7", title="t", **fields)
    ]


def test_a_bare_quote_in_a_tsv_is_text(tmp_path):
    articles = read(tmp_path, "a.tsv", 'id\ttitle\n1\t"Hi," he said\n2\t12" of snow\n')
    assert [article.title for article in articles] == ['"Hi," he said', '12" of snow']


def test_other_headers_are_mapped_and_what_is_passed_over_is_counted(tmp_path):
    (tmp_path / "a.csv").write_text("id,Head Line,author\n1,t,x\n1,t,x\n,,\n")
    options = FileOptions({"title": "headline"})
    assert read_articles(tmp_path / "a.csv", options) == [Article(id="1", title="t")]
    assert options.passed_over() == {
        "skipped": {"repeated articles": 1, "empty rows": 1},
        "ignored_columns": ["author"],
    }


@pytest.mark.parametrize(
    "time",
    [
        "2024-04-03 09:30",
        "2024-04-03T11:30+02:00",
        "2024-04-03T04:30:00.000-0500",
        "2024-04-03 11:30:00 +02:00",
        "2024-04-03 11:30:00 +0200",
        "2024-04-03 11:30:00 Europe/Paris",
        "2024-04-03 09:30:00 UTC",
        "2024/04/03 09:30:00",
        "1712136600.0",
        "1712136600000000",
        "1712136600000000000",
        "03.04.2024 09:30",
        "Wed, 03 Apr 2024 09:30:00 GMT",
        "Wed, 03 Apr 2024 11:30:00 +0200",
        "April 3, 2024 9:30 AM",
    ],
)
def test_a_time_that_means_one_thing_is_read(tmp_path, time):
    assert time_of(tmp_path, time) == EXPECTED[0].published_at


def test_another_row_or_a_format_settles_day_and_month(tmp_path):
    assert time_of(tmp_path, "03/04/2024 09:30", "13/04/2024 10:00").month == 4
    assert time_of(tmp_path, "03/04/2024 9:30:00 AM", "03/14/2024 1:00:00 PM").month == 3
    assert time_of(tmp_path, "03/04/2024", time_format="%d/%m/%Y").month == 4


@pytest.mark.parametrize(
    "time", ["03/04/24", "45385.4", "20240403", "1.71E+12", "2024-04-03 09:30:00 CST", "2024-02-30"]
)
def test_a_time_that_would_be_a_guess_is_refused(tmp_path, time):
    with pytest.raises(InputError, match=r"line 2: published_at: cannot read the time"):
        time_of(tmp_path, time)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "Export\n\n" + CLEAN + "\n8,t,,03/04/2024\n",
            "line 8: .*'03/04/2024' is ambiguous",
        ),
        ("a.csv", CLEAN + "\n8,a, b,c,d,e\n", "line 6: more cells"),
        ("a.csv", CLEAN + "8,t\n", "line 5: fewer cells"),
        ("a.csv", CLEAN + '8,"open,,\n9,t,,\n', "line 5: a quote"),
        ("a.csv", CLEAN + "8,,,\n", "line 5: title"),
        ("a.csv", CLEAN + "7,Another,,\n", "line 5: the id '7'"),
        ("a.csv", "id,title\n1,t\n2,café\n".encode("cp1252"), "line 3: not UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        (
            "a.csv",
            "id,headline\n1,t\n",
            "line 1: no column 'title' among 'id', 'headline'.*--column",
        ),
        ("a.csv", "id,title,Title\n1,a,b\n", "more than one column"),
        ("a.csv", "id,title\n", "no articles"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"id": 1, "title": "t"}\n\n{"id": 2,\n', "line 3: not one JSON object"),
        ("a.jsonl", '{"id": 1, "title": "t"}\n\n{"id": 2}\n', "line 3: title"),
        ("a.parquet", "not parquet", "a.parquet"),
        ("a.xlsx", "PK", "save it as CSV"),
    ],
)
def test_what_is_broken_or_ambiguous_names_the_file_the_line_and_the_cause(
    tmp_path, name, content, message
):
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path, name, content)
    assert name in str(refusal.value)
    assert "\n" not in str(refusal.value)


titles = st.text(st.sampled_from("a,;|\t\"'\n#\\é東 "), min_size=1).map(lambda text: f"x{text}x")


@given(st.lists(titles, min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_any_title_survives_any_separator_and_json(tmp_path_factory, titles, separator):
    folder = tmp_path_factory.mktemp("files")
    with (folder / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("id", "title"), *enumerate(titles)])
    lines = (json.dumps({"id": number, "title": title}) for number, title in enumerate(titles))
    (folder / "a.jsonl").write_text("\n".join(lines))
    for name in ("a.csv", "a.jsonl"):
        assert [article.title for article in read_articles(folder / name, FileOptions())] == titles
