"""A source keeps a real service in step. Each `load` is a new process's, unless given a source."""

import os
from datetime import UTC, datetime, timedelta

import pytest

from gateformer import Client, cli
from gateformer.commands.held import catalogue
from gateformer.commands.source import Source
from gateformer.commands.takedowns import PER_ROUND
from tests.gateformer.files.test_feeds import SPACES, item, rss
from tests.gateformer.files.test_fetching import paged
from tests.gateformer.files.test_sitemaps import NEWS, sitemap
from tests.servers import served


@pytest.fixture(scope="module")
def service(bundle, tmp_path_factory):
    flags = "--model", bundle.path, "--state", tmp_path_factory.mktemp("state")
    keyed = os.environ | {"GATEFORMER_WRITE_KEY": "editor"}
    with (
        served(*flags, "--workers", 1, "--no-seed", env=keyed) as http,
        Client(str(http.base_url), key="editor") as client,
    ):
        client.url_flag = f"--url={http.base_url}"
        yield client


@pytest.fixture
def paper(service, site):
    class Paper:
        feed = f"{site.url}/rss"

        def story(self, name, guid="", more="", title=""):
            site.pages.setdefault(f"/{name}", b"A story")
            link = f"<link>{site.url}/{name}</link><guid>{guid or f'{site.url}/{name}'}</guid>"
            return item(link + more, title or name)

        def load(self, *items, source=None):
            site.pages["/rss"] = rss(*items)
            return (source or Source(self.feed)).load(service)

        def live(self):
            query = {"k": 100, "collapse_duplicates": False}
            return sorted(shown.title for shown in service.recommend(**query).items)

    yield Paper()
    for article in [*catalogue(service)]:
        service.delete_article(article.id)


def test_a_trashed_row_is_withdrawn_and_returns_under_an_editors_change(service, paper, tmp_path):
    def load(status):
        (tmp_path / "a.csv").write_text(f"id,title,status\n1,Tide,{status}\n2,Never,draft\n")
        return source.load(service)

    source = Source(str(tmp_path / "a.csv"))
    load("publish")
    service.patch_article("1", title="High tide")
    assert (load("trash").withdrawn, load("trash").withdrawn, paper.live()) == (1, 0, [])
    assert service.edits("1").fields["title"].source == "Tide"
    load("publish")
    assert paper.live() == ["High tide"]


def test_a_tombstone_withdraws_a_story_though_its_page_is_there(site, paper):
    a, b, c = map(paper.story, "abc")
    space = 'xmlns:t="http://purl.org/atompub/tombstones/1.0"'
    tombstone = f'<t:deleted-entry {space} ref="{site.url}/a" when="2024-04-03T00:00:00Z"/>'
    paper.load(a, b, c)
    paper.load(tombstone, c)
    paper.load(c)
    assert paper.live() == ["b", "c"]
    paper.load(tombstone, paper.story("a", more="<pubDate>2024-04-04</pubDate>"))
    assert paper.live() == ["a", "b", "c"]


def test_a_story_is_withdrawn_for_as_long_as_its_page_is_gone(site, paper):
    a, b, c, _, _ = stories = [*map(paper.story, "abcde")]
    paper.load(*stories)
    site.pages |= {"/b": None, "/d": (410, {}), "/e": (500, {})}
    assert paper.load(a, b, c).withdrawn == 2
    site.pages["/a"] = 503, {}
    paper.load(a, b, c)
    assert paper.live() == ["a", "c", "e"]
    site.pages |= {"/a": b"", "/d": b"", "/b": (302, {"Location": "/"}), "/": b""}
    paper.load(a, b, c)
    assert paper.live() == ["a", "c", "d", "e"]


@pytest.mark.parametrize("there", ["", "a"])
def test_a_site_that_has_lost_its_pages_loses_no_story(site, paper, capsys, there):
    stories = [*map(paper.story, "abcdef")]
    site.pages = {f"/{there}": b""}
    paper.load(*stories)
    assert paper.live() == [*"abcdef"]
    assert "nothing is withdrawn" in capsys.readouterr().err


def test_a_page_that_is_missing_for_a_moment_stays(site, paper):
    class Blip(dict):
        def get(self, path):
            return None if path == "/b" and path not in site.asked else self[path]

    site.pages = Blip()
    paper.load(*map(paper.story, "ab"))
    assert paper.live() == ["a", "b"]


def test_only_the_sites_own_published_pages_are_asked_for_and_few_at_a_time(
    site, paper, monkeypatch
):
    monkeypatch.setattr("gateformer.commands.takedowns.SECONDS_EACH", 3600)
    other = f"http://localhost:{site.server_port}"
    site.pages["/moved"] = 302, {"Location": f"{other}/elsewhere"}
    soon = paper.story("soon", more="<pubDate>2999-01-01T00:00:00Z</pubDate>")
    paper.load(
        item(f"<link>{other}/foreign</link>", "far"), soon, *map(paper.story, ["a", "moved"])
    )
    assert (sorted(site.asked), paper.live()) == (["/a", "/moved", "/rss"], ["a", "far", "moved"])

    site.asked, source = [], Source(paper.feed)
    for _ in range(2):
        paper.load(*map(paper.story, range(1, 30)), source=source)
        assert len(site.asked) - site.asked.count("/rss") == PER_ROUND


@pytest.mark.parametrize(
    ("before", "after", "title"),
    [
        ("http://c.example/?p=1", "https://www.c.example/?p=1", "Corrected"),
        ("https://c.example/a#0", "https://c.example/a#3", "Corrected"),
        ("17", "urn:uuid:17", "Ferry"),
    ],
)
def test_a_story_keeps_its_first_id_and_stays_deleted(service, paper, before, after, title):
    paper.load(paper.story("a", before, title="Ferry"))
    (first,) = catalogue(service)
    renamed = paper.story("a", after, "<description>New</description>", title)
    paper.load(renamed)
    assert [(a.id, a.title, a.abstract) for a in catalogue(service)] == [(first.id, title, "New")]
    service.delete_article(first.id)
    assert (paper.load(renamed).deleted, paper.live()) == (1, [])


def test_a_new_story_at_an_old_address_is_new(paper):
    for day in ("Monday", "Tuesday"):
        paper.load(paper.story("weather", f"urn:{day}", title=day))
    assert paper.live() == ["Monday", "Tuesday"]


def test_a_sitemap_neither_doubles_nor_blanks_a_feeds_story(service, site, paper):
    paper.load(paper.story("t", "urn:tide", "<description>High</description>", "Tide &amp; time"))
    site.pages["/map"] = sitemap(site.url, {"/t": NEWS})
    Source(f"{site.url}/map").load(service)
    assert [(a.id, a.abstract) for a in catalogue(service)] == [("urn:tide", "High")]


def test_an_update_makes_no_story_new(service, paper):
    for year in (2021, 2024):
        paper.load(paper.story("a", more=f"<a:updated {SPACES}>{year}-03-02</a:updated>"))
    (article,) = catalogue(service)
    assert (article.published_at.year, article.updated_at.year) == (2021, 2024)


def test_a_story_with_a_local_time_dates_from_when_it_was_first_seen(service, site, paper):
    now = datetime.now(UTC).replace(microsecond=0)
    seen, url = now - timedelta(hours=1), f"{site.url}/a"
    service.put_articles([{"id": url, "title": "a", "published_at": seen}])
    date = f"<pubDate>{now + timedelta(hours=7):%F %T}</pubDate>"
    paper.load(paper.story("a", more=date), paper.story("b", more=date))
    assert (service.article(url).published_at, paper.live()) == (seen, ["a", "b"])


def test_after_a_gap_a_feed_is_read_back_to_a_stored_story(service, site, paper):
    service.put_articles([{"id": "urn:2", "title": "2"}])
    site.pages |= {f"/{n}": paged(n, n + 1) for n in range(5)}
    Source(f"{site.url}/0").load(service)
    assert paper.live() == ["0", "1", "2"]


def test_one_read_lists_the_services_articles_once(service, site, paper, monkeypatch):
    paper.load(paper.story("a"))
    asked, articles = [], service.articles
    monkeypatch.setattr(service, "articles", lambda **page: asked.append(page) or articles(**page))
    paper.load(*map(paper.story, "ab"))
    assert (len(asked), "/b" in site.asked) == (1, True)


def test_a_file_of_unknown_ending_is_a_feed_or_a_table_by_its_content(service, paper, tmp_path):
    (tmp_path / "feed.txt").write_bytes(rss("<item><guid>urn:t</guid><title>Tide</title></item>"))
    (tmp_path / "sheet.txt").write_text("id\ttitle\nc\t<b>Comet</b>\n")
    for name in ("feed.txt", "sheet.txt"):
        Source(str(tmp_path / name)).load(service)
    assert {a.id: a.title for a in catalogue(service)} == {"urn:t": "Tide", "c": "Comet"}


def test_ingest_sends_the_write_key_and_names_it_when_it_is_missing(
    service, paper, tmp_path, monkeypatch, capsys
):
    (tmp_path / "a.csv").write_text("id,title\n007,Comet seen\n")
    with pytest.raises(SystemExit, match="1"):
        cli.main(flags := ["ingest", str(tmp_path / "a.csv"), service.url_flag])
    assert "set GATEFORMER_WRITE_KEY" in capsys.readouterr().err
    monkeypatch.setenv("GATEFORMER_WRITE_KEY", "editor")
    cli.main(flags)
    assert "1 stored, 1 encoded" in capsys.readouterr().out
