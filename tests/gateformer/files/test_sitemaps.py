import gzip

import pytest

from gateformer.errors import InputError
from gateformer.files.articles import read_articles
from gateformer.files.feeds.feed import Feed
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article

NEWS = """<n:news xmlns:n="http://www.google.com/schemas/sitemap-news/0.9">
<n:publication><n:name>Courier</n:name></n:publication><n:title>Tide &amp; time</n:title>
<n:publication_date>2024-04-03T11:30:00+02:00</n:publication_date></n:news>"""
PAGE = """<meta property="og:title" content="Færge | Courier">
<meta name="description" content="Back.">
<meta property="og:site_name" content="Courier"><script type="application/ld+json">{"@graph":
[{"@type": "NewsArticle", "datePublished": "2024-04-01", "author": [{"name": "Bo"}]}]}</script>"""


def sitemap(site, inside, root="urlset", child="url"):
    urls = (f"<{child}><loc>{site}{path}</loc>{more}</{child}>" for path, more in inside.items())
    space = "http://www.sitemaps.org/schemas/sitemap/0.9"
    return f'<{root} xmlns="{space}">{"".join(urls)}</{root}>'.encode()


def test_an_index_gives_its_news_and_the_articles_among_its_untitled_pages(site, capsys):
    names = ["/posts.xml", "/tag-sitemap.xml", "/lost.xml", "/news.xml.gz"]
    site.pages |= {
        "/index": sitemap(site.url, dict.fromkeys(names, ""), "sitemapindex", "sitemap"),
        "/news.xml.gz": gzip.compress(sitemap(site.url, {"/tide": NEWS})),
        "/posts.xml": sitemap(site.url, dict.fromkeys(["/", "/tide", "/about", "/ferry"], "")),
        "/about": b"<title>About us</title>",
        "/ferry": PAGE.encode(),
    }
    feed, tide, ferry = Feed(f"{site.url}/index"), f"{site.url}/tide", f"{site.url}/ferry"
    said = {"abstract": "Back.", "authors": ["Bo"], "published_at": "2024-04-01"}
    assert (
        feed.read()
        == feed.read()
        == [
            Article(id=tide, url=tide, title="Tide & time", published_at="2024-04-03T09:30Z"),
            Article(id=ferry, url=ferry, title="Færge", **said),
        ]
    )
    assert "lost.xml answered 404" in capsys.readouterr().err
    assert [site.asked.count(path) for path in ("/ferry", "/tide", "/", names[1])] == [1, 0, 0, 0]


def test_untitled_pages_are_read_newest_first_a_few_at_a_time(site, monkeypatch):
    monkeypatch.setattr("gateformer.files.feeds.sitemaps.PAGES_AT_ONCE", 2)
    days = {f"/{n}": f"<lastmod>2024-04-0{n}</lastmod>" for n in (1, 3, 2)}
    site.pages |= {path: f"<h1>{path}</h1>".encode() for path in days}
    site.pages["/map"] = sitemap(site.url, days)
    feed = Feed(f"{site.url}/map")
    assert [[a.title for a in feed.read()] for _ in range(2)] == [["/3", "/2"], ["/3", "/2", "/1"]]


def test_fit_reads_a_saved_sitemap_unless_that_needs_its_site(tmp_path):
    (path := tmp_path / "news.xml.gz").write_bytes(
        gzip.compress(sitemap("https://c.example", {"/a": NEWS}))
    )
    assert [article.title for article in read_articles(path, FileOptions())] == ["Tide & time"]
    path.write_bytes(gzip.compress(sitemap("https://c.example", {"/a": ""})))
    with pytest.raises(InputError, match="no titles; give its URL"):
        read_articles(path, FileOptions())


def test_pages_that_always_fail_keep_no_other_from_being_read(site):
    site.pages |= {f"/{name}": (403, {}) for name in "acefg"}
    site.pages |= {f"/{name}": f"<h1>{name}</h1>".encode() for name in "bdh"}
    site.pages["/map"] = sitemap(site.url, {f"/{name}": "" for name in "abcdefgh"})
    feed = Feed(f"{site.url}/map")
    assert [[article.title for article in feed.read()] for _ in range(2)] == [[*"bd"], [*"bdh"]]
