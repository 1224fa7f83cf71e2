"""Feeds, `ingest`, `demo` and `fetch`, against local servers."""

import io
import shlex
import subprocess
import sys
import zipfile
from xml.sax.saxutils import escape

import httpx
import pytest

from gateformer import cli
from gateformer.commands.feeds import Feed
from gateformer.demo.newspaper import stories
from gateformer.errors import InputError
from gateformer.wire.article import Article
from tests.servers import eventually, free_port, post, running, served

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
    assert Feed(f"{site.url}/atom").read() == [
        Article(id="tag:courier.example,2024:9", title="Why 1 < 2", **fields)
    ]
    for path, message in {"/page": "not an RSS or Atom feed", "/gone": "answered 404"}.items():
        with pytest.raises(InputError, match=message):
            Feed(site.url + path).read()


def test_ingest_polls_conditionally_and_sends_only_what_changed(site, bundle, tmp_path):
    site.pages["/rss"] = rss(FERRY)
    (tmp_path / "a.csv").write_text("ID;Headline\n007;Comet seen\n")
    with served("--model", bundle.path, "--state", tmp_path, "--workers", 1, "--no-seed") as client:
        sources = [f"{site.url}/gone", f"{site.url}/rss", tmp_path / "a.csv"]
        flags = ["ingest", *sources, "--url", client.base_url, "--column", "title=headline"]
        with pytest.raises(SystemExit, match="1"):
            cli.main(list(map(str, flags)))
        assert client.get("/articles/007").json()["title"] == "Comet seen"

        with running(
            [sys.executable, "-m", "gateformer", *flags, "--every", "0.1s"],
            stderr=subprocess.DEVNULL,
        ):
            eventually(lambda: 304 in site.answered)
            assert client.delete("/articles/courier.example:17").status_code == 204
            site.pages["/rss"] = rss(
                "<item><guid>urn:new</guid><title>Late news</title></item>", FERRY
            )
            eventually(lambda: client.get("/articles/urn:new").is_success)
        assert client.get("/articles/courier.example:17").status_code == 404


def test_ingest_sends_the_write_key_and_names_it_when_it_is_missing(
    bundle, tmp_path, monkeypatch, capsys
):
    (tmp_path / "a.csv").write_text("id,title\n007,Comet seen\n")
    monkeypatch.setenv("GATEFORMER_WRITE_KEY", "editor")
    with served("--model", bundle.path, "--state", tmp_path, "--workers", 1, "--no-seed") as client:
        cli.main(flags := ["ingest", str(tmp_path / "a.csv"), "--url", str(client.base_url)])
        assert "1 stored, 1 encoded" in capsys.readouterr().out
        monkeypatch.delenv("GATEFORMER_WRITE_KEY")
        with pytest.raises(SystemExit, match="1"):
            cli.main(flags)
    assert "set GATEFORMER_WRITE_KEY" in capsys.readouterr().err


@pytest.mark.parametrize("from_feed", [False, True], ids=["newspaper", "feed"])
def test_the_demo_trains_serves_and_prints_a_request_that_works(site, recipe, tmp_path, from_feed):
    site.pages["/rss"] = rss(
        *(f"<item><title>{escape(s.title)}</title></item>" for s in stories()[::40])
    )
    flags = ["--dir", tmp_path, "--port", port := free_port(), "--config", recipe]
    command = [
        sys.executable,
        "-m",
        "gateformer",
        "demo",
        *flags,
        *["--feed", f"{site.url}/rss"] * from_feed,
    ]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as demo:
        curl = shlex.split(next(line for line in demo.stdout if line.startswith("curl ")))
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            answer = client.post(curl[2], content=curl[-1]).json()
            assert post(client, k=1000, collapse_duplicates=False)["items"][9 if from_feed else 399]
    assert answer["unknown_ids"] == []
    assert all(article["keywords"] for article in answer["history"])
    assert answer["items"][0]["source"] == "personal"


def test_fetch_shows_the_licence_and_keeps_only_whole_zips(site, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", site.url)
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as members:
        members.writestr("news.tsv", "a stand-in")
    folder, flags = (
        "/datasets/Recommenders/MIND/resolve/main",
        ["fetch", "mind-small", "--out", str(tmp_path)],
    )
    site.pages[f"{folder}/MINDsmall_train.zip"] = archive.getvalue()
    site.pages[f"{folder}/MINDsmall_dev.zip"] = archive.getvalue()[:-30]
    with pytest.raises(SystemExit, match=r"MINDsmall_dev\.zip is not a zip"):
        cli.main(flags)
    assert [path.name for path in tmp_path.iterdir()] == ["MINDsmall_train.zip"]
    assert "Microsoft Research License Terms" in capsys.readouterr().out

    site.pages[f"{folder}/MINDsmall_dev.zip"] = archive.getvalue()
    cli.main(flags)
    assert (tmp_path / "MINDsmall_dev.zip").read_bytes() == archive.getvalue()
    assert len(site.answered) == 3
