"""Two replicas on one store and one models folder go back and forth between two versions."""

import shutil
import subprocess
import sys
from itertools import cycle
from typing import Any

import gateformer
from loadtest.drills.site import Findings, Site
from loadtest.processes import Server, eventually
from loadtest.traffic import Load, calls, under_load
from model_store.bundle import Bundle
from service.stores.base import chunks

PROBES, TOLERANCE = 40, 1e-3


def promotions(site: Site, other: Bundle, count: int = 10, live: int = 500) -> Findings:
    """`count` promotions and as many rollbacks. Each score must be that of its answer's version."""
    first, second = site.bundle.manifest.version, other.manifest.version
    shutil.copytree(other.path, site.models / second)
    news, rate = site.news("live", live), site.rate / 4
    slate = [article["id"] for article in news[:10]] + site.ids[:10]
    probes = [feed | {"candidates": slate, "k": 20} for feed in site.feeds[:PROBES]]
    with site.served() as one, site.service() as two:

        def switch(version: str, *arguments: str) -> None:
            command = [sys.executable, "-m", "gateformer", "models", "--model", str(site.models)]
            subprocess.run([*command, *arguments], check=True, capture_output=True, timeout=120)
            eventually(lambda: _version(one) == _version(two) == version)

        one.call("PUT", "/articles", articles=news)
        eventually(lambda: two.client.get(f"/articles/{news[-1]['id']}").is_success)
        urls = [f"{server.url}/recommend" for server in (one, two)]
        probing = [Load(calls(url, cycle(probes)), rate, keeps_bodies=True) for url in urls]
        others = site.readers(one, rate), site.readers(two, rate), site.events(one, site.rate / 10)
        with under_load(*probing, *others):
            for _ in range(count):
                switch(second, "promote", second)
                switch(first, "rollback")

    expected = _expected(site, site.bundle, news, probes) | _expected(site, other, news, probes)
    pages = [(n % PROBES, a.body) for load in probing for n, a in load.answers.items() if a.body]
    errors = [
        item["relevance"] - expected[page["model_version"], page["encoder"], number, item["id"]]
        for number, page in pages
        for item in page["items"]
    ]
    return {
        "requests": sum(len(load.answers) for load in (*probing, *others)),
        "scores_checked": len(errors),
        "kept": {
            "no request fails": all(load.is_answered for load in (*probing, *others)),
            "both versions answer": {page["model_version"] for _, page in pages} == {first, second},
            "no score mixes versions": max(map(abs, errors)) <= TOLERANCE,
        },
    }


def _version(server: Server) -> str:
    return server.call("GET", "/readyz")["model_version"]


def _expected(site: Site, bundle: Bundle, news: list[Any], probes: list[Any]) -> dict[Any, float]:
    """From a model that has only ever known this version, on a store of its own."""
    named = {id_ for probe in probes for id_ in probe["history"] + probe["candidates"]}
    with gateformer.load(bundle.path) as model:
        for some in chunks([*news[:10], *(a for a in site.articles if a.id in named)]):
            model.put_articles(some)
        return {
            (model.version, encoder, number, item.id): item.relevance
            for encoder in ("gateformer", "pooled")
            for number, probe in enumerate(probes)
            for item in model.recommend(**probe | {"encoder": encoder}).items
        }
