"""Feeds as sites really write them."""

import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateformer.errors import InputError
from gateformer.files.feeds.feed import Feed
from gateformer.wire.article import Article

FERRY = """<item><guid isPermaLink="false">17</guid><title>Ferry &amp; café</title>
<link>https://courier.example/ferry</link><category>Travel</category><category>Sea</category>
<pubDate>Wed, 03 Apr 2024 11:30:00 +0200</pubDate><description><![CDATA[<p>Cabins for <b>for</b>ty
&amp; more.</p><script>alert(1)</script><p>In May.</p>]]></description></item>"""
ATOM = b"""<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>tag:courier.example,2024:9</id>
<title>Why 1 &lt; 2</title><updated>2024-04-03T09:30:00Z</updated><link href="javascript:alert(1)"/>
<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">One<br/>two</div></content></entry></feed>"""


def rss(*items, encoding="utf-8"):
    head = f'<?xml version="1.0" encoding="{encoding}"?><rss version="2.0"><channel>'
    return f"{head}<link>https://courier.example/</link>{''.join(items)}</channel></rss>".encode(
        encoding
    )


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "feed").write_bytes(content.encode() if isinstance(content, str) else content)
        return Feed(str(tmp_path / "feed")).read()

    return read


def item(inside, title="Story"):
    return f"<item><title>{title}</title>{inside}</item>"


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1"])
def test_rss_gives_plain_text_and_the_same_ids_from_a_url_or_a_file(
    site, tmp_path, capsys, encoding
):
    items = (
        FERRY,
        "<item><title>No id at all</title></item>",
        "<item><link>https://a.example</link></item>",
    )
    site.pages["/rss"] = rss(*items, encoding=encoding)
    (tmp_path / "feed.xml").write_bytes(rss(*items[::-1], encoding=encoding))
    articles = Feed(f"{site.url}/rss").read()
    assert "entry 3 skipped: title" in capsys.readouterr().err
    assert articles == Feed(str(tmp_path / "feed.xml")).read()[::-1]
    assert articles[0] == Article(
        id="courier.example:17",
        title="Ferry & café",
        abstract="Cabins for forty & more. In May.",
        category="Travel",
        tags=["Travel", "Sea"],
        url="https://courier.example/ferry",
        published_at="2024-04-03T09:30:00Z",
    )


def test_atom_is_read_and_what_is_no_feed_is_refused(site):
    site.pages |= {"/atom": ATOM, "/page": b"<html><body>Hello</body></html>"}
    fields = {"abstract": "One two", "published_at": "2024-04-03T09:30:00Z"}
    fields["updated_at"] = fields["published_at"]
    assert Feed(f"{site.url}/atom").read() == [
        Article(id="tag:courier.example,2024:9", title="Why 1 < 2", **fields)
    ]
    for path, message in {"/page": "not an RSS or Atom feed", "/gone": "answered 404"}.items():
        with pytest.raises(InputError, match=message):
            Feed(site.url + path).read()


@pytest.mark.parametrize(
    "date",
    [
        "Tue, 05 Mar 2024 10:30:00 CET",
        "Tue, 05 Mar 2024 11:30:00 CEST",
        "Tue, 05 Mar 2024 20:30:00 AEDT",
        "Tue, 05 Mar 2024 18:30:00 JST",
        "Tue, 05 Mar 24 04:30 EST",
        "Tue, 05 Mar 2024 10:30:00 Europe/Berlin",
        "Tue, 05 Mar 2024 15:00:00 GMT+05:30",
        "Tue Mar 05 2024 10:30:00 GMT+0100 (Central European Standard Time)",
        "March 5, 2024 9:30 AM",
        "mar., 05 mars 2024 10:30:00 +0100",
        "Di, 05 Mär 2024 10:30:00 MEZ",
        "Вт, 05 марта 2024 12:30:00 +0300",
        "05.03.2024 09:30",
        "2024-03-05 10:30:00 CET",
        "2024-03-05T09:30:00",
        "1709631000",
        "05.03.24 09:30",
        "March 5, 2024 3 PM +0530",
        "5. mars 2024 kl. 09.30",
        "5.3.2024 klo 9.30",
        "2024年3月5日 9時30分",
        "5 Μαρτίου 2024 9:30 πμ",
        "2024-03-05 03:30 CST",
        "March 5, 2024 10:30 BST",
    ],
)
def test_a_date_is_read_in_its_own_zone_and_language(read, capsys, date):
    (article,) = read(rss(item(f"<pubDate>{date}</pubDate>")))
    assert article.published_at.isoformat() == "2024-03-05T09:30:00+00:00"
    assert not capsys.readouterr().err


@pytest.mark.parametrize("date", ["15/03/24", "3/15/24", "15-03-24", "2024年03月15日(金)"])
def test_a_day_that_can_mean_one_thing_is_read(read, date):
    (article,) = read(rss(item(f"<pubDate>{date}</pubDate>")))
    assert article.published_at.isoformat() == "2024-03-15T00:00:00+00:00"


@pytest.mark.parametrize(
    ("date", "warning"),
    [
        ("0000-00-00 00:00:00", ""),
        ("Mon, 30 Nov -0001 00:00:00 +0000", ""),
        ("Mon, 01 Jan 0001 00:00:00 +0000", ""),
        ("0001-01-01T00:00:00+01:00", ""),
        ("Thu, 01 Jan 1970 01:00:00 +0100", ""),
        ("05/03/2024 09:30", "the day or the month"),
        ("05/03/24", "the day or the month"),
        ("Tue 05/03/24 9 AM", "the day or the month"),
        ("2024-13-03", "not read"),
        ("March 2024", "not read"),
        ("yesterday", "not read"),
        ("March 5, 2024 9 AM IST", "not read"),
        ("Tue, 05 Mar 2024 15:00:00 IST", "India"),
        ("Tue, 05 Mar 2024 10:30:00 Middle/Earth", "zone is unknown"),
        ("Fri, 30 Feb 2024 10:30:00 GMT", "not read"),
    ],
)
def test_a_date_is_never_guessed_and_costs_no_story(read, capsys, date, warning):
    (article,) = read(rss(item(f"<pubDate>{date}</pubDate>")))
    said = capsys.readouterr().err
    assert article.published_at is None
    assert warning in said if warning else not said


@given(st.sampled_from(["title", "link", "guid", "category", "description"]), st.data())
def test_whatever_one_entry_holds_the_next_is_read(tmp_path_factory, tag, data):
    parts = [
        "&#55357;",
        "&#xDE00;",
        "&#99999999999;",
        "http://[",
        "//",
        "&",
        "x" * 3000,
        "\x0b",
        " ",
    ]
    odd = "".join(data.draw(st.lists(st.sampled_from(parts), max_size=4)))
    path = tmp_path_factory.mktemp("feed") / "feed.xml"
    path.write_bytes(rss(f"<item><{tag}>{odd}</{tag}><title>Odd</title></item>", FERRY))
    assert Feed(str(path)).read()[-1].id == "courier.example:17"


@pytest.mark.parametrize(
    ("channel", "inside", "id_"),
    [
        ("<link>https://c.example/</link>", "<guid>7</guid>", "c.example:7"),
        ("<link>https://c.example/</link>", "<link>/a</link>", "c.example:/a"),
        (
            "<link>/</link>",
            '<guid isPermaLink="false">7</guid><link>https://c.example/a</link>',
            "c.example:7",
        ),
        ("", "<guid>urn:7</guid>", "urn:7"),
    ],
)
def test_an_id_is_the_same_from_any_address(site, read, channel, inside, id_):
    page = f'<rss version="2.0"><channel>{channel}{item(inside)}</channel></rss>'.encode()
    site.pages |= {"/rss": page, "/en/news/rss": page}
    feeds = [Feed(site.url + path) for path in site.pages]
    assert {found[0].id for found in [read(page), *(feed.read() for feed in feeds)]} == {id_}


def test_feeds_that_name_no_site_do_not_share_ids(read):
    page = '<rss version="2.0"><channel><title>{}</title>{}</channel></rss>'
    assert len({read(page.format(name, item("<guid>7</guid>")))[0].id for name in "ab"}) == 2


def test_a_relative_link_leads_to_the_site_and_not_to_the_feeds_host(site):
    links = {
        "<link>/2024/a</link>": "https://courier.example/2024/a",
        "<link>b.html?x=1&amp;y=2</link>": "https://courier.example/b.html?x=1&y=2",
        "<link>//cdn.example/c</link>": "https://cdn.example/c",
        '<link xml:base="https://other.example/x/">d</link>': "https://other.example/x/d",
        "<guid>17</guid>": None,
    }
    site.pages["/rss"] = rss(*map(item, links))
    assert [article.url for article in Feed(f"{site.url}/rss").read()] == list(links.values())
    site.pages["/bare"] = rss(item("<link>/a</link>")).replace(b"https://courier.example", b"")
    assert Feed(f"{site.url}/bare").read()[0].url == f"{site.url}/a"


@pytest.mark.parametrize(
    "description",
    ["", "<description/>", '<description><![CDATA[<img src="a.png"> ]]></description>'],
)
def test_the_content_stands_in_for_a_description_with_no_words(read, description):
    content = "<content:encoded><![CDATA[<p>Fish &amp; chips</p>]]></content:encoded>"
    inside = f"{description}{content}<category><![CDATA[Food &amp; Drink]]></category>"
    page = rss(item(inside, "Chef&amp;apos;s &amp;#8220;day&amp;#8221;")).replace(
        b"<rss", b'<rss xmlns:content="http://purl.org/rss/1.0/modules/content/"'
    )
    (article,) = read(page)
    assert article.title == "Chef's “day”"
    assert (article.abstract, article.category) == ("Fish & chips", "Food & Drink")


def test_a_wordpress_export_gives_only_its_published_posts(read, capsys):
    def post(title, kind="post", status="publish", more=""):
        fields = f"<wp:post_type>{kind}</wp:post_type><wp:status>{status}</wp:status>"
        return item(fields + more, title)

    def export(*posts):
        names = 'xmlns:wp="http://wordpress.org/export/1.2/" xmlns:excerpt="urn:excerpt"'
        return read(rss(*posts).replace(b"<rss", f"<rss {names}".encode()))

    more = """<category domain="post_tag">rye</category><category domain="category">Food</category>
    <excerpt:encoded>[caption id="a"]Bread[/caption] [sic]</excerpt:encoded>
    <pubDate>Mon, 30 Nov -0001 00:00:00 +0000</pubDate>
    <wp:post_date_gmt>2024-03-05 09:30:00</wp:post_date_gmt>"""
    (article,) = export(
        post("Out", more=more),
        *(post(status, status=status) for status in ("draft", "private", "future", "trash")),
        *(post(kind, kind) for kind in ("page", "attachment", "nav_menu_item")),
        post("Locked", more="<wp:post_password>x</wp:post_password>"),
    )
    assert (article.title, article.category, article.abstract) == ("Out", "Food", "Bread [sic]")
    assert article.published_at.day == 5
    assert "1 WordPress draft, 1 WordPress private" in capsys.readouterr().err
    assert [a.title for a in export(post("A", "news"), post("B", "news", "draft"))] == ["A"]


def test_a_json_feed_is_read_past_its_odd_items(read, capsys):
    story = {
        "id": 17,
        "url": "/ferry",
        "title": "The <b> tag&#8217;s end\ud83d",
        "summary": None,
        "content_html": "<p>Back in <em>May</em></p>",
        "tags": ["Travel", 3],
        "authors": [{"name": "Ann Lee"}, None],
        "date_modified": "2024-04-03T11:30:00+02:00",
    }
    feed = {"items": [None, {"id": "x"}, story], "home_page_url": "https://courier.example"}
    assert read("\ufeff" + json.dumps(feed | {"version": "https://jsonfeed.org/version/1"})) == [
        Article(
            id="courier.example:17",
            url="https://courier.example/ferry",
            title="The <b> tag’s end",
            abstract="Back in May",
            category="Travel",
            tags=["Travel", "3"],
            authors=["Ann Lee"],
            updated_at="2024-04-03T09:30:00Z",
            published_at="2024-04-03T09:30:00Z",
        )
    ]
    assert "entry 2 skipped: title" in capsys.readouterr().err
    with pytest.raises(InputError, match="cannot read"):
        read('{"version": "https://jsonfeed.org/version/1", "items": [')


@pytest.mark.parametrize(
    ("inside", "found"),
    [
        ('<m:thumbnail url="https://a.example/1.jpg"/>', True),
        ('<m:content url="https://a.example/1.jpg" medium="image"/>', True),
        ('<enclosure url="https://a.example/1.jpg" type="image/jpeg"/>', True),
        ('<enclosure url="https://a.example/1.mp3" type="audio/mpeg"/>', False),
        ('<m:thumbnail url="javascript:alert(1)"/>', False),
        (f'<m:thumbnail url="https://a.example/{"x" * 5000}"/>', False),
        ("<m:thumbnail/><m:content/><enclosure/>", False),
        ('<m:group><m:content url="https://a.example/1.jpg"/></m:group>', True),
        ('<m:content url="https://a.example/1.mp4"/>', False),
        ('<m:thumbnail url="https://gravatar.com/a"/><image>https://a.example/1.jpg</image>', True),
        ('<m:content url="https://a.example/count.gif" width="1"/>', False),
    ],
    ids=lambda value: str(value)[:50],
)
def test_an_entrys_picture_is_kept_for_the_widget(read, inside, found):
    entry = item(inside).replace("<item>", '<item xmlns:m="http://search.yahoo.com/mrss/">')
    (article,) = read(rss(entry))
    assert article.metadata == ({"image": "https://a.example/1.jpg"} if found else {})


SPACES = (
    'xmlns:m="http://search.yahoo.com/mrss/" xmlns:a="http://www.w3.org/2005/Atom"'
    ' xmlns:dc="http://purl.org/dc/elements/1.1/"'
)


@pytest.mark.parametrize(
    "aside",
    [
        "<m:title>Quay</m:title><m:keywords>boat</m:keywords><m:category>photo</m:category>",
        "<m:content><m:description>Dusk</m:description><m:credit>Bo Ek</m:credit></m:content>",
        "<image><title>Quay</title><link>https://b.example</link><author>Bo</author></image>",
        "<a:source><a:title>Wire</a:title><a:id>urn:wire</a:id></a:source>",
        '<a:link rel="alternate" hreflang="fr" href="https://courier.example/fr"/>',
        "<description><![CDATA[<figure><figcaption>Dusk</figcaption></figure>]]></description>",
    ],
)
def test_what_an_entry_says_of_something_else_is_not_the_storys(read, aside):
    own = '<title>Ferry</title><link uri="at://x">https://courier.example/a</link>'
    url = "https://courier.example/a"
    for inside in (aside + own, own + aside):
        assert read(rss(f"<item {SPACES}>{inside}</item>")) == [
            Article(id=url, title="Ferry", url=url)
        ]


@pytest.mark.parametrize(
    ("inside", "field", "value"),
    [
        ("<author>ann@c.example (Ann Lee)</author>", "authors", ["Ann Lee"]),
        ("<author>desk@c.example</author>", "authors", []),
        ("<dc:creator>By Ann Lee and Bo Ek</dc:creator>", "authors", ["Ann Lee", "Bo Ek"]),
        (
            "<dc:creator>Lee, Ann</dc:creator><dc:creator>Bo</dc:creator>",
            "authors",
            ["Lee, Ann", "Bo"],
        ),
        ("<a:author><a:name>Bo</a:name><a:uri>/bo</a:uri></a:author>", "authors", ["Bo"]),
        (
            '<a:category term="4" label="Sea"/><category domain="author">Bo</category>',
            "tags",
            ["Sea"],
        ),
        ("<a:updated>2024-04-03</a:updated>", "updated_at", datetime(2024, 4, 3, tzinfo=UTC)),
        (
            "<pubDate>13 Jul 2024 09:00 ET</pubDate>",
            "published_at",
            datetime(2024, 7, 13, 13, tzinfo=UTC),
        ),
        ("<description>R&D&nbsp;1 < 2<br>in<p>May</description>", "abstract", "R&D 1 < 2 in May"),
        ("<description>It&#146;s café</description>", "abstract", "It’s café"),
        ("<category>cafe\u0301</category>", "category", "café"),
    ],
)
def test_an_entrys_fields_are_read_as_they_are_meant(read, inside, field, value):
    (article,) = read(rss(f"<item {SPACES}>{inside}<title>Ferry</title></item>"))
    assert getattr(article, field) == value


def test_a_protected_post_is_no_story(read):
    form = '<form action="/wp-login.php?action=postpass">Password</form>'
    bodies = [f"<![CDATA[{form}]]>", "The form has action=postpass."]
    items = (item(f"<description>{body}</description>", n) for n, body in enumerate(bodies))
    assert [article.title for article in read(rss(*items))] == ["1"]


def test_a_feed_reads_no_file_that_its_dtd_names(read, tmp_path):
    (tmp_path / "secret").write_text("hidden")
    dtd = f'<!DOCTYPE rss [<!ENTITY x SYSTEM "{(tmp_path / "secret").as_uri()}">]><rss'
    assert read(rss(item("", "a &x;")).replace(b"<rss", dtd.encode()))[0].title == "a &x;"


@pytest.mark.parametrize(("encoding", "title"), [("shift_jis", "港の船"), ("utf-16", "Færge")])
def test_a_packed_feed_in_another_encoding_is_read(read, encoding, title):
    assert read(gzip.compress(rss(item("", title), encoding=encoding)))[0].title == title


@pytest.mark.parametrize(("claimed", "used"), [("utf-16", "utf-8"), ("iso-8859-1", "cp1252")])
def test_the_name_of_an_encoding_means_what_it_does_to_a_browser(read, claimed, used):
    page = rss(item("", "Færge’s")).decode().replace("utf-8", claimed)
    assert read(page.encode(used))[0].title == "Færge’s"


def test_characters_that_are_not_in_the_claimed_encoding_are_reported(read, capsys):
    assert read(rss(item("", "Færge")).decode().encode("cp1252"))[0].title == "F\ufffdrge"
    assert "1 characters are not in the encoding" in capsys.readouterr().err


def test_stories_that_share_an_id_stay_apart_and_one_that_has_two_is_one(read):
    def story(title, guid, path):
        return item(f"<guid>{guid}</guid><link>https://courier.example/{path}</link>", title)

    shared = [story("A", "urn:0", "a"), story("B", "urn:0", "b")]
    front = [story("C", "", ""), story("D", "", "")]
    twice = [story("E", "urn:1", "e"), story("E", "urn:2", "e?utm_source=x")]
    assert [article.title for article in read(rss(*shared, *front, *twice))] == [*"ABCDE"]


@pytest.mark.parametrize(
    ("hours", "form", "is_embargoed"),
    [(8, "%Y-%m-%d %H:%M", False), (8, "%Y-%m-%dT%H:%M:%SZ", True), (30, "%Y-%m-%d %H:%M", True)],
)
def test_a_time_with_no_zone_embargoes_no_story_that_may_be_out(read, hours, form, is_embargoed):
    time = datetime.now(UTC) + timedelta(hours=hours)
    (article,) = read(rss(item(f"<pubDate>{time:{form}}</pubDate>")))
    assert (article.published_at > datetime.now(UTC)) == is_embargoed
