"""Writers that remember what was acknowledged, so that the store can be held to it."""

import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from loadtest.traffic import NO_ANSWER

WRITERS, BATCH = 3, 3


class Ledger:
    def __init__(self) -> None:
        self.statuses: Counter[int] = Counter()
        self._numbers, self._counting = itertools.count(), threading.Lock()
        self._sent: dict[int, bool] = {}

    @property
    def acknowledged(self) -> int:
        return self.statuses[200]

    @contextmanager
    def writing(self, url: str, pause: float) -> Iterator[None]:
        """Every third call is an upload, and the others are clicks."""
        stop = threading.Event()

        def write() -> None:
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                while not stop.wait(pause):
                    number = next(self._numbers)
                    try:
                        status = _write(client, number).status_code
                    except httpx.TransportError:
                        status = NO_ANSWER
                    with self._counting:
                        self._sent[number] = status == 200
                        self.statuses[status] += 1

        with ThreadPoolExecutor(WRITERS) as threads:
            writers = [threads.submit(write) for _ in range(WRITERS)]
            try:
                yield
            finally:
                stop.set()
        for writer in writers:
            writer.result()

    def audit(self, client: httpx.Client) -> dict[str, int]:
        """`lost` were acknowledged and are not whole; `torn` are there in part."""
        found = {number: _stored(client, number) for number in self._sent}
        return {
            "acknowledged": self.acknowledged,
            "lost": sum(self._sent[number] and count < BATCH for number, count in found.items()),
            "torn": sum(0 < count < BATCH for count in found.values()),
        }


def _ids(number: int) -> list[str]:
    return [f"written-{number}-{part}" for part in range(BATCH)]


def _write(client: httpx.Client, number: int) -> httpx.Response:
    if number % 3 == 0:
        articles = [{"id": id_, "title": f"Ferry {id_}"} for id_ in _ids(number)]
        return client.put("/articles", json={"articles": articles})
    click = {"type": "click", "user_id": f"writer-{number}"}
    return client.post(
        "/events", json={"events": [click | {"article_id": i} for i in _ids(number)]}
    )


def _stored(client: httpx.Client, number: int) -> int:
    if number % 3 == 0:
        body = {"candidates": _ids(number)}
        return len(client.post("/recommend", json=body).raise_for_status().json()["items"])
    response = client.get(f"/users/writer-{number}")
    return 0 if response.status_code == 404 else len(response.raise_for_status().json()["history"])
