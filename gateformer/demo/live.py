"""Keep a running service fed with the simulated site, through its public API."""

import sys
import time
from collections.abc import Callable
from itertools import islice

from gateformer.client import Client, ServiceError
from gateformer.demo.simulation import HOUR, Simulation

BACKLOG = 72 * HOUR
"""The traffic that a start makes up for, as does waking from a long sleep."""
BATCH, PAUSE = 2000, 20


class LiveSite:
    def __init__(self, client: Client, clock: Callable[[], float] = time.time) -> None:
        self._client, self._clock, self._simulation = client, clock, Simulation()
        self._reported = self._published = 0.0
        self._failing = False

    def catch_up(self) -> None:
        """Send what has happened since the last call. An event that is sent again counts once."""
        now = self._clock()
        try:
            clicks = self._simulation.clicks(max(self._reported, now - BACKLOG), now)
            while batch := list(islice(clicks, BATCH)):
                self._client.report(batch)
            self._reported = now  # an events key gets this far
            if articles := self._simulation.articles(self._published, now):
                self._client.put_articles(articles, keep_deleted=True)
            self._published, self._failing = now, False
        except ServiceError as error:
            if not self._failing:
                print(f"warning: the demo's simulation is held up: {error}", file=sys.stderr)
            self._failing = True

    def keep_up(self) -> None:
        while True:
            time.sleep(PAUSE)
            self.catch_up()
