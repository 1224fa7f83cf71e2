"""How a loop is compiled. Numba does so on its first call, and keeps the result on disk.

Left alone, it would look only at the loop's own file, though constants and callees from other files
are compiled in. So a result is kept under a hash of that file and of all of ours that it imports.
"""
# mypy: allow-untyped-calls

import ast
import logging
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash
from numba.core.caching import CompileResultCacheImpl, FunctionCache

Loop = TypeVar("Loop", bound=Callable[..., Any])
ROOT, PACKAGES = Path(__file__).parents[1], ("gateformer", "model_store", "service")
log = logging.getLogger("gateformer")


def compiled(loop: Loop) -> Loop:
    """It keeps the interpreter's lock, since handing that over costs more than most loops do."""
    dispatcher = numba.njit(loop, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
    try:
        dispatcher._cache = _Cache(loop)
    except RuntimeError:
        _warn_once("no folder for them can be written")
    return cast(Loop, dispatcher)


class _Names(CompileResultCacheImpl):
    def __init__(self, loop: Callable[..., Any]) -> None:
        self.source = Path(getfile(loop))
        self.stamp = _stamp(self.source)
        super().__init__(loop)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}.{self.stamp}"


class _Cache(FunctionCache):
    _impl_class = _Names

    def load_overload(self, *arguments: Any) -> Any:
        with _faults_cost_only_time():
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with _faults_cost_only_time():
            for path in Path(self.cache_path).glob(f"{self._impl.source.stem}.*.nb[ic]*"):
                if self._impl.stamp not in path.name:
                    path.unlink(missing_ok=True)
            super().save_overload(*arguments)


@contextmanager
def _faults_cost_only_time() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        _warn_once(f"their folder cannot be used ({type(error).__name__})")


@cache
def _warn_once(reason: str) -> None:
    log.warning("loops are compiled at every start, as %s; set NUMBA_CACHE_DIR", reason)


@cache
def _stamp(source: Path) -> str:
    sources = [source]
    for path in sources:  # it grows
        sources += sorted(_imported_by(path) - {*sources})
    version = numba.__version__.encode()  # two that shared a file's name could read each other's
    return xxhash.xxh3_64_hexdigest(b"\0".join([version, *map(Path.read_bytes, sources)]))


@cache
def _imported_by(source: Path) -> set[Path]:
    names = []
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
    ours = [ROOT.joinpath(*name.split(".")) for name in names if name.startswith(PACKAGES)]
    files = (file for path in ours for file in (path.with_suffix(".py"), path / "__init__.py"))
    return {file for file in files if file.is_file()}
