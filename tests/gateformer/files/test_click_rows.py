import argparse
import json

import duckdb
import pytest

from gateformer.errors import InputError
from gateformer.files.addresses import Addresses
from gateformer.files.click_rows import clicks_in_order
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article
from training.data.click_log import read_clicks
from training.data.flags import add_data_flags, read_data

HEADER, START = "user_id,article_id,timestamp", 1_700_000_000
SITE = "https://paper.example"


def write(path, header, *rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def clicks(path, ids=None, options=None):
    articles = ids and [(id_, None) for id_ in ids]
    with clicks_in_order(path, options or FileOptions(), 2, articles) as (count, batches):
        found = [click[:3] for batch in batches for click in batch]
    assert count == len(found)
    return found


def clicked_ids(tmp_path, header, names, **options):
    rows = [("a", number, START + number, event) for number, event in enumerate(names)]
    path = write(tmp_path / "c.csv", f"{HEADER},{header}", *rows)
    return [int(id_) for _, id_, _ in clicks(path, options=FileOptions(**options))]


def test_each_span_of_the_log_is_grouped_by_reader(tmp_path, monkeypatch):
    monkeypatch.setattr("gateformer.files.click_rows.SPAN", 4)
    rows = [("ba"[number % 2], number, START + number) for number in reversed(range(7))]
    found = clicks(write(tmp_path / "c.csv", HEADER, *rows))
    assert [int(id_) for _, id_, _ in found] == [1, 3, 0, 2, 5, 4, 6]


def test_clicks_come_clean_distinct_and_each_readers_oldest_first(tmp_path):
    path = write(
        tmp_path / "c.csv",
        HEADER,
        ("7.0", "12.0", START + 2),
        ("b", f"{SITE}/a?utm_source=x&p=1&gclid=y#top", START),
        ("7", "12", START + 2),
        ("b", "3", START + 1),
        *[(nobody, "3", START) for nobody in ("NULL", "\\N", "(not set)", "-")],
        ("b", "NaN", START),
        *[("b", "4", unset) for unset in ("0001-01-01T00:00:00.000000Z", "0", "9999-12-31")],
    )
    options = FileOptions()
    assert clicks(path, options=options) == [
        ("7", "12", START + 2),
        ("b", f"{SITE}/a?p=1", START),
        ("b", "3", START + 1),
    ]
    assert options.skipped == {
        "rows with no user_id": 4,
        "rows with no article_id": 1,
        "rows with no time": 3,
    }


def test_a_page_url_finds_its_article_and_no_other(tmp_path):
    ids = [f"{SITE}/{path}" for path in ("café/", "?p=1", "?p=2", "live#one", "live#two")]
    pages = {
        f"{SITE}/caf%C3%A9?utm_medium=mail&utm_source=x": ids[0],
        "http://www.paper.example/café/?ref=home#comments": ids[0],
        f"{SITE}/?fbclid=x&p=2": ids[2],
        f"{SITE}/live#two": ids[4],
        "paper.example/café/": ids[0],
        "/caf%C3%A9?from=home": ids[0],
        "/?p=1": ids[1],
        "/": None,
        "https://other.example/café/": None,
        f"{SITE}/live": None,
        f"{SITE}/?p=3": None,
        f"{SITE}/%ff": None,
    }
    path = write(tmp_path / "c.csv", HEADER, *[("a", p, START + n) for n, p in enumerate(pages)])
    assert [id_ for _, id_, _ in clicks(path, ids)] == list(filter(None, pages.values()))


def test_a_page_url_also_finds_an_article_by_its_url(tmp_path):
    articles = [Article(id=name, title="t", url=f"{SITE}/{name}") for name in "ab"]
    path = write(tmp_path / "c.csv", HEADER, ("u", f"{SITE}/b?utm_id=1", START))
    assert read_clicks(path, articles, FileOptions(), True).clicks.slates[0].tolist() == [1]


@pytest.mark.parametrize(
    ("url", "page", "found"),
    [
        (f"{SITE}/a", f"{SITE}/a/amp/", True),
        (f"{SITE}/a", "https://amp.paper.example/amp/a?amp", True),
        (f"{SITE}/a.html", "http://m.paper.example:80/a.amp.html", True),
        (f"{SITE}/a/index.html", "https://p-e.cdn.ampproject.org/c/s/paper.example/a", True),
        (f"{SITE}/a?rss=1", "/a", True),
        (f"{SITE}/a?partner=feeds", f"{SITE}/a?sort=new", True),
        (f"{SITE}/?p=1&source=rss--7", f"{SITE}/?lang=en&p=1", True),
        (f"{SITE}/?p=1", SITE, False),
        (f"{SITE}/story?id=1", f"{SITE}/story?id=2", False),
        (f"{SITE}/a", f"{SITE}/a/stamp", False),
        (f"{SITE}/a", "https://sport.paper.example/a", False),
    ],
)
def test_an_edition_or_a_feeds_parameter_is_the_same_page(url, page, found):
    assert Addresses([("7", url)]).find(page) == ("7" if found else None)


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        (
            "User-Agent",
            ["Mozilla/5.0 (Android 12; CUBOT P60)", "Googlebot/2.1", "okhttp/4"],
            [0, 2],
        ),
        ("user_agent", ["python-requests/2.31"] * 2, [0, 1]),
        ("Bot", ["0", "5", "", "true", "false"], [0, 2, 4]),
        ("is_bot", ["0.0", "1.0", "WAHR"], [0]),
        ("device", ["tablet", "Spider"], [0]),
        ("status", ["200", "404", "304", "301.0"], [0, 2]),
    ],
)
def test_a_bot_or_a_failed_request_makes_no_click(tmp_path, header, values, expected):
    assert clicked_ids(tmp_path, header, values) == expected


def test_a_list_of_what_was_shown_makes_the_clicks_slate(tmp_path):
    rows = [("a", 2, START, "1|2|9|3"), ("b", 1, START + 1, '"[3, 1]"'), ("c", 1, START + 2, 3)]
    path = write(tmp_path / "c.csv", f"{HEADER},IMPRESSION", *rows)
    log = read_clicks(path, [Article(id=id_, title="t") for id_ in "123"], FileOptions(), True)
    assert [log.impressions.slates[n].tolist() for n in range(3)] == [[0, 1, 2], [0, 2], [0]]
    assert log.impressions.labels[0].tolist() == [False, True, False]


def test_a_reading_time_is_read_as_its_own_file_writes_numbers(tmp_path):
    files = [
        {"12,5": 12.5, "1.300": 1300, "1\xa0300,25": 1300.25, "2,125": 2.125},
        {"12.5": 12.5, "1.300": 1.3, "1,300": 1300},
        {"7": 7, "1,300": None},
    ]
    for number, cells in enumerate(files):
        rows = ((f"r{number}", n, START + n, f'"{cell}"') for n, cell in enumerate(cells))
        write(tmp_path / f"{number}.csv", f"{HEADER},read_time", *rows)
    with clicks_in_order(tmp_path, options := FileOptions(), 100, None) as (_, batches):
        found = [seconds for batch in batches for *_, seconds in batch]
    assert found == [seconds for cells in files for seconds in cells.values()]
    assert +options.skipped == {"reading times that are not seconds, up to a day": 1}


def test_an_access_log_is_named_for_what_it_is(tmp_path):
    line = '192.0.2.1 - - [13/Apr/2024:09:00:00 +0000] "GET /a HTTP/1.1" 200 512'
    with pytest.raises(InputError, match="access log"):
        clicks(write(tmp_path / "site.log", line))


def test_a_path_finds_an_article_unless_two_sites_have_it(tmp_path):
    ids = ["/own", f"{SITE}/both", "https://other.example/both"]
    path = write(tmp_path / "c.csv", HEADER, ("u", f"{SITE}/own/", START), ("u", "/both", START))
    assert clicks(path, ids) == [("u", "/own", START)]


def test_a_parameter_of_a_ga4_event_is_found_by_its_key(tmp_path):
    values = {"story": {"string_value": None, "int_value": "7"}, "page": {"string_value": "/a"}}
    params = [{"key": key, "value": value} for key, value in values.items()]
    (path := tmp_path / "c.json").write_text(
        json.dumps({"user_id": "u", "timestamp": START, "event_params": params})
    )

    def read(key):
        return clicks(path, options=FileOptions({"article_id": f"event_params.{key}"}))

    assert read("story") + read("page") == [("u", "7", START), ("u", "/a", START)]
    with pytest.raises(InputError, match=r"no click.*event_params\.absent.*list of actions"):
        read("absent")


def test_where_nothing_matches_an_id_from_each_side_is_shown(tmp_path):
    with pytest.raises(InputError, match="like 'story-1', and the articles' 'S1'"):
        clicks(write(tmp_path / "c.csv", HEADER, ("a", "story-1", START)), ["S1"])


def test_a_feeds_own_id_finds_its_article_unless_two_sites_have_it(tmp_path):
    path = write(tmp_path / "c.csv", HEADER, *[("u", n, START) for n in (1, 2, 3)])
    ids = ["a.example:1", "a.example:2", "b.example:2", "video:3"]
    assert clicks(path, ids) == [("u", "a.example:1", START)]


def test_a_list_of_ids_is_a_click_on_each(tmp_path):
    duckdb.sql(
        f"""FROM (VALUES ('a', [1, 2], {START}), ('b', [], {START}), ('c', [9, 3], {START + 1}))
        t({HEADER})"""
    ).write_parquet(str(tmp_path / "c.parquet"))
    write(tmp_path / "d.csv", HEADER, ("d", "\"['2', '3']\"", START + 2))
    found = sorted(click[:2] for click in clicks(tmp_path, ["1", "2", "3"]))
    assert found == [("a", "1"), ("a", "2"), ("c", "3"), ("d", "2"), ("d", "3")]


@pytest.mark.parametrize(
    ("header", "events", "expected"),
    [
        ("EVENT_TYPE", ["Impression", "CLICK", "shown"], [1]),
        ("event_name", ["session_start", "page_view", "scroll", "view_item_list"], [1]),
        ("action", ["VIEW", "LIKE", "article_impression"], [0]),
        ("type", ["impression", "click"], [1]),
        ("type", ["video", "gallery"], [0, 1]),
        ("medium", ["display", "email"], [0, 1]),
        ("label", ["top", "rail"], [0, 1]),
        ("event", ["hit", "hit"], [0, 1]),
        ("type", ["impression", "dismiss", "click", "goal"], [2]),
        ("event", ["hit", "Goal", "hit"], [0, 2]),
        ("is_clicked", ["0.0", "1.0", "yes"], [1, 2]),
    ],
)
def test_only_the_events_that_are_clicks_count_as_clicks(tmp_path, header, events, expected):
    assert clicked_ids(tmp_path, header, events) == expected


@pytest.mark.parametrize("events", [["view", "click"], ["e1", "e2"]])
def test_an_event_that_could_be_either_is_refused_until_it_is_named(tmp_path, events):
    with pytest.raises(InputError, match=f"line 2: Event Type: '{events[0]}' may be .*--event"):
        clicked_ids(tmp_path, "Event Type", events)
    kinds = dict(zip(events, ["click", "skip"], strict=True))
    assert clicked_ids(tmp_path, "Event Type", events, events=kinds) == [0]


@pytest.mark.parametrize(
    ("header", "values", "name"),
    [
        ("verb", ["shown", "clicked"], "event_type"),
        ("verb", ["dismiss", "click"], "event_type"),
        ("label", ["0", "1"], "clicked"),
    ],
)
def test_a_column_of_any_name_that_tells_clicks_apart_is_asked_for(tmp_path, header, values, name):
    with pytest.raises(InputError, match=f"--column {name}={header}"):
        clicked_ids(tmp_path, header, values)
    assert clicked_ids(tmp_path, header, values, renamed={name: header}) == [1]


@pytest.mark.parametrize("header", ["type", "type,clicked"])
def test_a_dismissal_or_a_goal_is_neither_shown_nor_clicked(tmp_path, capsys, header):
    events = [(1, "impression", 0), (2, "click", 1), (3, "dismiss", 0), (3, "goal", 1)]
    events += [("", "goal", "")]
    rows = [("a", id_, START, *cells[: header.count(",") + 1]) for id_, *cells in events]
    articles, options = [Article(id=id_, title="t") for id_ in "123"], FileOptions()
    log = read_clicks(
        write(tmp_path / "c.csv", f"{HEADER},{header}", *rows), articles, options, True
    )
    assert (log.impressions.slates[0].tolist(), log.impressions.found["clicks"]) == ([0, 1], 1)
    assert (+options.skipped, capsys.readouterr().err) == ({"other events": 3}, "")


@pytest.mark.parametrize("event", ["dismiss", "goal"])
def test_a_log_of_only_those_holds_no_click_unless_it_is_told_so(tmp_path, event):
    with pytest.raises(InputError, match=r"holds no click.*2 other events"):
        clicked_ids(tmp_path, "type", [event] * 2)
    assert clicked_ids(tmp_path, "type", [event] * 2, events={event: "click"}) == [0, 1]


def test_unknown_events_are_named_in_a_warning(tmp_path, capsys):
    assert clicked_ids(tmp_path, "event_type", ["click", "share", "like"]) == [0]
    assert "line 3: neither a click nor an impression: 'share', 'like'" in capsys.readouterr().err


def test_a_header_that_is_given_for_a_needed_column_is_no_sign_of_another(tmp_path):
    path = write(tmp_path / "c.csv", "bot,click,seconds", ("7", "story", START))
    options = FileOptions({"user_id": "bot", "article_id": "click", "timestamp": "seconds"})
    assert clicks(path, options=options) == [("7", "story", START)]
    assert not +options.skipped


def test_a_shard_without_the_column_that_tells_clicks_apart_holds_clicks(tmp_path):
    write(tmp_path / "1.csv", HEADER, ("a", 1, START), ("a", 2, START + 1))
    write(tmp_path / "2.csv", f"{HEADER},clicked", ("a", 3, START + 2, 0), ("a", 4, START + 2, 1))
    write(tmp_path / "3.csv", f"{HEADER},event", ("a", 5, START, "shown"), ("b", 6, START, "click"))
    assert sorted(id_ for _, id_, _ in clicks(tmp_path)) == ["1", "2", "4", "6"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("a", "1", START, "maybe"), "line 3: clicked must be"),
        (("a", "1", "", 1), "line 3: timestamp is empty"),
        (("8.2E+17", "1", START, 1), r"line 3: user_id: 8.2E\+17 was rounded"),
        (("a", "1", "03/04/2024", 1), "line 3: timestamp: '03/04/2024' is ambiguous"),
    ],
)
def test_a_log_of_bad_rows_names_the_first(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        clicks(write(tmp_path / "c.csv", f"{HEADER},clicked", ("a", "1", START, 1), row, row))


def test_the_flags_take_several_files_an_encoding_and_events(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("id,title\n1,Café\n", "cp1252")
    for day in range(3):
        write(tmp_path / f"{day}.csv", f"{HEADER},event", (day, 1, START, "go"), ("x", 1, 9, "no"))
    add_data_flags(parser := argparse.ArgumentParser())
    flags = (
        "--articles a.csv --clicks 0.csv 1.csv --clicks 2.csv --encoding cp1252 --event go=click"
    )
    data = read_data(parser.parse_args(flags.split()))
    assert (data.articles[0].title, data.found["clicks"]) == ("Café", 3)
    for wrong in ("--encoding=hex", "--encoding=excel", "--event=go=read", "--column=who=x"):
        with pytest.raises(InputError, match=wrong.replace("=", " ", 1)):
            read_data(parser.parse_args([*flags.split(), wrong]))
