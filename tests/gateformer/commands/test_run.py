"""One site's life under `gateformer run`, with a real feed, store and tiny networks."""

import os
import sys
import time
from contextlib import closing, contextmanager
from email.utils import formatdate
from xml.sax.saxutils import escape

import httpx
import psutil
import pytest
from dotenv import dotenv_values

from gateformer import cli
from gateformer.demo.newspaper import stories
from model_store import pointer
from model_store.bundle import Bundle
from model_store.feed.counts import DAY
from service.stores import open_existing_store
from service.stores.base import JOBS
from service.stores.jobs import JobRecord
from tests.servers import PATIENT, eventually, free_port, ids, post, report, running

pytestmark = pytest.mark.slow


def publish(site, numbers, teaser="First"):
    """Each story has a page, and the feed lists these."""
    site.pages |= {f"/{n}": b"<html>" for n in numbers}
    titles = [story.title for story in stories()]
    items = "".join(
        f"<item><guid>urn:{n}</guid><title>{escape(titles[n])}</title><link>{site.url}/{n}</link>"
        f"<description>{teaser}</description><pubDate>{formatdate()}</pubDate></item>"
        for n in numbers
    )
    site.pages["/rss"] = f'<rss version="2.0"><channel>{items}</channel></rss>'.encode()


def a_day_passes(state, *names):
    with closing(open_existing_store(state, None)) as store:
        for name, body in store.documents(JOBS, names or None).items():
            record = JobRecord.load(body)
            for field in ("made_at", "ran_at", "leased_at"):
                setattr(record, field, max(getattr(record, field) - 1.1 * DAY, 0))
            store.put_document(JOBS, name, record.model_dump_json().encode(), 0, over=body)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.timeout(900)
def test_a_site_loses_nothing_and_undoes_nothing(site, recipe, tmp_path, start, clock):
    folder, log, port, feed = tmp_path / "site", tmp_path / "log", free_port(), f"{site.url}/rss"
    models, state = folder / "models", folder / "state"
    command = [sys.executable, "-m", "gateformer", "run", feed, "--dir", folder, "--port", port]
    command += ["--every", "0.5s", "--config", recipe, "--no-access-log"]
    env = os.environ | PATIENT | {"GATEFORMER_STATE": ""}

    @contextmanager
    def run(workers):
        with (
            log.open("ab") as out,
            running([*command, "--workers", workers], env=env, stdout=out, stderr=out) as process,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as http,
        ):
            eventually(lambda: process.poll() or http.get("/readyz"), httpx.TransportError)
            assert process.poll() is None, log.read_text()
            key = dotenv_values(folder / "keys.env")["GATEFORMER_WRITE_KEY"]
            http.headers["Authorization"] = f"Bearer {key}"
            yield process, http

    def job(name):
        return next(job for job in client.get("/jobs").json()["jobs"] if job["name"] == name)

    def check(client):
        assert client.get("/articles/urn:1").json()["title"] == "As the editor has it"
        served = post(client, k=1000, collapse_duplicates=False)
        assert {f"urn:{n}" for n in range(90)} - set(ids(served)) == {"urn:2", "urn:3"}
        assert [c["article_id"] for c in client.get("/users/ada").json()["history"]] == ["urn:50"]
        assert [(r["name"], r["query"]) for r in client.get("/rails").json()["rails"]] == [
            ("home", {"k": 2})
        ]

    publish(site, range(30))
    with run(workers=2) as (process, client):
        for rail in ("home", "after-article"):
            page = client.get(f"/public/rails/{rail}", headers={"Origin": site.url})
            assert page.headers["Access-Control-Allow-Origin"] == site.url
            assert page.json()["items"]
        eventually(lambda: job("backup")["state"] == job(feed)["state"] == "well")
        assert f'src="http://127.0.0.1:{port}/widget.js"' in log.read_text()
        assert "Serve it with" not in log.read_text()
        keys, first = (folder / "keys.env").read_text(), pointer.current(models)

        assert client.patch("/articles/urn:1", json={"title": "As the editor has it"}).is_success
        assert client.delete("/articles/urn:2").is_success
        assert client.put("/rails/home", json={"public": True, "query": {"k": 2}}).is_success
        assert client.delete("/rails/after-article").is_success
        del site.pages["/3"]
        publish(site, [n for n in range(90) if n != 3])
        eventually(lambda: client.get("/articles/urn:89").is_success)
        eventually(lambda: "urn:3" not in ids(post(client, k=1000, collapse_duplicates=False)))
        report(client, "click", "urn:50", user_id="ada")

        a_day_passes(state, "retrain")
        eventually(lambda: [*models.glob(".resume/*/")])
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        eventually(lambda: all(map(has_ended, family)))
        assert pointer.versions(models) == [first]  # so the fit did not live on to its end

    del site.pages["/rss"]
    a_day_passes(state)
    with run(workers=1) as (process, client):
        check(client)
        assert client.get("/public/rails/home", headers={"Origin": site.url}).is_success
        eventually(lambda: "job_failed" in client.get("/readyz").json()["degraded"])
        assert "answered 404" in job(feed)["detail"]
        eventually(lambda: job("retrain")["detail"])
        assert Bundle.open(models).manifest.training["data"]["articles"] >= 88, job("retrain")
        eventually(lambda: post(client)["model_version"] != first)

        publish(site, [n for n in range(90) if n != 3], teaser="Second")
        eventually(lambda: client.get("/articles/urn:1").json()["abstract"] == "Second")
        eventually(lambda: client.get("/readyz").json()["degraded"] == [])
        check(client)
        backups = eventually(lambda: sorted(folder.glob("backups/*.backup"))[1:])
    assert process.returncode == 0

    assert (folder / "keys.env").read_text() == keys
    assert not any(line.partition("=")[2] in log.read_text() for line in keys.split())
    cli.main(["restore", str(backups[0]), "--state", str(tmp_path / "restored")])
    clock.now = time.time()
    check(start(model=models, state=tmp_path / "restored"))
