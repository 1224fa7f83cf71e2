"""Times as other platforms send them."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from gateformer.errors import InputError
from gateformer.files.articles import read_articles
from gateformer.files.feeds.feed import Feed
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article, moment
from gateformer.wire.schemas import Pin
from service.stores.events import Events
from tests.gateformer.files.test_feeds import item, rss
from tests.gateformer.files.test_times import LAYOUTS, SPELLINGS
from tests.servers import report

YEAR_ONE = ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00", "0001-01-01T00:00:00+01:00"]


def test_an_event_whose_time_is_unset_happened_now(client, clock):
    unset = [*YEAR_ONE, "1601-01-01", "1753-01-01", "1899-12-30", "1970-01-01T00:00:00Z", 0, -1]
    for at in [*unset, "9999-12-31T23:59:59Z"]:
        report(client, "click", "wine-1", user_id="ada", at=at)
    assert {event.at for event in [*Events(client.engine.store).of("ada")]} == {clock.now}


@pytest.mark.parametrize("time", YEAR_ONE)
def test_an_unset_time_neither_dates_nor_ends_an_article_or_a_pin(time):
    assert Article(id=1, title="t", published_at=time, expires_at=time) == Article(id=1, title="t")
    assert Pin(article_id=1, position=1, until=time).until is None


@pytest.mark.parametrize(
    ("given", "day"),
    [
        *((zero, "1970-01-01") for zero in (0, "0", 1, "1970-01-01", "1970-01-01T00:00:00Z")),
        *((f"{day}T00:00:00Z", day) for day in ("1969-12-31", "1900-01-01", "1753-01-01")),
        (-1, "1969-12-31"),
    ],
)
def test_a_time_long_past_still_dates_an_article_and_ends_it_or_a_pin(given, day):
    article = Article(id=1, title="t", published_at=given, expires_at=given)
    pin = Pin(article_id=1, position=1, until=given)
    stored = Article.model_validate_json(article.to_json())
    assert {str(t.date()) for t in (stored.published_at, stored.expires_at, pin.until)} == {day}


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ("20240413", 0),
        (20240413, 0),
        ("202404130930", 34_200),
        (202404130930, 34_200),
        ("20240413093005", 34_205),
        ("20240413T093005Z", 34_205),
        ("20240413T0930+0200", 27_000),
        ("1712966400", 0),
        (1_712_966_400_000, 0),
    ],
)
def test_a_compact_date_is_not_taken_for_an_epoch(given, seconds):
    article = Article(id=1, title="t", published_at=given)
    assert article.published_at == moment(1_712_966_400 + seconds)


def test_a_compact_date_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="day"):
        Article(id=1, title="t", published_at="20240231")


def by_file(folder, texts):
    """One row that cannot be read would be skipped, and many stop the command."""
    rows = "".join(f'{number},t,"{text}"\n' for number, text in enumerate(texts))
    (folder / "a.csv").write_text(f"id,title,published_at\n{rows}", "utf-8")
    return [article.published_at for article in read_articles(folder / "a.csv", FileOptions())]


def by_feed(folder, texts):
    items = (item(f"<guid>{n}</guid><pubDate>{text}</pubDate>") for n, text in enumerate(texts))
    (folder / "feed.xml").write_bytes(rss(*items))
    return [article.published_at for article in Feed(str(folder / "feed.xml")).read()]


def by_api(_, texts):
    bodies = (json.dumps({"id": 1, "title": "t", "published_at": text}) for text in texts)
    return [Article.model_validate_json(body).published_at for body in bodies]


ENTRANCES = by_file, by_feed, by_api


def spellings(time, minutes_east):
    local = time.astimezone(timezone(timedelta(minutes=minutes_east)))
    zoned = ["%Y-%m-%d %H:%M:%S%z", "%a, %d %b %Y %H:%M:%S %z", "%Y%m%dT%H%M%z"]
    plain = ["%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M:%S UTC", "%Y%m%d%H%M%S"]
    return [
        local.isoformat(),
        local.isoformat(timespec="milliseconds"),
        *map(local.strftime, zoned),
        *map(time.strftime, LAYOUTS + plain),
        *(f"{time.timestamp():.0f}{zeros}" for zeros in ("", ".0", "000", "000000", "000000000")),
    ]


@settings(max_examples=5, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(15_000_000, 31_000_000), st.integers(-48, 56)),
        min_size=12,
        max_size=12,
    )
)
def test_files_feeds_and_the_api_read_any_minute_alike(tmp_path_factory, drawn):
    times = [(moment(60 * minute), 15 * quarters) for minute, quarters in drawn]
    written = {text: time for time, east in times for text in spellings(time, east)}
    for entrance in ENTRANCES:
        read = entrance(tmp_path_factory.mktemp("times"), written)
        assert dict(zip(written, read, strict=True)) == written, entrance.__name__


@pytest.mark.parametrize("entrance", ENTRANCES)
def test_every_entrance_knows_the_same_forms_names_and_stand_ins(tmp_path, entrance):
    named = [
        *("mar., 23 avril 2024 16h30 CEST", "23 de abril de 2024, 14:30", "٢٣ أبريل ٢٠٢٤ ١٤:٣٠"),
        *("2024년 4월 23일 오후 2:30", "Tue, 23 Apr 24 10:30 ET", "Apr 23 2024 09:30 est"),
        *("Tue, 23 Apr 2024 08:30:00 CST", "23/04/2024 21:30 (GMT+7)"),
        *("2024-W17-2T14:30", "2024-04-23T143000Z"),
    ]
    unset = ["never", "0000-00-00", *YEAR_ONE]
    if entrance is not by_api:
        unset += ["0", "-1", "1753-01-01", "1970-01-01 01:00:00"]
    expected = dict.fromkeys(SPELLINGS + named, datetime(2024, 4, 23, 14, 30, tzinfo=UTC))
    expected |= dict.fromkeys(unset)
    assert dict(zip(expected, entrance(tmp_path, expected), strict=True)) == expected


@pytest.mark.parametrize(
    "text", ["03/04/2024", "45385.4", "2024-04-03 09:30 IST", "2024-02-30 10:00:00", "9" * 30]
)
def test_no_entrance_guesses(tmp_path, capsys, text):
    with pytest.raises(InputError, match="line 2: published_at"):
        by_file(tmp_path, [text])
    assert by_feed(tmp_path, [text]) == [None]
    assert "a date that was not read" in capsys.readouterr().err
    with pytest.raises(ValidationError, match="published_at"):
        by_api(tmp_path, [text])


@pytest.mark.parametrize(
    "text",
    ["2024-04-03 09:30 CST", "April 3, 2024 noon", "3 Mart 2024 ÖS 10:30"],
)
def test_a_word_that_moves_the_time_is_never_passed_over(text):
    with pytest.raises(ValidationError, match="published_at"):
        by_api(None, [text])


def test_a_day_with_no_clock_starts_in_its_own_zone():
    assert by_api(None, ["April 3, 2024 EST"]) == [datetime(2024, 4, 3, 5, tzinfo=UTC)]


def test_the_client_loads_no_tables_of_names_for_a_usual_date():
    code = """import sys
from gateformer import Article
Article(id=1, title="t", published_at="Tue, 23 Apr 2024 14:30:00 GMT", expires_at=202404241430)
sys.exit(bool({"dateparser", "duckdb"} & set(sys.modules)))"""
    subprocess.run([sys.executable, "-c", code], check=True)
