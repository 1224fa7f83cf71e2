import csv
import json
from datetime import UTC, datetime, timedelta

import pytest

from gateformer.errors import InputError
from gateformer.files.articles import read_articles, read_table
from gateformer.files.tables import FileOptions
from gateformer.wire.article import MAX_ABSTRACT, MAX_TAGS, Article

# A column, and pairs of what an export holds there and what it means.
CELLS = {
    "id": {
        "41.0": "41",
        "4.10": "4.10",
        "0041": "0041",
        '="007"': "007",
        "\u200b9\t": "9",
        "3e5": "3e5",
        "12345678901234567890.000": "12345678901234567890",
        '{"$numberLong": "12"}': "12",
        '{"$oid": "6f1"}': "6f1",
        '{"value": {"$numberLong": "13"}}': "13",
    },
    "title": {
        "Bakers&#8217; <em>big</em> day": "Bakers’ big day",
        '{"rendered": "Tea &amp; cake"}': "Tea & cake",
        '["Wrapped"]': "Wrapped",
        "[Video] Storm {live}": "[Video] Storm {live}",
        "[2024]": "[2024]",
        "Cafe\u0301\u00a0talk\0": "Café talk",
        "Salt &amp;amp; smoke": "Salt & smoke",
        "<![CDATA[Tides]]>": "Tides",
        "The &lt;table&gt; is back": "The <table> is back",
        "-": "-",
        "None": "None",
        "2.0": "2.0",
    },
    "abstract": {
        "<!-- block --><p>One.</p>\n<p>Two.</p>": "One. Two.",
        "&lt;p&gt;Escaped.&lt;/p&gt;": "Escaped.",
        "<p>Close it with &lt;/p&gt;.</p>": "Close it with </p>.",
        "x" * (MAX_ABSTRACT + 1): "x" * MAX_ABSTRACT,
        **dict.fromkeys(["NULL", "\\N", "nan", "#N/A", "None", "NA", '{"rendered": ""}'], ""),
    },
    "category": {
        "Arts &amp; Books, Film": "Arts & Books, Film",
        "['arts', 'film']": "arts",
        '{"id": 3, "name": "arts"}': "arts",
        "NA": "NA",
        "null": "",
    },
    "tags": {
        "['a, b', \"it's\"]": ["a, b", "it's"],
        "['a' 'b'\n 'c']": ["a", "b", "c"],
        "('a',)": ["a"],
        'c("a", "b")': ["a", "b"],
        '{a,"b, c"}': ["a", "b, c"],
        "[a b, c]": ["a b", "c"],
        '[{"name": "R&amp;B"}, 12, null]': ["R&B", "12"],
        "R&amp;B; soul": ["R&B", "soul"],
        "[old] a|b [new]": ["[old] a", "b [new]"],
        "[]": [],
        "a|" * (MAX_TAGS + 1): ["a"] * MAX_TAGS,
    },
    "authors": {
        "Ann Lee, Bo Ek": ["Ann Lee", "Bo Ek"],
        "Lee, Ann; Ek, Bo": ["Lee, Ann", "Ek, Bo"],
        '[{"name": "Bo"}, {"id": 3}]': ["Bo"],
        **{nobody: [] for nobody in ("12", "12.0", "NA", "-")},
    },
    "url": {"https://a.example/?p=1&amp;q=2&#038;r=3": "https://a.example/?p=1&q=2&r=3", "-": None},
    "metadata": {'{"value": "NULL"}': {"value": "NULL"}, "\\N": {}},
}


def read(tmp_path, text, name="a.csv", **given):
    (tmp_path / name).write_text(text, "utf-8")
    options = FileOptions(**given)
    return read_articles(tmp_path / name, options), options.passed_over()


def test_a_cell_is_read_as_what_it_means(tmp_path):
    cases = [(column, cell) for column in CELLS for cell in CELLS[column]]
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        (writer := csv.DictWriter(file, CELLS)).writeheader()
        writer.writerows(
            {"id": f"n{n}", "title": "t", c: cell} for n, (c, cell) in enumerate(cases)
        )
    found = {column: {} for column in CELLS}
    for (column, cell), article in zip(cases, read_articles(tmp_path, FileOptions()), strict=True):
        found[column][cell] = getattr(article, column)
    assert found == CELLS


def test_other_headers_are_mapped_and_what_is_passed_over_is_counted(tmp_path):
    text = "id,Head Line,desk\n1,t,x\n,,\n"
    assert read(tmp_path, text, renamed={"title": "headline"}) == (
        [Article(id="1", title="t")],
        {"skipped": {"empty rows": 1}, "ignored_columns": ["desk"]},
    )


def test_a_nested_value_is_refused_until_its_key_is_named(tmp_path):
    line = json.dumps({"id": 1, "title": {"en": "Rain", "fr": "Pluie"}, "see": [{"url": "u"}]})
    with pytest.raises(InputError, match=r"title is a list or an object.*--column title=HEADER.K"):
        read(tmp_path, line, "a.jsonl")
    articles, _ = read(tmp_path, line, "a.jsonl", renamed={"title": "title.fr", "url": "see.0.url"})
    assert articles == [Article(id="1", title="Pluie", url="u")]


@pytest.mark.parametrize("header", ["Status", "post_status"])
def test_what_was_never_published_is_left_out(tmp_path, capsys, header):
    text = f"id,title,{header}\n1,a,publish\n2,b,Draft\n3,c,\n4,d,trash\n5,e,live\n"
    articles, passed = read(tmp_path, text)
    assert [article.id for article in articles] == ["1", "3", "5"]
    assert passed["skipped"] == {"unpublished articles": 2}
    assert f"line 3: its {header} is Draft" in capsys.readouterr().err


def test_any_sign_that_a_row_is_no_story_takes_it_back(tmp_path):
    signs = [
        ("is_published", "true", "false"),
        ("published", "2024-04-03", "no"),
        ("draft", "0", "1"),
        ("status", "1", "0"),
        ("deleted_at", "", "2024-04-03"),
        ("visibility", "members", "private"),
        ("post_password", "", "x"),
        ("excerpt", '"{""protected"": false}"', '"{""protected"": true}"'),
        ("type", "post", "page"),
        # As pandas, R and spreadsheets save them.
        ("is_live", "1.0", "0.0"),
        ("is_draft", "0.0", "1.0"),
        ("password", "NA", "x"),
        ("hidden", "FALSCH", "WAHR"),
        ("deleted", "01.01.1970 00:00", "03.04.2024 09:30"),
        ("trashed", "1/1/70", "4/3/24 9:30"),
    ]
    for header, out, withheld in signs:
        rows = f"id,title,{header}\n+{header},a,{out}\n-{header},b,{withheld}\n"
        (tmp_path / f"{header}.csv").write_text(rows)
    listing = read_table(tmp_path, FileOptions())
    assert listing.articles.keys() == {f"+{header}" for header, *_ in signs}
    assert listing.withdrawn.keys() == {f"-{header}" for header, *_ in signs}


def test_a_later_row_takes_a_story_back_or_publishes_it(tmp_path):
    articles, _ = read(tmp_path, "id,title,status\n1,a,\n2,b,draft\n1,a,trash\n2,b,publish\n")
    assert [article.id for article in articles] == ["2"]


@pytest.mark.parametrize(("header", "is_embargoed"), [("post_date", False), ("date_gmt", True)])
def test_a_local_time_embargoes_no_story_that_may_be_out(tmp_path, header, is_embargoed):
    text = f"id,title,{header}\n1,a,{datetime.now(UTC) + timedelta(hours=8):%F %T}\n"
    (article,), _ = read(tmp_path, text, renamed={"published_at": header})
    assert (article.published_at > datetime.now(UTC)) == is_embargoed


def test_categories_that_differ_by_a_slip_are_pointed_out(tmp_path, capsys):
    read(tmp_path, "id,title,category\n1,t,art\n2,t,ART\n3,t,art.\n4,t,ａｒｔ\n5,t,arts\n")
    first, second = capsys.readouterr().err.splitlines()
    assert "'art' and 'art.' are alike" in first
    assert "'art' and 'ａｒｔ' are alike" in second


def test_of_a_repeated_id_the_last_wins_and_the_line_is_named(tmp_path, capsys):
    articles, passed = read(tmp_path, "id,title\n1,draft\n2,b\n1,better\n1,final\n")
    assert articles == [Article(id="1", title="final"), Article(id="2", title="b")]
    assert passed["skipped"] == {"repeated articles": 2}
    assert "a.csv, line 2: a later row has the id '1'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("a.csv", "8,a, b,,", "more cells"),
        ("a.csv", "Total: 2", "fewer cells"),
        ("a.csv", '8,"a" b,,', "a quote"),
        ("a.csv", "8,,,", "title"),
        ("a.csv", "8,<img src=a>,,", "title"),
        ("a.csv", "8,t,soon,", "published_at: cannot read the time 'soon'"),
        ("a.csv", "8,t,,[{'name': 'a'}]", "tags"),
        ("a.csv", "1.5E+17,t,,", "id: 1.5E+17 was rounded"),
        ("a.csv", "1.5e17,t,,", "id: 1.5e17 was rounded"),
        ("a.jsonl", '{"id": 1.2345678901234567e17, "title": "t"}', "id: 12345678901234"),
        ("a.jsonl", '{"id": 8,', "not one JSON object"),
        ("a.jsonl", "[8]", "not one JSON object"),
        ("a.jsonl", '{"id": 8}', "title"),
    ],
)
def test_one_odd_row_is_skipped_counted_and_named(tmp_path, capsys, name, row, cause):
    text = {
        "a.csv": f'id,title,published_at,tags\n1,"a\nb",,\n{row}\n2,c,,',
        "a.jsonl": f'{{"id": 1, "title": "a"}}\n\n\n{row}\n{{"id": 2, "title": "c"}}',
    }
    articles, passed = read(tmp_path, text[name], name)
    assert ([a.id for a in articles], passed["skipped"]) == (["1", "2"], {"odd rows": 1})
    assert f"{name}, line 4: {cause}" in capsys.readouterr().err


@pytest.mark.parametrize(("rows", "allowed"), [(4, 1), (12, 3), (300, 5), (900, 9)])
def test_more_than_a_small_share_of_odd_rows_stops_the_run(tmp_path, rows, allowed):
    def with_odd(odd):
        return "id,title\n" + "".join(f"{n},{'t' * (n >= odd)}\n" for n in range(rows))

    assert len(read(tmp_path, with_odd(allowed))[0]) == rows - allowed
    with pytest.raises(InputError, match=rf"line 2: title.*{allowed + 1} of {rows} rows"):
        read(tmp_path, with_odd(allowed + 1))
