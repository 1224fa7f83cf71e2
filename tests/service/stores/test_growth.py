import sqlite3

import numpy as np
import redis

from model_store.events.kinds import Event
from service.settings import DAY
from service.stores import open_store
from service.stores.base import Retention, Upload
from service.stores.events import Events
from tests.service.stores.conftest import prune


def stored_bytes(settings):
    if settings["redis"]:
        with redis.Redis.from_url(settings["redis"]) as client:
            sizes = client.pipeline()
            for key in client.scan_iter():
                sizes.memory_usage(key, samples=0)
            return sum(sizes.execute())
    db = sqlite3.connect(settings["state"] / "store.sqlite")
    return db.execute(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    ).fetchone()[0]


def test_storage_levels_off_over_a_month_at_a_steady_rate(either_store):
    """Each step brings new articles and new readers, so nothing is bounded but by retention."""
    store, rng = open_store(either_store["state"], either_store["redis"]), np.random.default_rng(0)
    retention, sizes = (
        Retention(events=5 * DAY, readers=7 * DAY, articles=7 * DAY, changes=3600),
        [],
    )
    for hour in range(0, 30 * 24, 6):
        now = 1_800_000_000 + 3600 * hour
        names = [f"{hour:03}-{number}" for number in range(12)]
        store.write_articles(
            [Upload(name, b"x" * 200, name, b"v" * 1686) for name in names], "mft", now
        )
        events = [
            Event(
                kind,
                f"r{name}",
                rng.choice(names).item(),
                now - 3000 * rng.random(),
                1,
                rng.bytes(8).hex(),
                rng.choice([None, "r"]),
            )
            for name in names
            for kind in ["impression"] * 7 + ["click"] * 3
        ]
        Events(store).add(events, now)
        prune(store, retention, now)
        if hour % 24 == 18:
            sizes.append(stored_bytes(either_store))
    store.close()
    print(f"bytes on days 1, 5, 10, 20 and 30: {[sizes[day - 1] for day in (1, 5, 10, 20, 30)]}")
    assert sizes[9] > 3 * sizes[0]
    assert max(sizes[10:]) < 1.05 * sizes[9]
