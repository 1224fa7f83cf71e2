"""A source as a job: it is read again and again, and its silence is noticed."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise

from gateformer.client import Client
from gateformer.commands.source import Outcome, Source
from gateformer.errors import InputError
from gateformer.files.feeds.entries import digest, is_url, origin
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article
from model_store.feed.counts import DAY, HOUR
from service.stores.jobs import JobRecord

KEPT_HOURS = 100
"""Of those that had a story. They reach back over a weekend, on all but a site that never rests."""
SHORTEST_SILENCE, LONGEST_SILENCE = DAY, 35 * DAY
PASSWORD_OR_QUERY = re.compile(r"(?<=//)[^/?#]*@|\?.*")


class Followed:
    def __init__(self, address: str, options: FileOptions, user_agent: str) -> None:
        self._address, self._new = address, partial(Source, address, options, user_agent)
        self._source, self._last_run = self._new(), 0
        plain = PASSWORD_OR_QUERY.sub("", address) if is_url(address) else address
        self.name = address if plain == address else f"{plain}#{digest(address)[:6]}"
        """For the log, the metrics and the console, which must show no password and no token."""

    @property
    def site(self) -> str:
        return self._source.site or origin(self._address)

    def read(self) -> list[Article]:
        with self._named():
            return self._source.read()

    def load(self, client: Client, record: JobRecord) -> str:
        if self._last_run not in (0, record.runs - 1):
            self._source = self._new()  # another instance has read it, so what we sent is outdated
        self._last_run = record.runs
        try:
            with self._named():
                outcome = self._source.load(client)
        finally:
            record.not_before = min(self._source.not_before, time.time() + DAY)
        note_stories(record, outcome, is_url(self._address), time.time())
        return str(outcome)

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            raise InputError(str(error).replace(self._address, self.name)) from None


def note_stories(record: JobRecord, outcome: Outcome, is_remote: bool, now: float) -> None:
    """A source is quiet after twice its longest recent pause.

    A file may be an archive, so it has a pace only once it has been seen to gain stories thrice.
    """
    if is_remote and outcome.published:
        times = [published.timestamp() for published in outcome.published]
    else:
        times = [now] if (outcome.encoded if record.succeeded_at else is_remote) else []
    by_hour = {each // HOUR: each for each in sorted([*record.story_times, *times])}
    record.story_times = times = [*by_hour.values()][-KEPT_HOURS:]
    if len(times) >= (1 if is_remote else 3):
        pause = max((later - earlier for earlier, later in pairwise(times)), default=0)
        record.quiet_at = times[-1] + min(max(2 * pause, SHORTEST_SILENCE), LONGEST_SILENCE)
