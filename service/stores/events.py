"""Events over any store: each write is a look-up, the fold, and one commit of all that it gave."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from itertools import islice
from operator import itemgetter
from typing import NamedTuple, TypeVar

from model_store.events import fold, traffic
from model_store.events.kinds import Bucket, Event, Increment, summed
from model_store.events.outcomes import OUTCOMES
from model_store.events.reports import TESTS
from model_store.events.state import SHOWN_LIMIT, Lasting, ReaderState
from model_store.feed.counts import BUCKET, DAY, WINDOW
from service.stores import batches
from service.stores.base import Commit, Found, Position, State, Store, StoreError

MOST_AWAITED = 100_000
"""Articles that have events and have not arrived."""
MOST_TRIES = 10
Result = TypeVar("Result")


class Added(NamedTuple):
    stored: list[Event]
    results: list[str]
    """Of each event: `stored`, `duplicate`, or `refused` as its article could not be awaited."""


class Click(NamedTuple):
    article_id: str
    at: float


class StoredReader(NamedTuple):
    """Each is oldest first, and holds as many as `model_store.events.state` allows."""

    clicks: Sequence[Click] = ()
    shown: Sequence[Click] = ()
    """Our own impressions."""
    dismissed: Sequence[str] = ()


class Activity(NamedTuple):
    """The feed's counters, exactly as they stood at a position."""

    position: Position
    latest: float | None
    buckets: list[Bucket]


class Events:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._first_day = 0
        """The events of earlier days have expired."""

    def add(self, events: Sequence[Event], now: float) -> Added:
        """Store those whose `event_id` is absent or new, and whose article is held or awaited."""
        if not events:
            return Added([], [])
        owners = [*dict.fromkeys(batches.owner_of(event, now) for event in events)]
        articles = [*dict.fromkeys(event.article_id for event in events if event.article_id)]

        def attempt(tries: int) -> tuple[Commit, Added]:
            # Few ids are known, and a commit refuses those. So they are looked up only after one.
            ids = [e.event_id for e in events if e.event_id is not None] if tries else []
            found = self._store.look_up(owners, ids, articles)
            strays = [id_ for id_ in articles if id_ in found.unawaited]
            refused = set(strays[max(MOST_AWAITED - found.awaited_count, 0) :])
            added = _judged(events, refused, found.event_ids)
            commit = self._folded(added.stored, found, now)
            return commit._replace(awaited=found.unawaited - refused), added

        return self._committed(attempt, now)

    def add_mailed(
        self, events: Sequence[Event], now: float, only_if: Callable[[str, Lasting], bool]
    ) -> None:
        """A letter's impressions or clicks, which the feed need not hear of. `only_if` judges each
        reader by the state that the commit replaces, so an erasure cannot come between the two."""
        readers = [*{event.user_id for event in events}]
        ids = [event.event_id for event in events if event.event_id is not None]

        def attempt(_: int) -> tuple[Commit, None]:
            found = self._store.look_up(readers, ids, [*{event.article_id for event in events}])
            due = {id_ for id_ in readers if only_if(id_, self._opened(found.states[id_]).lasting)}
            new = _judged([e for e in events if e.user_id in due], set(), found.event_ids).stored
            idle = all(event.mailing for event in new)
            return self._folded(new, found, now)._replace(latest=None, idle=idle), None

        self._committed(attempt, now)

    def join(self, source: str, target: str, now: float) -> None:
        """One reader's history and dismissals go to another, and the rest is removed."""

        def attempt(_: int) -> tuple[Commit, None]:
            held = self._store.look_up([source, target]).states
            if not held[source].lasting:
                return Commit({}), None
            fold.join(state := self._opened(held[target]), self._opened(held[source]))
            emptied, joined = State(held[source].version), held[target].version
            return Commit({source: emptied, target: State(joined, *state.packed())}), None

        self._committed(attempt, now)
        self._store.delete_reader(source, scrub=False)  # the same person stays, as the target

    def reader(self, user_id: str, until: float = math.inf) -> StoredReader:
        state = self._opened(self._store.state(user_id))
        shown = state.recent.shown
        if len(shown) == SHOWN_LIMIT and shown[-1][1] > until:  # earlier ones have been trimmed
            past = [event for event in self.of(user_id) if event.at <= until]
            fold.fold(then := ReaderState(), past, 0)
            shown = then.recent.shown
        return StoredReader(
            [Click(id_, at) for id_, at in state.lasting.history if at <= until],
            [Click(id_, at) for id_, at, _ in shown if at <= until],
            [id_ for id_, at in fold.dismissals(state) if at <= until],
        )

    def last_clicks(self, user_id: str, since: float) -> list[Click]:
        """The newest, and all from that time on."""
        history = ReaderState(self._store.state(user_id).lasting).lasting.history
        first = bisect_left(history, since, key=itemgetter(1))
        return [*map(Click._make, history[min(first, len(history) - 1) :])]

    def of(self, user_id: str, start: int = 0) -> Iterator[Event]:
        """In order of arrival."""
        bodies = (body for _, body in self._store.batches(user_id))
        return islice((e for body in bodies for e in batches.unpacked(user_id, body)), start, None)

    def readers_who_clicked(self) -> Iterator[str]:
        rows = (row for _, rows in self._store.dump(["readers"]) for row in rows)
        return (user_id for user_id, _, lasting, _ in rows if ReaderState(lasting).lasting.history)

    def traffic(self, start: float, end: float) -> Iterator[Bucket]:
        """The feed's counters, of the buckets that start in this closed range."""
        for family in traffic.FAMILIES:
            yield from (bucket for _, bucket in self._store.read_counters(family, start, end))

    def activity(self, now: float) -> Activity:
        """Of the `WINDOW` before the latest event, bar those that a wrong clock dated ahead."""
        position, latest = self._store.latest()
        if latest is not None and latest > now + BUCKET:
            starts = [bucket.start for bucket in self.traffic(-math.inf, now)]
            latest = min(max(starts) + BUCKET, now) if starts else None
        if latest is None:
            return Activity(position, None, [])
        buckets = self._store.counters_at(position, traffic.FAMILIES, latest - WINDOW, latest)
        return Activity(position, latest, [*buckets])

    def figures(self, test: str, first: int, last: int) -> Iterator[Bucket]:
        """A test's counters, for the days of this closed range."""
        read = self._store.read_counters(TESTS + test, first * DAY, last * DAY)
        return (bucket for _, bucket in read)

    def drop_ended_tests(self, live: Callable[[], Collection[str]]) -> None:
        """`live` is asked last, so that a test which begins meanwhile is among its answers."""
        counted = [family for family in self._store.families() if family.startswith(TESTS)]
        for family in set(counted) - {TESTS + test for test in live()}:
            self._store.drop_counters(family)

    def expire(self, before: float) -> None:
        """Drop what is left of the events that arrived before then, bar the tests' counters."""
        self._first_day = int(max(before, 0) // DAY)
        for family in self._store.families():
            if not family.startswith(TESTS):
                self._store.drop_counters(family, before)

    def _folded(self, events: list[Event], found: Found, now: float) -> Commit:
        by_owner: dict[str, list[Event]] = defaultdict(list)
        for event in events:
            by_owner[batches.owner_of(event, now)].append(event)
        states, increments = {}, list[Increment]()
        for owner, theirs in by_owner.items():
            held, is_view = found.states[owner], owner.startswith(batches.VIEW)
            # Nothing of a view lasts, so both halves of its state are stored as the recent one.
            state = ReaderState(*held.recent.split(b"\n")) if is_view else self._opened(held)
            increments += fold.fold(state, theirs, now, found.unknown)
            if is_view:
                states[owner] = State(held.version, recent=b"\n".join(state.packed()))
            elif not owner.startswith(batches.NOBODY):
                states[owner] = State(held.version, *state.packed())
        packed = [batch for each in by_owner.items() for batch in batches.packed(*each)]
        latest = max((e.at for e in events if e.is_traffic or e.type == "dwell"), default=None)
        buckets = summed(increments)
        counters = [bucket for bucket in buckets if bucket.family != OUTCOMES]
        outcomes = [bucket for bucket in buckets if bucket.family == OUTCOMES]
        return Commit(states, packed, counters, latest=latest, outcomes=outcomes)

    def _opened(self, held: State) -> ReaderState:
        state = ReaderState(held.lasting, held.recent)
        state.recent.forget(self._first_day)
        return state

    def _committed(self, attempt: Callable[[int], tuple[Commit, Result]], now: float) -> Result:
        """A large call could lose to small ones for ever, so in the end it takes the turn."""
        for tries in range(MOST_TRIES):
            with self._store.turn() if tries >= self._store.tries_without_turn else nullcontext():
                commit, result = attempt(tries)
                if not (commit.states or commit.batches) or self._store.commit(commit, now):
                    return result
        raise StoreError("these readers keep changing; send the events again")


def _judged(events: Sequence[Event], refused: set[str], known: set[str]) -> Added:
    seen, added = set(known), Added([], [])
    for event in events:
        if event.article_id in refused:
            added.results.append("refused")
        elif event.event_id in seen:
            added.results.append("duplicate")
        else:
            added.results.append("stored")
            added.stored.append(event)
            if event.event_id is not None:
                seen.add(event.event_id)
    return added
