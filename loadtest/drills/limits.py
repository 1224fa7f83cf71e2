"""Requests at the limits of every field, alone and together, against an ordinary feed."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np
import orjson

from gateformer.wire import article as most
from gateformer.wire.schemas import MAX_DEPTH
from loadtest.drills.site import Findings, Site
from loadtest.processes import UNLIMITED, Server
from loadtest.visitors import token_of
from service.api.http.transport import MAX_BODY_BYTES, MAX_RANKING_VALUES
from service.catalogue.answers import MAX_ANSWER_BYTES
from service.catalogue.cursor import key_of, write_cursor
from service.public.schemas import MAX_EVENTS, MAX_EXCLUDED
from service.rails.definition import MOST_BYTES as MOST_RAIL_BYTES
from service.recommend.readers import LONG_PAGE

MOST_FEEDS, READER = 100, "the-reader"
Fields = dict[str, Any]
TEXTS = {
    "words": "a ",
    "one word": "a",
    "ligatures": "\ufdfa",
    "marks": "\u0301\u0316",
    "unspaced": "ก",
    "accents": "é",
}
"""What a long text repeats. Each is the worst for some step of reading it."""


class Case(NamedTuple):
    name: str
    path: str
    body: Fields | None = None
    status: int = 200
    method: str = "POST"


def limits(
    site: Site,
    large: int = 1000,
    runs: int = 3,
    feeds: int = 300,
    paths: Sequence[str] = ("/recommend", "/explain"),
) -> Findings:
    """A cost is the worker's processor time, as the median of some runs that share no cache."""
    requests, spent = Requests(site.ids, large), defaultdict[str, list[float]](list)
    answers, wrong, feed_seconds = {}, {}, 0.0
    # An answer that gave up on the store would be a cheaper one.
    with replace(site, store="sqlite", flags=[*UNLIMITED, *site.flags]).service() as server:

        def ordinary(bodies: list[Fields]) -> float:
            began = server.cpu_seconds()
            for body in bodies:
                server.call("POST", "/recommend", **body)
            return server.cpu_seconds() - began

        requests.store(server)
        ordinary(site.feeds[-20:])
        for run in range(runs):
            feed_seconds += ordinary(site.feeds[run * feeds :][:feeds])
            for case in requests.cases(run, paths):
                method, began = case.method if case.body else "GET", server.cpu_seconds()
                content = orjson.dumps(case.body) if case.body else None
                response = server.client.request(method, case.path, content=content)
                spent[case.name].append(server.cpu_seconds() - began)
                answers[case.name] = len(response.content)
                if response.status_code != case.status:
                    wrong[case.name] = f"{response.status_code} {response.text[:200]}"
    feed = feed_seconds / (runs * feeds)
    costs = {name: round(statistics.median(times) / feed) for name, times in spent.items()}
    return {
        "cases": len(costs),
        "ordinary_feed_ms": round(1000 * feed, 2),
        "worst_in_feeds": _highest(costs, 10),
        "largest_answer_bytes": _highest(answers, 3),
        "unexpected": wrong,
        "kept": {
            "at most 100 ordinary feeds": max(costs.values()) <= MOST_FEEDS,
            "at most 16 MiB": max(answers.values()) <= MAX_ANSWER_BYTES,
            "answered or refused as stated": not wrong,
        },
    }


@dataclass(frozen=True)
class Requests:
    ids: list[str]
    """Of the model's own articles."""
    count: int
    """Of the large ones that are added, with every field at its limit."""

    @property
    def large(self) -> list[str]:
        return _names("large", self.count, most.MAX_ID)

    @property
    def tags(self) -> list[str]:
        return _names("tag", most.MAX_TAGS, most.MAX_LABEL)

    def store(self, server: Server) -> None:
        """The large articles tell only a few stories. The reader has as long a past as is kept."""
        texts = [*TEXTS.values()]
        rest: Fields = {"tags": self.tags, "url": "u" * 4096}
        rest |= {"category": "large", "metadata": {"n": [0] * 2044}}
        articles = [
            _text(texts[n % len(texts)], 0) | rest | {"id": id_} for n, id_ in enumerate(self.large)
        ]
        for start in range(0, len(articles), 50):
            server.call("PUT", "/articles", articles=articles[start : start + 50])
        met = self.ids[: min(MAX_DEPTH, len(self.ids) // 2)]
        for kind, ids in {"click": met[:1000], "dismiss": met}.items():
            server.report({"type": kind, "user_id": READER, "article_id": id_} for id_ in ids)
        for name, rail in self._rails(0).items():
            server.call("PUT", f"/rails/{name}", **rail)

    def cases(self, run: int, paths: Sequence[str]) -> Iterator[Case]:
        for path in paths:
            for name, body, status in (*self._bodies(run, path), *self._through_rails(run)):
                yield Case(f"{path}: {name}", path, body, status)
        yield from self._of_rails(run)
        many = [f"&exclude={id_}&tags={n}&mute=w{run}x{n}" for n, id_ in enumerate(self.ids[:100])]
        related, names = f"/related/{self.ids[0]}?k=1000", [f"&{n:x}" for n in range(12_000)]
        yield Case("/related: k", related)
        yield Case("/related: filters", related + "".join(many))
        yield Case("/related: names", related + "".join(names), status=422)
        yield Case("/articles: limit", "/articles?limit=1000&category=large")
        yield Case("/articles: q", f"/articles?limit=1000&q={'+'.join('abcdefghilmnoprstw')}")
        yield Case("/articles: long q", f"/articles?limit=1000&q={'a' * most.MAX_LABEL}")
        yield Case("/categories", "/categories")

    def _bodies(self, run: int, path: str) -> Iterator[tuple[str, Fields, int]]:
        fields, explains = self._fields(run), path == "/explain"
        history = {"history": self.ids[run : run + 50]}
        for name, value in fields.items():
            yield name, history | {name: value}, 200
        for name in ("tags", "all_tags"):
            yield name, history | {name: self.tags * 10}, 200
        for recall in ("sparse", "hybrid"):
            yield recall, history | {"recall": recall, "k": 1000}, 200

        # A filter that left nothing to rank would make the request cheap.
        together = fields | {"categories": [], "exclude_categories": ["large"]}
        unread = count(1000 * (2 * run + explains))  # or one case's vectors would serve the next
        for encoder, slate, given, k in product(
            ("gateformer", "pooled"), (0, 1), (0, 1), (1000, LONG_PAGE)
        ):
            if k == LONG_PAGE and not (given and encoder == "pooled"):
                continue
            body = together | {"encoder": encoder, "max_per_category": 1000, "k": k}
            body["candidates"] = fields["candidates"] if slate else None
            if given:
                body["history"] = fields["history"][:950] + _inline("a ", next(unread), 50)
            yield f"all, {encoder}{', slate' * slate}{', inline' * given}, k {k}", body, 200

        for (name, text), encoder in product(TEXTS.items(), ("gateformer", "pooled")):
            mute = [f"{text * n}a"[: most.MAX_LABEL] for n in range(100)]
            body = {"mute": mute, "encoder": encoder}
            titles = [{"title": article["title"]} for article in _inline(text, run, 950)]
            inline = _inline(text, next(unread), 50)
            yield f"inline {name}, {encoder}", body | {"history": titles[:800] + inline}, 200
        yield "long phrases", history | {"mute": _phrases(run)}, 200
        yield "stored texts", {"history": self.large[:50], "mute": ["a", "ก"]}, 200
        yield "duplicates", history | {"categories": ["large"], "k": 1000}, 200
        whole = {"categories": ["large"], "k": 1000, "collapse_duplicates": False}
        yield "large items", whole, 200
        named = [{"id": id_, "title": "ferry comet wine"} for id_ in _names("i", 50, most.MAX_ID)]
        yield "long ids", {"history": named, "k": 1000}, 422 if explains else 200
        unknown = _names("unknown", MAX_BODY_BYTES // (most.MAX_ID + 4), most.MAX_ID)
        yield "unknown ids", {"candidates": unknown[:4000]}, 200
        yield "unknown ids, a full body", {"candidates": unknown}, 422
        values = [{"title": "a", "metadata": {"n": [[]] * 1000}}] * (MAX_RANKING_VALUES // 2010)
        yield "values", {"history": values}, 200
        yield "too many values", {"history": values * 50}, 422
        yield "unknown fields", dict.fromkeys(_names("f", MAX_RANKING_VALUES - 1, 1), 0), 422

    def _through_rails(self, run: int) -> Iterator[tuple[str, Fields, int]]:
        fields = self._fields(run)
        own = {name: fields[name] for name in ("history", "user_id", "current", "cursor")}
        for name, rail in self._rails(run).items():
            yield f"rail of {name}", own | {"rail": name}, 200
            yield f"draft of {name}", own | {"draft": rail}, 200
        own = fields | {"categories": [], "candidates": None, "max_per_category": 1000}
        yield "all, rail", own | {"rail": "ids"}, 200
        yield "all, draft", own | {"draft": self._rails(run)["ids"]}, 200
        yield "too large a draft", {"draft": _too_large_a_rail(run)}, 422

    def _of_rails(self, run: int) -> Iterator[Case]:
        """The routes for browsers, and those that store and list rails."""
        fields = self._fields(run)
        own = {name: fields[name] for name in ("current", "cursor")} | {"token": token_of(READER)}
        own["exclude"] = _names("shown", MAX_EXCLUDED, 10)
        for name, rail in self._rails(run).items():
            yield Case(f"/public/recommend: {name}", "/public/recommend", own | {"rail": name})
            yield Case(f"PUT /rails: {name}", f"/rails/{name}", rail, method="PUT")
        yield Case("PUT /rails: too large", "/rails/large", _too_large_a_rail(run), 422, "PUT")
        yield Case("/rails", "/rails")
        clicks = [{"type": "click", "article_id": id_} for id_ in self.ids[:MAX_EVENTS]]
        yield Case(
            "/public/events", "/public/events", {"token": token_of(READER), "events": clicks}
        )
        yield Case("/users", f"/users/{READER}")

    def _rails(self, run: int) -> dict[str, Fields]:
        """Each has the most pins and variants, and spends its bytes on one costly kind of value."""
        fields, room = self._fields(run), MOST_RAIL_BYTES - 32_000
        common = {name: fields[name] for name in ("k", "variety", "mute")}
        boosts = fields["boosts"]
        while len(orjson.dumps(boosts)) > room:
            boosts = boosts[:-1]
        letters = [{"ids": ["a"] * 10_000, "weight": 1}]
        queries = {
            "ids": {"boosts": boosts, "recall": "hybrid"},
            "values": {"boosts": letters, "exclude": ["a"] * 10_000, "exclude_tags": ["a"] * 1000},
            "phrases": {"mute": _phrases(run)},
            "duplicates": {"categories": ["large"]},
        }
        rest = {
            "pins": [{"article_id": i, "position": n} for n, i in enumerate(self.ids[-100:], 1)],
            "variants": _variants({}),
            "public": True,
        }
        return {name: rest | {"query": common | query} for name, query in queries.items()}

    def _fields(self, run: int) -> Fields:
        """Each at its limit. The reader has met the first half of the catalogue."""
        met = self.ids[: min(MAX_DEPTH - 1, len(self.ids) // 2)]
        labels, tags = _names("label", 1000, most.MAX_LABEL), self.tags[:10]
        common = ["to", "in", "the", "of", "for", "a", "and", "on", "with", "is"]
        return {
            "k": 1000,
            "history": _filled(met[run:], 1000),
            "user_id": READER,
            "current": met[0],
            "candidates": _filled(self.ids[::-1], 10_000),
            "exclude": _filled(met, 10_000),
            "cursor": write_cursor(np.array([key_of(id_) for id_ in met], np.uint64)),
            "categories": [*labels[1:], "large"],
            "exclude_categories": labels,
            "exclude_tags": labels,
            "mute": [" ".join(pair) for pair in product(common, repeat=2)],
            "boosts": [
                {"ids": _filled(self.ids[-1 - n :: -100], 100), "tags": tags, "weight": n / 99}
                for n in range(100)
            ],
            "follow": {"authors": labels[:100], "tags": self.tags, "categories": ["large"]},
            "max_per_category": 1,
            "variety": 1,
            "collapse_duplicates": True,
            "exclude_read": True,
        }


def _variants(query: Fields) -> list[Fields]:
    return [{"name": str(n), "share": 0.1, "query": query} for n in range(10)]


def _phrases(run: int) -> list[str]:
    """With as many words as can be."""
    starts = (f"{run} {n} {TEXTS['ligatures'] * 30}" for n in range(100))
    return [start.ljust(most.MAX_LABEL, TEXTS["unspaced"]) for start in starts]


def _too_large_a_rail(run: int) -> Fields:
    query = {"mute": _phrases(run), "exclude": ["a"] * 8000}
    return {"query": query, "variants": _variants(query)}


def _highest(values: dict[str, int], count: int) -> dict[str, int]:
    return dict(sorted(values.items(), key=lambda pair: -pair[1])[:count])


def _names(kind: str, count: int, length: int) -> list[str]:
    return [f"{kind}-{n}-".ljust(length, "x") for n in range(count)]


def _filled(ids: list[str], count: int) -> list[str]:
    return [ids[n % len(ids)] for n in range(count)]


def _text(repeated: str, number: int) -> Fields:
    text = f"{number} {repeated * most.MAX_ABSTRACT}"
    return {"title": text[:2000], "abstract": text[: most.MAX_ABSTRACT]}


def _inline(repeated: str, run: int, count: int) -> list[Fields]:
    return [_text(repeated, run * count + n) for n in range(count)]
