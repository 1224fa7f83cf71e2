"""A source as a job."""

import httpx
import pytest

from gateformer.client import Client
from gateformer.commands.following import follow, note_stories
from gateformer.commands.source import Outcome, Source
from gateformer.errors import InputError
from gateformer.files.tables import FileOptions
from gateformer.wire.article import moment
from model_store.feed.counts import DAY, HOUR
from service.stores.jobs import JobRecord
from tests.gateformer.files.test_feeds import item, rss

NOW = 1_800_000_000
HOURLY = [HOUR * n for n in range(30)]


@pytest.mark.parametrize(
    ("ages", "days"),
    [
        (HOURLY, 1),
        ([*HOURLY, HOURLY[-1] + 3 * DAY], 6),
        ([7 * DAY * n for n in range(8)], 14),
        ([*HOURLY, 2000 * DAY], 35),
        ([*(HOUR * n for n in range(100)), 2000 * DAY], 1),
    ],
    ids=["busy", "rests at weekends", "weekly", "an old story is pinned", "a week later"],
)
def test_a_feed_is_quiet_after_twice_its_longest_recent_pause(ages, days):
    record = JobRecord(succeeded_at=NOW)
    note_stories(record, Outcome(published=tuple(moment(NOW - a) for a in ages)), True, NOW)
    # Its window moves on, and a changed teaser is no new story.
    note_stories(record, Outcome(encoded=1, published=(moment(NOW),)), True, NOW + HOUR)
    states = [record.status("", NOW + days * DAY + margin).state for margin in (-1, 1)]
    assert states == ["well", "quiet"]


@pytest.mark.parametrize(
    ("is_remote", "new_stories", "state"),
    [(True, [0], "quiet"), (False, [90, 0, 1, 0], "well"), (False, [90, 5, 5, 5], "quiet")],
    ids=["an undated feed", "an archive", "a nightly export"],
)
def test_without_dates_the_pace_is_that_of_new_texts(is_remote, new_stories, state):
    record = JobRecord()
    for day, encoded in enumerate(new_stories):
        note_stories(record, Outcome(encoded=encoded), is_remote, NOW + day * DAY)
        record.succeeded_at = NOW + day * DAY
    assert record.status("", NOW + 6 * DAY).state == state


def test_a_password_or_a_token_in_an_address_is_in_no_name_error_or_warning(site, capsys):
    addresses = [site.url.replace("//", "//ada:sesame@") + f"/rss?key=sesame{n}" for n in (1, 2)]
    first, second = (Source(address, FileOptions(), "test") for address in addresses)
    with pytest.raises(InputError, match="answered 404") as raised:
        first.read()
    assert "sesame" not in f"{first.name} {raised.value}"
    assert first.name.startswith(f"{site.url}/rss")
    assert first.name != second.name

    older = '<link xmlns="http://www.w3.org/2005/Atom" rel="next" href="?key=sesame1&amp;p=2"/>'
    site.pages["/rss?key=sesame1"] = rss(older, item("<guid>1</guid>"), "<item/>")
    first.read()
    warned = capsys.readouterr().err
    assert ("skipped" in warned, "answered 404" in warned) == (True, True)
    assert "sesame" not in warned


def test_an_instance_that_reads_a_source_after_another_sends_all_of_it(client, tmp_path):
    def forward(sent):
        answer = client.request(
            sent.method, str(sent.url), content=sent.content, headers=dict(sent.headers)
        )
        return httpx.Response(answer.status_code, content=answer.content)

    file, ours = tmp_path / "a.csv", Client(transport=httpx.MockTransport(forward))
    first, second = (Source(str(file), FileOptions(), "test") for _ in range(2))
    for runs, (source, title) in enumerate([(first, "Tide"), (second, "Typo"), (first, "Tide")], 1):
        file.write_text(f"id,title\n1,{title}\n")
        follow(source, ours, JobRecord(runs=runs))
        assert client.get("/articles/1").json()["title"] == title
    assert follow(first, ours, JobRecord(runs=4)).startswith("0 stored")


@pytest.mark.parametrize(("status", "headers"), [(429, {"Retry-After": "3600"}), (410, {})])
def test_a_retry_after_outlasts_a_restart_and_a_410_does_not(site, status, headers):
    site.pages["/rss"], record, source = (status, headers), JobRecord(), Source(f"{site.url}/rss")
    for record.runs in (1, 2):
        with Client(site.url) as unused, pytest.raises(InputError):
            follow(source, unused, record)
    assert (site.answered, bool(record.not_before)) == ([status], status == 429)
