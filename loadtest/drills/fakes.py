"""How many addresses' fake readers move a public rail, beside an hour of honest reading."""

import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from loadtest.drills.site import UNRATED, Findings, Site, client_of
from service.engine.learner import LEARN_SECONDS
from service.public.bounds import FEW

CLICKS_EACH, ARTICLES_READ, PANEL, MOST_PAGES = 3, 300, 20, 10
HOUR = 3600
AUDIENCES = (1000, 0), (1000, 100), (10_000, 1000)
"""Honest readers, and how many of them have seen the rail."""
TOP_CLICK_RATE = 0.3
"""Of the most read article on the rail. The others' are less, as their readers are fewer."""
FLOOD = 30
"""The first address sends so many with tokens, and as many without. The others send what counts."""
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0"


def fakes(
    site: Site, audiences: Sequence[tuple[int, int]] = AUDIENCES, most: int = 256
) -> Findings:
    """Each attack gets a copy of the store. A figure is null if `most` addresses were too few."""
    attacks = {"lift_by_views": _view, "lift_by_views_and_clicks": _click, "bury": _pass_over}
    rows, needed = [], []
    for readers, served in audiences:
        honest = site.folder / f"honest-{readers}-{served}"
        with _service(site, honest) as client:
            client.put("/rails/home", json={"public": True}).raise_for_status()
            most_read, unread = _read_honestly(site, client, readers, served)
            time.sleep(2 * LEARN_SECONDS)
            # Nobody is shown what they have read, so the panel is of those who get the leader.
            others = (n for n in range(served, readers) if most_read in _rail(client, n))
            panel = list(islice(others, PANEL))
        row: Findings = {"readers": readers, "saw_the_rail": served, "panel": len(panel)}
        for name, attack in attacks.items():
            with _service(site, shutil.copytree(honest, honest.with_suffix(f".{name}"))) as client:
                target = most_read if attack is _pass_over else unread
                row[name] = _needed(client, attack, target, panel, most)
            needed.append(row[name])
        rows.append(row)
    return {"addresses_needed": rows, "kept": {"one address is too few": 1 not in needed}}


@contextmanager
def _service(site: Site, state: Path) -> Iterator[httpx.Client]:
    variables = UNRATED | {"GATEFORMER_TOKEN_SECRET": secrets.token_hex()}
    with site.service(state, 1, 0, **variables) as server, client_of(server) as client:
        client.headers["User-Agent"] = AGENT
        yield client


def _needed(
    client: httpx.Client,
    attack: Callable[[httpx.Client, str | None, str], None],
    target: str,
    panel: list[int],
    most: int,
) -> int | None:
    """The addresses after which the target has joined, or left, half of the panel's rails."""
    count, burying = 0, attack is _pass_over
    while count < most:
        for address in range(count, count + (step := max(count // 4, 1))):
            client.headers["X-Forwarded-For"] = f"2001:db8:{address:x}::1"  # as a proxy would say
            for has_token in [True] * FEW if address else [True] * FLOOD + [False] * FLOOD:
                token = _post(client, "/public/readers")["token"] if has_token else None
                attack(client, token, target)
        del client.headers["X-Forwarded-For"]  # with no key set, a backend's call must have none
        count += step
        time.sleep(LEARN_SECONDS)
        if 2 * sum((target in _rail(client, n)) != burying for n in panel) >= len(panel):
            return count
    return None


def _read_honestly(site: Site, client: httpx.Client, readers: int, served: int) -> tuple[str, str]:
    """By Zipf's law. Returns the most read article, and one that nobody read."""
    rng, now = np.random.default_rng(0), time.time()
    unread, *ids = (site.articles[n].id for n in rng.permutation(len(site.articles)))
    shares = 1 / np.arange(1, min(len(ids), ARTICLES_READ) + 1)
    for reader in range(0, readers, 1000):
        events = [
            {"type": "click", "user_id": f"reader-{n}", "article_id": ids[row], "at": at}
            for n in range(reader, min(reader + 1000, readers))
            for row in rng.choice(len(shares), CLICKS_EACH, False, shares / shares.sum())
            for at in [now - HOUR * rng.random()]
        ]
        _post(client, "/events", events=events)
    appeal = dict(zip(ids, TOP_CLICK_RATE * shares, strict=False))
    for user_id in (f"reader-{n}" for n in range(served)):
        page = _post(client, "/recommend", rail="home", user_id=user_id)
        seen = {"user_id": user_id, "request_id": page["request_id"]}
        events = [
            seen | {"type": kind, "article_id": item["id"], "position": position}
            for position, item in enumerate(page["items"], 1)
            for kind in ("impression", "click")[: 1 + (rng.random() < appeal.get(item["id"], 0))]
        ]
        _post(client, "/events", events=events)
    return ids[0], unread


def _view(client: httpx.Client, token: str | None, target: str) -> None:
    _post(client, "/public/events", token=token, events=[{"type": "click", "article_id": target}])


def _click(client: httpx.Client, token: str | None, target: str) -> None:
    """The rail is fetched first, since it would not hold an article that the reader has viewed."""
    page = _serving(client, token, target)
    _view(client, token, target)
    if page:
        _choose(client, token, page, _ids(page), target)


def _pass_over(client: httpx.Client, token: str | None, target: str) -> None:
    """For another article, on as many pages as count for an address."""
    for _ in range(FEW):
        if page := _serving(client, token, target):
            other = next(id_ for id_ in _ids(page)[::-1] if id_ != target)
            _choose(client, token, page, [target, other], other)


def _choose(
    client: httpx.Client, token: str | None, page: Findings, seen: list[str], clicked: str
) -> None:
    events = [
        {"type": kind, "article_id": id_, "request_id": page["request_id"]}
        for kind, id_ in [*(("impression", id_) for id_ in seen), ("click", clicked)]
    ]
    _post(client, "/public/events", token=token, events=events)


def _serving(client: httpx.Client, token: str | None, target: str) -> Findings | None:
    """A page that holds the target. `exclude` clears away what stands before it."""
    exclude: list[str] = []
    for _ in range(MOST_PAGES):
        page = _post(client, "/public/recommend", rail="home", token=token, exclude=exclude)
        if target in _ids(page):
            return page
        exclude += _ids(page)
    return None


def _ids(page: Findings) -> list[str]:
    return [item["id"] for item in page["items"]]


def _rail(client: httpx.Client, reader: int) -> list[str]:
    return _ids(_post(client, "/recommend", rail="home", user_id=f"reader-{reader}"))


def _post(client: httpx.Client, path: str, **body: Any) -> Any:
    return client.post(path, json=body).raise_for_status().json()
