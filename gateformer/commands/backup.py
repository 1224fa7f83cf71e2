"""Copy all that a store holds into one file, while the service runs or not."""

import argparse
from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from service.flags import add_flags, from_flags
from service.settings import StoreSettings
from service.stores import open_existing_store
from service.stores.backups import write_backup

DATED, KEPT = "????-??-??T??????Z.backup", 7


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE")
    add_flags(parser, StoreSettings)
    args = parser.parse_args(argv)
    print(f"Wrote {back_up(from_flags(args, StoreSettings), args.out)} to {args.out}")


def back_up(settings: StoreSettings, out: Path, earlier: Path | None = None) -> str:
    where = settings.state, settings.redis, settings.namespace
    with closing(open_existing_store(*where, older=True)) as store:
        return write_backup(store, out, earlier=earlier)


def back_up_dated(settings: StoreSettings, folder: Path) -> str:
    """Older ones go only once a new one is whole, and the store has lost nothing since."""
    earlier = sorted(folder.glob(DATED))
    folder.mkdir(0o700, exist_ok=True)
    out = folder / f"{datetime.now(UTC):%Y-%m-%dT%H%M%SZ}.backup"
    held = back_up(settings, out, earlier[-1] if earlier else None)
    for path in earlier[: 1 - KEPT]:
        path.unlink()
    return f"wrote {held} to {out}"
