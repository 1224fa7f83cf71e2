"""Where articles, encodings, pins and events last: SQLite or Redis, behind one contract."""

from pathlib import Path

from service.stores.base import Store


def open_store(state: Path, redis_url: str | None) -> Store:
    if redis_url:
        from service.stores.redis import RedisStore

        return RedisStore(redis_url)
    from service.stores.sqlite import SqliteStore

    return SqliteStore(state)
