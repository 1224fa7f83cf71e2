"""What events add to the SQLite store. Each step runs inside its caller's transaction."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import product

from model_store.feed import events as rules
from service.stores.base import BUCKET, HISTORY_LIMIT, Click, Count, Event, Pair

KINDS = {
    rules.kind_of(type_ == "click", own): f"type = '{type_}' AND (request_id IS NOT NULL) = {own:d}"
    for type_, own in product(("impression", "click"), (False, True))
}
EARLIER = "SELECT " + ", ".join(
    f"""(SELECT count(*) FROM (SELECT 1 FROM events WHERE user_id = ?1 AND article_id = ?2
    AND {KINDS[kind]} AND number < ?3 LIMIT {most}))"""
    for kind, most in enumerate(rules.MOST_PER_READER)
)
"""Stops at the most that count, so that a reader with many events costs no more."""

Step = tuple[Event, Click | None]
"""An event and, if it is a click, the one before it in the reader's history."""


def bucket_of(event: Event) -> int:
    return int(event.at // BUCKET) * BUCKET


def extend_histories(db: sqlite3.Connection, events: list[Event], now: float) -> list[Step]:
    """`events` are in order of time."""
    clickers = [(user_id,) for user_id in {e.user_id for e in events if e.type == "click"}]
    db.executemany("INSERT OR IGNORE INTO readers VALUES (?, 0)", clickers)
    db.executemany(
        "UPDATE readers SET seen_at = ? WHERE user_id = ?",
        ((now, user_id) for user_id in {event.user_id for event in events}),
    )
    steps: list[Step] = []
    for event in events:
        if event.type == "click":
            added = db.execute("INSERT INTO clicks VALUES (NULL, ?, ?, ?)", event[1:4])
            steps.append((event, click_before(db, event, added.lastrowid)))
        else:
            steps.append((event, None))
    db.executemany(
        f"""DELETE FROM clicks WHERE number IN (SELECT number FROM clicks WHERE user_id = ?
        ORDER BY at DESC, number DESC LIMIT -1 OFFSET {HISTORY_LIMIT})""",
        clickers,
    )
    return steps


def click_before(db: sqlite3.Connection, click: Event, number: int | None) -> Click | None:
    """`number` is that of its row in `clicks`."""
    found = db.execute(
        """SELECT article_id, at FROM clicks WHERE user_id = ?1 AND at <= ?2
        AND (at < ?2 OR number < ?3) ORDER BY at DESC, number DESC LIMIT 1""",
        (click.user_id, click.at, number),
    ).fetchone()
    return Click(*found) if found else None


def count(
    db: sqlite3.Connection, steps: Iterable[Step], first: int, now: float
) -> tuple[list[Count], list[Pair]]:
    """Count the stored events whose numbers start at `first`, and return what they added."""
    earlier: dict[tuple[str, str], Counter[int]] = {}
    sums: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    moves: Counter[tuple[int, str, str]] = Counter()
    for event, before in steps:
        if (key := (event.user_id, event.article_id)) not in earlier:
            earlier[key] = Counter(dict(enumerate(db.execute(EARLIER, (*key, first)).fetchone())))
        kind = rules.kind_of(event.type == "click", event.request_id is not None)
        if rules.is_counted(kind, earlier[key]):
            bucket = bucket_of(event)
            total = sums[bucket, event.article_id]
            total[("impressions", "clicks", "own_impressions", "own_clicks")[kind]] += 1
            if kind == rules.OWN_IMPRESSION:
                total["own_attention"] += rules.attention(event.position)
            elif kind == rules.SITE_CLICK and before and _was_read_next(event, before):
                moves[bucket, before.article_id, event.article_id] += 1
        earlier[key][kind] += 1
    counts = [Count(*key, *(total[f] for f in Count._fields[2:])) for key, total in sums.items()]
    pairs = [Pair(*key, readers) for key, readers in moves.items()]
    _add(db, counts, pairs, now)
    return counts, pairs


def _was_read_next(click: Event, before: Click) -> bool:
    return before.article_id != click.article_id and click.at - before.at <= rules.VISIT


def _add(db: sqlite3.Connection, counts: list[Count], pairs: list[Pair], now: float) -> None:
    db.executemany(
        """INSERT INTO buckets VALUES (?1, ?2)
        ON CONFLICT (bucket) DO UPDATE SET seen_at = max(seen_at, ?2)""",
        ((bucket, now) for bucket in {count.bucket for count in counts}),
    )
    db.executemany(
        """INSERT INTO counts VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (bucket, article_id)
        DO UPDATE SET impressions = impressions + ?3, clicks = clicks + ?4,
        own_impressions = own_impressions + ?5, own_attention = own_attention + ?6,
        own_clicks = own_clicks + ?7""",
        counts,
    )
    db.executemany(
        """INSERT INTO pairs VALUES (?1, ?2, ?3, ?4) ON CONFLICT (bucket, before, article_id)
        DO UPDATE SET readers = readers + ?4""",
        pairs,
    )
