"""Copy all that a store holds into one file, while the service runs or not."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from service.flags import add_flags, from_flags
from service.settings import StoreSettings
from service.stores import open_existing_store
from service.stores.backups import write_backup


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    add_flags(parser, StoreSettings)
    args = parser.parse_args(argv)
    settings = from_flags(args, StoreSettings)
    where = settings.state, settings.redis, settings.namespace
    with closing(open_existing_store(*where, older=True)) as store:
        print(f"Wrote {write_backup(store, args.out)} to {args.out}")
