"""Where articles, pins, rails and events last: SQLite or Redis, behind one contract."""

import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from service.stores.backups import read_backup, write_backup
from service.stores.base import FORMAT, Store, StoreError, TableRows
from service.stores.folder import StateFolder
from service.stores.sqlite.store import SqliteStore
from service.stores.sqlite.whole import create


def open_store(state: Path, redis_url: str | None, namespace: str = "") -> Store:
    """For the service: a new store is made, and an older one is backed up and then upgraded."""
    folder = StateFolder(state)
    if not redis_url:
        folder.make_private()
        if not folder.database.exists() and not folder.witness(str(folder.database)).exists():
            create(folder.database)
    with ExitStack() as opened:
        store = connect(folder, redis_url, namespace)
        opened.callback(store.close)
        store.upgrade(partial(_backed_up, store, folder))
        opened.pop_all()
    return store


def open_existing_store(
    state: Path, redis_url: str | None, namespace: str = "", *, older: bool = False
) -> Store:
    """For a command that reads. It makes no store, and opens an `older` format as it is."""
    if not redis_url and not StateFolder(state).database.is_file():
        raise StoreError(f"{state} holds no store; give the service's --state or --redis")
    store = connect(StateFolder(state), redis_url, namespace)
    if not older and (found := store.format()) < FORMAT:
        store.close()
        raise StoreError(f"{store.name} has store format {found}; start the service to upgrade it")
    return store


def connect(folder: StateFolder, redis_url: str | None, namespace: str) -> Store:
    if redis_url:
        from service.stores.redis.store import RedisStore

        return RedisStore(redis_url, namespace)
    if not folder.database.exists() or not folder.database.stat().st_size:
        raise folder.lost(str(folder.database))  # SQLite would take it for a new store
    return SqliteStore(folder.database)


def _backed_up(store: Store, folder: StateFolder) -> Callable[[], Iterable[TableRows]]:
    path = folder.backup(store.name, found := store.format())
    logging.getLogger("gateformer").warning(
        "upgrading %s from store format %d, after a backup to %s", store.name, found, path
    )
    try:
        folder.make_private()
        write_backup(store, path, guard=False)
    except OSError as error:
        raise StoreError(f"{store.name} was not upgraded, as its backup failed: {error}") from None
    return partial(read_backup, path)
