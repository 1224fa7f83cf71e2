"""What events add to the SQLite store. Each step runs inside its caller's transaction."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable

from model_store.feed import events as rules
from service.stores.base import BUCKET, HISTORY_LIMIT, Click, Count, Event, Pair

EARLIER = {
    type_: "SELECT "
    + ", ".join(
        f"""(SELECT count(*) FROM (SELECT 1 FROM events WHERE user_id = ?1 AND article_id = ?2
        AND type = '{type_}' AND (request_id IS NOT NULL) = {own:d} AND number < ?3
        LIMIT {rules.MOST_PER_READER[rules.kind_of(type_ == "click", own)]}))"""
        for own in (False, True)
    )
    for type_ in ("impression", "click")
}
"""The site's and our own. Stops at the most that count, so that many events cost no more."""
PLACE_OF_KIND, PLACE_OF_ATTENTION = (0, 1, 2, 4), 3
"""Among the numbers of a `Count`."""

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
    seen: dict[tuple[str, str, str], dict[int, int]] = {}
    sums: dict[tuple[int, str], list[int]] = defaultdict(lambda: [0] * 5)
    moves: dict[tuple[int, str, str], int] = defaultdict(int)
    for event, before in steps:
        clicked = event.type == "click"
        if (earlier := seen.get(key := event[:3])) is None:
            site, own = db.execute(EARLIER[event.type], (*key[1:], first)).fetchone()
            earlier = {rules.kind_of(clicked, False): site, rules.kind_of(clicked, True): own}
            seen[key] = earlier
        kind = rules.kind_of(clicked, event.request_id is not None)
        if rules.is_counted(kind, earlier):
            bucket = bucket_of(event)
            total = sums[bucket, event.article_id]
            total[PLACE_OF_KIND[kind]] += 1
            if kind == rules.OWN_IMPRESSION:
                total[PLACE_OF_ATTENTION] += rules.attention(event.position)
            elif kind == rules.SITE_CLICK and before and _was_read_next(event, before):
                moves[bucket, before.article_id, event.article_id] += 1
        earlier[kind] += 1
    counts = [Count(*key, *total) for key, total in sums.items()]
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
