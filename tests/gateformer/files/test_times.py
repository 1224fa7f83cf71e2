from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateformer.errors import InputError
from gateformer.files.articles import read_articles
from gateformer.files.tables import FileOptions

MOMENT = datetime(2024, 4, 23, 14, 30, tzinfo=UTC)
SPELLINGS = [
    "2024-04-23 14:30",
    "2024-04-23T16:30+02:00",
    "2024-04-23T09:30:00.000-0500",
    "2024-04-23 16:30:00 +02:00",
    "2024-04-23 16:30:00 +0200",
    "2024-04-23 16:30:00 Europe/Paris",
    "2024-04-23T16:30+02:00[Europe/Paris]",
    "2024-04-23 14:30:00 UTC",
    "2024-04-23 14:30:00 GMT",
    "2024-04-23 16:30:00 +0200 CEST",
    "2024-04-23 14:30:00,000",
    "2024-04-23, 2:30:00 p.m.",
    "2024/04/23 14:30:00",
    "1713882600.0",
    "1713882600000",
    "1713882600000000",
    "1713882600000000000",
    "202404231430",
    "20240423143000",
    "20240423143000.0",
    "20240423T143000Z",
    "20240423T163000+0200",
    "20240423 14:30",
    "23.04.2024 14:30",
    "23.4.2024, 14:30:00",
    "23. 4. 2024 14:30 Uhr",
    "4/23/2024, 2:30:00\u202fPM",
    "4/23/2024 2:30pm",
    "04-23-2024 14:30",
    "2024年4月23日 14:30",
    "2024. 4. 23. 14:30",
    "Tue, 23 Apr 2024 14:30:00 GMT",
    "Tue, 23 Apr 2024 16:30:00 +0200",
    "Tue Apr 23 2024 16:30:00 GMT+0200 (Central European Summer Time)",
    "Tue Apr 23 16:30:00 +0200 2024",
    "Tue Apr 23 14:30:00 UTC 2024",
    "Tue Apr 23 14:30:00 2024",
    "23/Apr/2024:16:30:00 +0200",
    "23-APR-2024 14:30",
    "April 23, 2024 2:30 PM",
    "Apr. 23, 2024 - 14:30",
    "Tuesday, April 23rd, 2024 at 2:30 PM",
]
UNSET = [
    *("0", "0.0", "-1", "never", "infinity", "0000-00-00 00:00:00", "0001-01-01T00:00:00Z"),
    *("1/1/0001 12:00:00 AM", "1753-01-01", "1899-12-30", "1970-01-01T00:00:00Z", "-62135596800"),
    *("9999-12-31T23:59:59.9999999Z", "12/31/9999", "99991231", "253402300799", "253402214400000"),
    *("1970-01-01 01:00:00", "1969-12-31 19:00:00", "00:00:00", "1899-12-31", "-"),
]


def times_of(folder, *times, column="published_at", **options):
    rows = "".join(f'{number},t,"{time}"\n' for number, time in enumerate(times))
    (folder / "a.csv").write_text(f"id,title,{column}\n{rows}", "utf-8")
    articles = read_articles(folder / "a.csv", FileOptions(**options))
    return {times[int(article.id)]: getattr(article, column) for article in articles}


def test_a_time_that_means_one_thing_is_read(tmp_path):
    assert times_of(tmp_path, *SPELLINGS) == dict.fromkeys(SPELLINGS, MOMENT)


@pytest.mark.parametrize("column", ["published_at", "updated_at", "expires_at"])
def test_a_stand_in_for_no_time_is_no_time(tmp_path, column):
    assert times_of(tmp_path, *UNSET, column=column) == dict.fromkeys(UNSET)


def test_real_times_that_resemble_a_stand_in_are_kept(tmp_path):
    times = ["2024-04-23 14:30:00.0001", "2024-04-23 14:30:00.9999", "1713882600.0000", "19120415"]
    assert [time.year for time in times_of(tmp_path, *times).values()] == [2024] * 3 + [1912]


def test_another_row_or_a_format_settles_day_and_month(tmp_path):
    def month(*times, **options):
        return times_of(tmp_path, *times, **options)[times[0]].month

    assert month("03/04/2024 09:30", "13/04/2024 10:00") == 4
    assert month("03/04/2024 9:30:00 AM", "03/14/2024 1:00:00 PM") == 3
    assert month("03/04/2024", time_format="%d/%m/%Y") == 4
    assert month("2024042314", time_format="%Y%m%d%H") == 4
    with pytest.raises(InputError, match="line 2: published_at: '03/04/2024' is ambiguous"):
        month("03/04/2024", "13/04/2024", "14/04/2024", "04/15/2024")


@pytest.mark.parametrize(
    "time",
    ["03/04/24", "45385.4", "2024042314", "1.71E+12", "2024-04-03 09:30:00 CST", "2024-02-30"],
)
def test_a_time_that_would_be_a_guess_is_refused(tmp_path, time):
    with pytest.raises(InputError, match=r"line 2: published_at: cannot read .*--time-format"):
        times_of(tmp_path, time)


LAYOUTS = [
    *("%Y%m%d%H%M", "%Y%m%dT%H%M%SZ", "%d.%m.%Y, %H:%M", "%a %b %d %Y %H:%M:%S GMT%z"),
    *("%A, %B %d, %Y at %I:%M %p", "%d %b %Y %H:%M", "%d/%b/%Y:%H:%M:%S %z", "%d %B %Y %H:%M"),
]


@settings(max_examples=5)
@given(st.lists(st.integers(15_000_000, 35_000_000), min_size=24, max_size=24))
def test_any_minute_comes_back_from_any_layout(tmp_path_factory, minutes):
    moments = [datetime.fromtimestamp(60 * minute, UTC) for minute in minutes]
    written = {moment.strftime(layout): moment for moment in moments for layout in LAYOUTS}
    assert times_of(tmp_path_factory.mktemp("times"), *written) == written
