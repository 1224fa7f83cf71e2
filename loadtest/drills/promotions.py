"""Two replicas on one store and one models folder go back and forth between two versions."""

import shutil
import subprocess
import sys
from contextlib import closing
from typing import Any

import httpx
import orjson

from gateformer.wire.article import Article
from loadtest import traffic
from loadtest.drills.site import Findings, Site, all_answered, client_of, under_load
from loadtest.processes import eventually
from model_store.bundle import Bundle
from service.engine.engine import Engine
from service.ranking.query import Query
from service.settings import EngineSettings

PROBES, TOLERANCE = 40, 1e-3


def promotions(site: Site, other: Bundle, count: int = 10, live: int = 500) -> Findings:
    """`count` promotions and as many rollbacks. Each score must be that of its answer's version."""
    first, second = site.bundle.manifest.version, other.manifest.version
    shutil.copytree(other.path, site.models / second)
    news = site.news("live", live)
    slate = [article["id"] for article in news[:10]] + [a.id for a in site.articles[:10]]
    probes = [orjson.loads(feed) | {"candidates": slate, "k": 20} for feed in site.feeds[:PROBES]]
    with (
        site.redis(),
        site.service(core=None) as one,
        site.service(core=None) as two,
        client_of(one) as client,
        client_of(two) as other_client,
    ):
        client.put("/articles", json={"articles": news}).raise_for_status()
        eventually(lambda: other_client.get(f"/articles/{news[-1]['id']}").is_success)

        def switch(version: str, *arguments: str) -> None:
            command = [sys.executable, "-m", "gateformer", "models", "--model", str(site.models)]
            subprocess.run([*command, *arguments], check=True, capture_output=True, timeout=120)
            eventually(lambda: _version(client) == _version(other_client) == version)

        def script() -> None:
            for _ in range(count):
                switch(second, "promote", second)
                switch(first, "rollback")

        bodies = list(map(orjson.dumps, probes))
        keep = "degraded", "model_version", "encoder", "items"
        loads = [
            (f"{server.url}/recommend", asked, site.rate / 4)
            for asked in (bodies, site.feeds)
            for server in (one, two)
        ]
        events = f"{one.url}/events", site.page_views, site.rate / 10
        _, outcomes = under_load(script, *loads, events, keep=keep)

    expected = {
        **_expected(site, site.bundle, news, probes),
        **_expected(site, other, news, probes),
    }
    probed = [outcome for outcome in outcomes[0] + outcomes[1] if outcome.status == 200]
    mixed = sum(
        any(abs(item["relevance"] - wanted[item["id"]]) > TOLERANCE for item in o.answer["items"])
        for o in probed
        for wanted in [expected[o.answer["model_version"], o.answer["encoder"], o.number % PROBES]]
    )
    everything = [outcome for some in outcomes for outcome in some]
    return {
        "requests": traffic.summary(everything),
        "scores_checked": sum(len(outcome.answer["items"]) for outcome in probed),
        "kept": {
            "no request fails": all_answered(everything),
            "both versions answer": {o.answer["model_version"] for o in probed} == {first, second},
            "no score mixes versions": not mixed,
        },
    }


def _version(client: httpx.Client) -> str:
    return client.get("/readyz").json()["model_version"]


def _expected(
    site: Site, bundle: Bundle, news: list[dict[str, str]], probes: list[dict[str, Any]]
) -> dict[tuple[str, str, int], dict[str, float]]:
    """From an engine that has only ever known this version, on a store of its own."""
    version = bundle.manifest.version
    settings = EngineSettings(
        model=bundle.path, state=site.folder / version, redis=None, no_seed=True
    )
    named = {id_ for probe in probes for id_ in probe["history"] + probe["candidates"]}
    articles = [*site.articles, *(Article.model_validate(article) for article in news)]
    with closing(Engine(settings)) as engine:
        engine.put_articles([article for article in articles if article.id in named])
        return {
            (version, encoder, number): {item["id"]: item["relevance"] for item in answer["items"]}
            for encoder in ("gateformer", "pooled")
            for number, probe in enumerate(probes)
            for answer in [engine.recommend(Query.model_validate(probe | {"encoder": encoder}))]
        }
