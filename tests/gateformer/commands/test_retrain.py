"""The nightly loop, with real stores, a real service and tiny networks."""

import math
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock
from prometheus_client.parser import text_string_to_metric_families

from gateformer import cli
from gateformer.commands import retrain
from model_store import pointer, retraining
from model_store.bundle import Bundle
from model_store.retraining import Retraining
from service.settings import StoreSettings
from service.stores.jobs import JobRecord
from tests.servers import eventually, post, report, running, served, upload
from training.data.mind import read_split

pytestmark = pytest.mark.slow


def gateformer(*argv):
    cli.main(list(map(str, argv)))


def figures(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        sample.labels.get("result", sample.name.split("_")[2]): sample.value
        for family in families
        if family.name.startswith("gateformer_retrain_")
        for sample in family.samples
    }


def visits(data, impressions):
    """Each reader's earlier page views and then a rail, as (type, reader, article, time, rail)."""
    for n in impressions:
        ids, time = [article.id for article in data.articles], int(data.times[n])
        for place, row in enumerate(data.histories[n][:-5:-1], 1):
            yield "click", f"r{n}", ids[row], time - 60 * place, None
        for row, clicked in zip(data.slates[n], data.labels[n], strict=True):
            yield "impression", f"r{n}", ids[row], time, f"rail-{n}"
            if clicked:
                yield "click", f"r{n}", ids[row], time + 5, f"rail-{n}"


def send(client, events):
    names = ("type", "user_id", "article_id", "at", "request_id")
    events = [dict(zip(names, event, strict=True)) for event in events]
    for start in range(0, len(events), 500):
        post(client, "/events", events=events[start : start + 500])


@pytest.fixture
def models(bundle, tmp_path):
    return shutil.copytree(bundle.path.parent, tmp_path / "models")


@pytest.fixture
def in_this_process(monkeypatch):
    """A step's own process would import torch again. `run`'s test has those."""
    monkeypatch.setattr(retrain, "apart", lambda name, work, scratch: work())


def test_a_site_goes_from_articles_alone_to_a_model_of_its_clicks(
    redis_url, split, recipe, tmp_path, in_this_process
):
    data, models = read_split(split), tmp_path / "models"
    articles, clicks = tmp_path / "articles.jsonl", tmp_path / "clicks.csv"
    articles.write_bytes(b"\n".join(article.to_json() for article in data.articles))
    old = [event for event in visits(data, range(100)) if event[0] == "click"]
    lines = [f"{reader},{article},{time}\n" for _, reader, article, time, _ in old]
    clicks.write_text("".join(["user_id,article_id,timestamp\n", *lines]))
    new = [*visits(data, range(100, 300))]
    store = "--redis", redis_url  # the other retrains are on SQLite

    # A reader encoder that is next to useless, so that any retrain has to beat it.
    (tmp_path / "poor.toml").write_text(recipe.read_text().replace("rate = 1e-3", "rate = 5"))
    gateformer("fit", "--articles", articles, "--config", tmp_path / "poor.toml", "--out", models)
    first = pointer.current(models)
    with served("--model", models, "--workers", 1, *store) as client:
        gateformer("ingest", "--clicks", clicks, "--url", client.base_url)
        send(client, new)
        assert post(client, user_id="r1")["model_version"] == first
        gateformer("retrain", "--model", models, "--config", recipe, *store)
        second = Bundle.open(models).manifest
        assert second.version != first
        eventually(lambda: post(client, user_id="r1")["model_version"] == second.version)
        assert post(client, "/explain", user_id="r1")["history"]
        assert figures(client)["promoted"] == 1
    # Page views and rails alike. A reader's first click has no history to learn from, and the
    # very first clicks have few or none by others to stand against.
    learnt = second.training["data"]
    assert (learnt["negatives"], learnt["readers"]) == ("mixed", 300)
    usable = sum(e[0] == "click" and e[1] != "r0" for e in old + new) - 299
    assert usable - 3 <= learnt["clicks_used"] <= usable
    assert pointer.earlier(models) == [first]


def test_a_worse_model_is_held_back_and_only_needed_versions_stay(
    models, start, split, tmp_path, in_this_process
):
    current = pointer.current(models)
    shutil.copytree(models / current, models / "20200101-000000-aaaa")
    send(client := start(model=models), visits(read_split(split), range(200)))
    poor = "[gateformer]\nlearning_rate = 5\ndistillation = 0\nclicks = 1"
    (tmp_path / "poor.toml").write_text(poor)
    flags = "--state", tmp_path / "state", "--config", tmp_path / "poor.toml", "--keep", 1
    gateformer("retrain", "--model", models, *flags)
    assert (pointer.current(models), len(pointer.versions(models))) == (current, 2)
    assert "20200101-000000-aaaa" not in pointer.versions(models)
    assert [figures(client)[name] for name in ("promoted", "held_back", "failed")] == [0, 1, 0]


@pytest.mark.parametrize(
    ("state", "message", "result"),
    [("state", "the store has 1$", "too_few_clicks"), ("none", "holds no store", "failed")],
)
def test_a_run_that_makes_no_model_changes_nothing_and_shows_in_the_metrics(
    models, start, tmp_path, state, message, result
):
    client = start(model=models)
    report(client, "dismiss", "wine-2", user_id="ada")  # neither of these is to be learned from
    report(client, "goal", "wine-2", user_id="ada", name="subscribe")
    for article in ("wine-1", "wine-3", "wine-1"):
        report(client, "click", article, user_id="ada")
    shutil.copytree(models / pointer.current(models), models / "20200101-000000-aaaa")
    before = pointer.current(models), pointer.versions(models)
    Retraining(fresh_at=1000, every=3600, result="promoted").write(models)
    with pytest.raises(SystemExit, match=message):
        gateformer("retrain", "--model", models, "--state", tmp_path / state, "--keep", 1)
    assert (pointer.current(models), pointer.versions(models)) == before
    seen = figures(client)
    assert (seen[result], seen["promoted"], seen["interval"]) == (1, 0, 3600)
    assert (seen["age"] > 1e9) == (result == "failed")


def test_as_a_job_too_few_clicks_are_no_failure_and_growth_drops_no_model_of_clicks(
    models, start, tmp_path, in_this_process
):
    upload(start(model=models), *({"id": f"new-{n}", "title": "Tide"} for n in range(200)))
    job = retrain.Retrain(models, StoreSettings(state=tmp_path / "state")).job()
    assert job.work(JobRecord()).startswith("too few clicks yet")


def test_a_retrain_reads_its_own_namespace(models, start, redis_url):
    report(start(redis=redis_url), "click", "wine-1")
    with pytest.raises(SystemExit, match="the store is empty"):
        gateformer("retrain", "--model", models, "--redis", redis_url, "--namespace", "quiet")


def test_every_outlasts_a_failure_and_ends_on_sigterm(models, start, tmp_path):
    start(model=models)
    command = [sys.executable, "-m", "gateformer", "retrain", "--model", models, "--every", "0.1s"]
    with (
        FileLock(models / retrain.LOCK),
        running([*command, "--state", tmp_path / "state"], stderr=subprocess.PIPE) as process,
    ):
        failures = (line for line in process.stderr if b"another retrain" in line)
        assert next(failures)
        assert next(failures)
    assert process.returncode == 143


def test_a_second_retrain_leaves_the_first_alone(models, tmp_path):
    with FileLock(models / retrain.LOCK), pytest.raises(SystemExit, match="another retrain"):
        gateformer("retrain", "--model", models, "--state", tmp_path)
    assert Retraining.read(models) is None


def test_the_metrics_tell_unused_from_expected_and_from_damaged(models, start):
    unused = {"interval": 0, "age": math.inf, "promoted": 0, "held_back": 0, "failed": 0}
    unused["too_few_clicks"] = 0
    assert figures(client := start(model=models)) == unused
    assert figures(start(model=models, retrain_hours=24)) == unused | {"interval": 86400}
    (models / retraining.FILE).write_text("{")
    assert figures(client)["failed"] == 1
