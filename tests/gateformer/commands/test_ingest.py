"""`ingest`, `demo` and `fetch`, against local servers."""

import io
import shlex
import subprocess
import sys
import zipfile
from itertools import takewhile
from xml.sax.saxutils import escape

import httpx
import pytest

from gateformer import cli
from gateformer.commands.past_clicks import BATCH
from gateformer.demo.newspaper import stories
from tests.gateformer.files.test_feeds import FERRY, rss
from tests.servers import eventually, free_port, post, report, running, served, upload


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


@pytest.fixture
def service(bundle, either_store):
    store = (
        ["--redis", url] if (url := either_store["redis"]) else ["--state", either_store["state"]]
    )
    with served("--model", bundle.path, *store, "--workers", 1, "--no-seed") as client:
        client.ingest = lambda *words: cli.main(
            ["ingest", *map(str, words), f"--url={client.base_url}"]
        )
        yield client


def stored_titles(service):
    return {a["id"]: a["title"] for a in service.get("/articles").json()["articles"]}


def test_stories_known_by_other_ids_neither_double_nor_return(service, site, tmp_path, capsys):
    items = [
        f'<item><guid isPermaLink="false">{n}</guid><title>Story {n}</title>'
        f"<pubDate>2024-04-0{n + 1}</pubDate></item>"
        for n in range(5)
    ]
    site.pages["/rss"] = rss(*items, "<item><guid>urn:undated</guid><title>Undated</title></item>")
    upload(
        service, *({"id": id_, "title": "Before"} for id_ in ("a:0", "a:1", "courier.example:2"))
    )
    service.delete("/articles/a:1")
    service.ingest(f"{site.url}/rss", "--seen-until", "2024-04-03")
    assert stored_titles(service)["courier.example:2"] == "Story 2"
    service.delete("/articles/courier.example:2")
    service.ingest(f"{site.url}/rss")
    assert capsys.readouterr().out.endswith("2 stored, 0 encoded, 4 left out as deleted\n")
    assert stored_titles(service) == {
        "a:0": "Before",
        "courier.example:3": "Story 3",
        "courier.example:4": "Story 4",
    }

    (tmp_path / "back.csv").write_text("id,title\ncourier.example:2,Corrected\n")
    service.ingest(tmp_path / "back.csv")
    assert stored_titles(service)["courier.example:2"] == "Corrected"
    service.ingest(f"{site.url}/rss")
    assert stored_titles(service)["courier.example:2"] == "Story 2"


def test_past_clicks_become_histories_once_and_are_not_todays_news(service, tmp_path, capsys):
    articles, clicks = tmp_path / "articles.csv", tmp_path / "clicks.csv"
    articles.write_text("id,title,url\n1,Ferry,https://c.example/a\n2,Comet,\n3,Derby,\n")
    rows = [
        "ada,2,02/04/2024 09:00",
        "ada,https://c.example/a?utm_source=mail,01/04/2024 09:00",
        "ada,gone,02/04/2024 10:00",
        "ada,3,02/04/2999 09:00",
        f"{'x' * 3000},3,02/04/2024 09:00",
        *(f"reader-{n},2,02/04/2024 09:00" for n in range(BATCH)),
    ]
    clicks.write_text("\n".join(["visitor,article_id,timestamp", *rows]))
    flags = "--clicks", clicks, "--column=user_id=visitor", "--time-format=%d/%m/%Y %H:%M"
    (early := tmp_path / "early.csv").write_text("user_id,article_id,timestamp\nbo,1,2024-01-01\n")
    service.ingest("--clicks", early)
    warned = capsys.readouterr().err
    assert ("holds no articles" in warned, "skipped" in warned) == (True, False)
    assert service.get("/users/bo").json()["history"][0]["article_id"] == "1"
    mixed = [f"cy,{n},2024-01-01,{kind}" for n, kind in enumerate(("dismiss", "goal", "click"))]
    early.write_text("\n".join(["user_id,article_id,timestamp,type", *mixed]))
    service.ingest("--clicks", early)
    assert '{"other events": 2}' in capsys.readouterr().err
    assert [event["article_id"] for event in service.get("/users/cy").json()["events"]] == ["2"]

    service.ingest(articles, *flags)
    said = capsys.readouterr()
    assert f"{BATCH + 2} clicks stored, 0 already there" in said.out
    assert all(cause in said.err for cause in ("unknown articles", "future", "too long"))
    assert '": 0' not in said.err  # no kind is named of which none was skipped
    assert "load clicks" not in said.err  # the bar is for a terminal
    service.ingest(*flags)
    assert f"0 clicks stored, {BATCH + 2} already there" in capsys.readouterr().out
    assert service.get("/users/ada").json()["history"] == [
        {"article_id": "1", "at": "2024-04-01T09:00:00Z"},
        {"article_id": "2", "at": "2024-04-02T09:00:00Z"},
    ]
    report(service, "click", "3", 5)
    assert post(service)["items"][0]["id"] == "3"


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
        said = "".join(takewhile(lambda line: not line.startswith("Ready."), demo.stdout))
        curl = shlex.split(next(line for line in demo.stdout if line.startswith("curl ")))
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            answer = client.post(curl[2], content=curl[-1]).json()
            assert post(client, k=1000, collapse_duplicates=False)["items"][9 if from_feed else 399]
    assert answer["unknown_ids"] == []
    assert all(article["keywords"] for article in answer["history"])
    assert answer["items"][0]["source"] == "personal"
    for caveat in ("say nothing of a real site", "traffic are simulated"):
        assert (caveat in said) != from_feed
    assert ("simulated_traffic" in answer["items"][0]["metadata"]) != from_feed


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

    monkeypatch.setenv("all_proxy", site.url.replace("http", "socks4"))
    with pytest.raises(SystemExit, match="a proxy's address"):
        cli.main(["fetch", "mind-demo", "--out", str(tmp_path)])
