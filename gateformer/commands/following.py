"""A source as a job: it is read again and again, and its silence is noticed."""

import math
import time
from itertools import pairwise

from gateformer.client import Client
from gateformer.commands.source import Outcome, Source
from model_store.feed.counts import DAY, HOUR
from service.stores.jobs import JobRecord

KEPT_HOURS = 100
"""Of those that had a story. They reach back over a weekend, on all but a site that never rests."""
SHORTEST_SILENCE, LONGEST_SILENCE = DAY, 35 * DAY


def follow(source: Source, client: Client, record: JobRecord) -> str:
    if source.last_run not in (0, record.runs - 1):
        source.forget()  # another instance has read it, so what we sent is outdated
    source.last_run = record.runs
    try:
        outcome = source.load(client)
    finally:
        # A 410 holds for ever, but only in this process, so that a restart asks again.
        record.not_before = source.not_before if source.not_before < math.inf else 0
    note_stories(record, outcome, source.is_remote, time.time())
    return str(outcome)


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
