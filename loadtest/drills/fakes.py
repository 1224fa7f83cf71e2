"""How many addresses' fake readers move a public rail, beside an hour of honest reading."""

import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from loadtest.drills.site import Findings, Site
from loadtest.processes import Server
from loadtest.visitors import BROWSER
from service.engine.learner import LEARN_SECONDS
from service.public.bounds import FEW

CLICKS_EACH, ARTICLES_READ, PANEL, MOST_PAGES, HOUR = 3, 300, 20, 10, 3600
AUDIENCES = (1000, 0), (1000, 100), (10_000, 1000)
"""Honest readers, and how many of them have seen the rail."""
TOP_CLICK_RATE = 0.3
"""Of the most read article on the rail. The others' are less, as their readers are fewer."""
FLOOD = 30
"""The first address sends so many with tokens, and as many without. The others send what counts."""


@dataclass
class Fake:
    server: Server
    address: int
    target: str
    token: str | None = None

    def post(self, route: str, **body: Any) -> Any:
        headers = {"User-Agent": BROWSER, "X-Forwarded-For": f"2001:db8:{self.address:x}::1"}
        body["token"] = self.token
        response = self.server.client.post(f"/public/{route}", json=body, headers=headers)
        return response.raise_for_status().json()

    def lift_by_views(self) -> None:
        self.post("events", events=[{"type": "click", "article_id": self.target}])

    def lift_by_views_and_clicks(self) -> None:
        """The rail is fetched first, since it would not hold an article that was just viewed."""
        page = self._page()
        self.lift_by_views()
        if page:
            self._choose(page, _ids(page), self.target)

    def bury(self) -> None:
        """Pass it over for another article, on as many pages as count for an address."""
        for _ in range(FEW):
            if page := self._page():
                other = next(id_ for id_ in _ids(page)[::-1] if id_ != self.target)
                self._choose(page, [self.target, other], other)

    def _choose(self, page: Any, seen: list[str], clicked: str) -> None:
        events = [
            {"type": kind, "article_id": id_, "request_id": page["request_id"]}
            for kind, id_ in [*(("impression", id_) for id_ in seen), ("click", clicked)]
        ]
        self.post("events", events=events)

    def _page(self) -> Any:
        """One that holds the target, if any does. `exclude` clears away what stands before it."""
        exclude: list[str] = []
        for _ in range(MOST_PAGES):
            if self.target in _ids(page := self.post("recommend", rail="home", exclude=exclude)):
                return page
            exclude += _ids(page)
        return None


def fakes(
    site: Site, audiences: Sequence[tuple[int, int]] = AUDIENCES, most: int = 256
) -> Findings:
    """Each attack gets a copy of the store. A figure is null if `most` addresses were too few."""
    site, rows, needed = replace(site, store="sqlite"), [], []
    for readers, served in audiences:
        with site.service() as server:
            most_read, unread = _read_honestly(site, server, readers, served)
            time.sleep(2 * LEARN_SECONDS)
            # Nobody is shown what they have read, so the panel is of those who get the leader.
            others = (n for n in range(served, readers) if most_read in _ids(_rail(server, n)))
            panel = list(islice(others, PANEL))
        honest = (state := site.address[0]).rename(site.folder / f"honest-{readers}-{served}")
        row: Findings = {"readers": readers, "saw_the_rail": served, "panel": len(panel)}
        for attack in (Fake.lift_by_views, Fake.lift_by_views_and_clicks, Fake.bury):
            shutil.copytree(honest, state)
            with site.service() as server:
                target = most_read if attack is Fake.bury else unread
                row[attack.__name__] = _needed(server, attack, target, panel, most)
            shutil.rmtree(state)
            needed.append(row[attack.__name__])
        rows.append(row)
    return {"addresses_needed": rows, "kept": {"one address is too few": 1 not in needed}}


def _needed(
    server: Server, attack: Callable[[Fake], None], target: str, panel: list[int], most: int
) -> int | None:
    """The addresses after which the target has joined, or left, half of the panel's rails."""
    count, burying = 0, attack is Fake.bury
    while count < most:
        for address in range(count, count := count + max(count // 4, 1)):
            for has_token in [True] * FEW if address else [True] * FLOOD + [False] * FLOOD:
                fake = Fake(server, address, target)
                fake.token = fake.post("readers")["token"] if has_token else None
                attack(fake)
        time.sleep(LEARN_SECONDS)
        if 2 * sum((target in _ids(_rail(server, n))) != burying for n in panel) >= len(panel):
            return count
    return None


def _read_honestly(site: Site, server: Server, readers: int, served: int) -> tuple[str, str]:
    """By Zipf's law. Returns the most read article, and one that nobody read."""
    server.call("PUT", "/rails/home", public=True)
    rng, now = np.random.default_rng(0), time.time()
    unread, *ids = (site.ids[n] for n in rng.permutation(len(site.ids)))
    shares = 1 / np.arange(1, min(len(ids), ARTICLES_READ) + 1)
    server.report(
        {"type": "click", "user_id": f"reader-{n}", "article_id": ids[row], "at": at}
        for n in range(readers)
        for row in rng.choice(len(shares), CLICKS_EACH, False, shares / shares.sum())
        for at in [now - HOUR * rng.random()]
    )
    appeal = dict(zip(ids, TOP_CLICK_RATE * shares, strict=False))
    for reader in range(served):
        page = _rail(server, reader)
        seen = {"user_id": f"reader-{reader}", "request_id": page["request_id"]}
        server.report(
            seen | {"type": kind, "article_id": id_, "position": position}
            for position, id_ in enumerate(_ids(page), 1)
            for kind in ("impression", "click")[: 1 + (rng.random() < appeal.get(id_, 0))]
        )
    return ids[0], unread


def _ids(page: Any) -> list[str]:
    return [item["id"] for item in page["items"]]


def _rail(server: Server, reader: int) -> Any:
    return server.call("POST", "/recommend", rail="home", user_id=f"reader-{reader}")
