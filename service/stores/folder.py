"""The state folder: the SQLite store, and what the service must know of a store from outside it."""

import logging
from contextlib import suppress
from pathlib import Path

import xxhash

from service.stores.base import StoreError


class StateFolder:
    """All that the service puts there is called `store.*`. A store is known by its `name`."""

    def __init__(self, path: Path) -> None:
        self.path, self.database = path, path / "store.sqlite"

    def make_private(self) -> None:
        """A folder that holds other things too is left open, and only our files are closed."""
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        ours = [*self.path.glob("store.*")]
        for path in ours + [self.path] * (len(ours) == len([*self.path.iterdir()])):
            # One may have gone meanwhile, or be a volume that belongs to another user.
            with suppress(FileNotFoundError, PermissionError):
                path.chmod(path.stat().st_mode & 0o700)

    def witness(self, name: str) -> Path:
        """A file that exists once the store has held data."""
        return self._file(name, "used")

    def backup(self, name: str, format_: int) -> Path:
        """Of the store as it was before an upgrade."""
        return self._file(name, f"format-{format_}.backup")

    def note_use(self, name: str) -> None:
        if not self.witness(name).exists():
            self.make_private()
            self.witness(name).touch(0o600)

    def lost(self, name: str) -> StoreError:
        traces = (path for path in (self.witness(name), Path(name)) if path.exists())
        return StoreError(
            f"{name} was in use and is now empty, so its data is lost. Restore a backup or, to"
            f" start anew, remove {' and '.join(map(str, traces))}"
        )

    def expire_backups(self, before: float) -> None:
        """They hold readers who may since have been erased."""
        for path in self.path.glob("store.*format-*.backup"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < before:
                    path.unlink()
                    logging.getLogger("gateformer").info("removed the old backup %s", path)

    def _file(self, name: str, ending: str) -> Path:
        """Several Redis stores may be served from one folder."""
        which = f"redis-{xxhash.xxh32_hexdigest(name.encode())}." * (name != str(self.database))
        return self.path / f"store.{which}{ending}"
