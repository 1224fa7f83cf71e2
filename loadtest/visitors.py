"""A site's visitors, who view its articles in browsers that run the widget."""

import ipaddress
import random
import secrets
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import aiohttp
import jwt

from loadtest.processes import Server
from loadtest.traffic import Answer, Visit, send

PUBLIC = {"GATEFORMER_TOKEN_SECRET": (SECRET := secrets.token_hex())}
"""The variables of a service that takes these visitors."""
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0"
ADDRESSES = ipaddress.ip_network("198.18.0.0/15")
"""Reserved for benchmarks. Each view names one as a proxy would, so its events are bounded."""
OPENED, CLICK_RATE = 600, 1 / 8
KINDS = {
    "everyone": (1 / 3, False),
    "passer_by": (0, False),
    "passer_by_behind_a_cdn": (0, True),
    "reader": (1, False),
}
"""Of page views: the share that has a token, and whether a CDN gives the others their rail."""


def token_of(user_id: str) -> str:
    return jwt.encode({"sub": user_id, "exp": time.time() + 86_400}, SECRET, "HS256")


def report_histories(server: Server, histories: Sequence[Sequence[str]]) -> int:
    """As the clicks of `reader-0` and so on, a day ago."""
    began = time.time() - 86_400
    return server.report(
        {"type": "click", "user_id": f"reader-{reader}", "article_id": id_, "at": began + n}
        for reader, history in enumerate(histories)
        for n, id_ in enumerate(history)
    )


class Visitors:
    def __init__(self, server: Server, articles: Sequence[str], readers: int) -> None:
        """Gives the service a public rail of six. The first articles are opened, by Zipf's law."""
        server.call("PUT", "/rails/after", query={"k": 6}, public=True)
        self._opened, self._rng = articles[:OPENED], random.Random(0)
        self._tokens = [token_of(f"reader-{reader}") for reader in range(readers)]
        get = partial(server.client.get, "/public/rails/after")
        self._cdn = {
            id_: get(params={"current": id_}).raise_for_status().json() for id_ in self._opened
        }

    def page_views(self, server: Server, kind: str = "everyone") -> Iterator[Visit]:
        (known, has_cdn), rng = KINDS[kind], self._rng
        shares = [*accumulate(1 / rank for rank in range(1, len(self._opened) + 1))]
        while True:
            (current,) = rng.choices(self._opened, cum_weights=shares)
            who = {"token": rng.choice(self._tokens)} if rng.random() < known else {}
            yield partial(self._view, f"{server.url}/public", current, who, has_cdn and not who)

    async def _view(
        self, url: str, current: str, who: Any, cached: bool, session: aiohttp.ClientSession
    ) -> Answer:
        """The rail under the article, and then one call with the view and what came of the rail."""
        rng, view = self._rng, secrets.token_hex(8)
        address = str(ADDRESSES[rng.randrange(ADDRESSES.num_addresses)])
        headers = {"Content-Type": "text/plain", "User-Agent": BROWSER, "X-Forwarded-For": address}
        post = partial(send, session=session, headers=headers)
        if cached:
            page, who = self._cdn[current], {"view": view}
        else:
            answer = await post(f"{url}/recommend", who | {"rail": "after", "current": current})
            if not answer.is_full:
                return answer
            page = answer.body
        shown = [{"article_id": i["id"], "request_id": page["request_id"]} for i in page["items"]]
        events = [{"type": "click", "article_id": current}]
        events += [item | {"type": "impression"} for item in shown]
        if rng.random() < CLICK_RATE:
            events.append(rng.choice(shown) | {"type": "click"})
        named = [event | {"event_id": f"{view} {n}"} for n, event in enumerate(events)]
        answer = await post(f"{url}/events", who | {"events": named})
        refused = answer.is_full and answer.body["refused"]
        return answer._replace(degraded=["refused_events"]) if refused else answer
