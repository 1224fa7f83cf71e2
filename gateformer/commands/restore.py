"""Load a backup into a SQLite or Redis store, whichever kind it was made from."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from gateformer.errors import InputError
from service.flags import add_flags, from_flags
from service.settings import StoreSettings
from service.stores import connect
from service.stores.backups import check_backup, read_backup
from service.stores.base import FORMAT, BeingFilled, Store
from service.stores.folder import StateFolder
from service.stores.sqlite.whole import create, is_damaged


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE", help="what backup wrote")
    parser.add_argument("--replace", action="store_true", help="discard what the store holds")
    add_flags(parser, StoreSettings)
    args = parser.parse_args(argv)
    settings = from_flags(args, StoreSettings)
    contents = check_backup(args.file)
    folder = StateFolder(settings.state)
    if settings.redis or (folder.database.exists() and not is_damaged(folder.database)):
        with closing(connect(folder, settings.redis, settings.namespace)) as store:
            if not args.replace and _is_in_use(store):
                raise InputError("the store is not empty; give --replace to discard what it holds")
            store.check_room(read_backup(args.file))
            store.fill(read_backup(args.file), replace=True)
    else:
        if folder.database.exists() and folder.database.stat().st_size and not args.replace:
            raise InputError(f"{folder.database} is damaged; give --replace to set it aside")
        folder.make_private()
        if aside := create(
            folder.database, read_backup(args.file), replace=folder.database.exists()
        ):
            print(f"The damaged store is now {aside}. It names readers, so remove it in time.")
    print(f"Restored {contents}")


def _is_in_use(store: Store) -> bool:
    try:
        return store.format() < FORMAT or store.head().number > 0
    except BeingFilled:
        return False
