"""The files that a flag names, and their text."""

import bz2
import glob
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from gateformer.errors import InputError

Paths = Path | Sequence[Path]
UNPACKERS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
MARKERS = ("_", ".", "~$")
"""How the names start of what Spark, macOS and Excel leave beside the data."""


def files_of(paths: Paths) -> list[Path]:
    """A path is a file, a folder of files or a pattern. The last two are read in order of name."""
    files: list[Path] = []
    for path in [paths] if isinstance(paths, Path) else paths:
        places = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))
        found = [file for place in sorted(places) for file in _within(place)]
        if not found:
            raise InputError(f"{path} is not a file, nor a folder or pattern that has any")
        files += found
    return list(dict.fromkeys(files))


def _within(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if not child.name.startswith(MARKERS):
                yield from _within(child)


def lines_of(path: Path, encoding: str | None) -> Iterator[str]:
    """Unpacked and decoded, with each kind of line end as LF."""
    with path.open("rb") as file:  # BigQuery's packed shards may have no ending
        ending = ".gz" if file.read(2) == b"\x1f\x8b" else path.suffix.lower()
    opener, codec = UNPACKERS.get(ending, io).open, encoding or "utf-8-sig"
    try:
        with opener(path, "rt", encoding=codec) as text:
            yield from text
    except UnicodeError:
        with opener(path, "rt", encoding=codec, errors="replace") as text:
            line = next((n for n, line in enumerate(text, 1) if "\ufffd" in line), 1)
        raise not_encoded(path, encoding, line) from None
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):  # the system's fault, not the file's
            raise
        raise InputError(f"{path} cannot be unpacked: {error}") from None


def not_encoded(path: Path, encoding: str | None, line: int = 1) -> InputError:
    return InputError(
        f"{path}, line {line}: not {encoding or 'UTF-8'}; name the encoding, as in --encoding"
        " cp1252 for Excel's CSV in Western Europe and America, or --encoding utf-16"
    )
