"""A split of MIND, as a folder or as the zip that is downloaded.

`news.tsv` and `behaviors.tsv` are tab-separated, with no quoting or header.
"""

import io
import re
import zipfile
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import orjson
from pydantic import ValidationError

from gateformer.errors import InputError, describe
from gateformer.wire.article import Article
from gateformer.wire.times import in_utc
from training.data.dataset import Dataset
from training.data.id_lists import IdLists

NEWS, BEHAVIORS = "news.tsv", "behaviors.tsv"
DAY_FORMAT, CLOCK_FORMAT = "%m/%d/%Y", "%I:%M:%S %p"
DAY = re.compile(r"\d+/\d+/\d+ ")
NEWS_COLUMNS = ("id", "category", "subcategory", "title", "abstract", "url", "entities", "entities")
BEHAVIOR_COLUMNS = ("impression id", "user id", "time", "history", "impressions")
CHUNK_LINES = 256
FEWEST_CELLS = 4
"""Empty last cells may be cut."""

Lines = Iterator[tuple[int, list[str]]]
"""Each line that has content, as its number and its cells."""


def read_split(split: Path, *, labelled: bool = True) -> Dataset:
    """Unless `labelled`, a slate may be plain ids, as in the test split, none clicked."""
    skipped: Counter[str] = Counter()
    articles = _articles(split / NEWS, skipped)
    row_of = {article.id: row for row, article in enumerate(articles)}
    endings = [("-0", 0), ("-1", 1)] if labelled else [("", 0), ("-0", 0), ("-1", 1)]
    entry_of = {
        id_ + ending: 2 * row + label for ending, label in endings for id_, row in row_of.items()
    }
    # A day and a time of day each repeat far more often than both together.
    days = cache(lambda day: in_utc(datetime.strptime(day, DAY_FORMAT)).timestamp())
    clocks = cache(lambda clock: (datetime.strptime(clock, CLOCK_FORMAT) - datetime.min).seconds)

    path, read, shown = split / BEHAVIORS, IdLists(row_of), IdLists(entry_of)
    rows, times, readers = _behaviors(path, skipped), array("d"), array("q")
    numbers: dict[str, int] = {}
    while chunk := list(islice(rows, CHUNK_LINES)):
        for line, (_, user_id, time, *_) in chunk:
            day, _, clock = time.partition(" ")
            try:
                times.append(days(day) + clocks(clock))
            except ValueError:
                cause = f"the time {time!r} is not like 11/15/2019 8:55:22 AM"
                raise InputError(f"{path}, line {line}: {cause}") from None
            readers.append(numbers.setdefault(user_id, len(numbers)))
        *_, histories, slates = zip(*(cells for _, cells in chunk), strict=True)
        if unknown := read.extend(histories) or shown.extend(slates):
            place, id_ = unknown
            cause = f"{id_!r} is not an article of {NEWS}"
            if id_ in row_of:
                cause = f"{id_!r} lacks its -0 or -1; a split with no labels is for predict"
            raise InputError(f"{path}, line {chunk[place][0]}: {cause}")
    if not times:
        raise InputError(f"{path} holds no impressions")

    entries = shown.ragged()
    labels = (entries.values.astype(np.uint8) & 1).view(bool)
    entries.values[:] >>= 1
    found = {"readers": len(numbers), "clicks": int(labels.sum()), "skipped": dict(skipped)}
    columns = read.ragged(), entries, replace(entries, values=labels)
    return Dataset(articles, np.asarray(times), *columns, found=found, readers=np.asarray(readers))


def impression_ids(split: Path) -> Iterator[str]:
    return (cells[0] for _, cells in _behaviors(split / BEHAVIORS, Counter()))


def entity_names(split: Path) -> dict[str, list[str]]:
    """By article id, the words that MIND marks as entities in the title and the abstract."""
    names = {}
    for line, (id_, *_, title, abstract) in _rows(split / NEWS, NEWS_COLUMNS, Counter()):
        try:
            entities = orjson.loads(title or "[]") + orjson.loads(abstract or "[]")
            names[id_] = [name for entity in entities for name in entity["SurfaceForms"]]
        except (ValueError, KeyError, TypeError):
            cause = "the entities are not a JSON list of objects with SurfaceForms"
            raise InputError(f"{split / NEWS}, line {line}: {cause}") from None
    return names


def read_news(path: Path) -> list[Article]:
    return _articles(path, Counter())


def _articles(path: Path, skipped: Counter[str]) -> list[Article]:
    articles: dict[str, Article] = {}
    for line, (id_, category, _, title, abstract, url, *_) in _rows(path, NEWS_COLUMNS, skipped):
        try:
            article = Article(
                id=id_, title=title, abstract=abstract, category=category, url=url or None
            )
        except ValidationError as error:
            raise InputError(f"{path}, line {line}: {describe(error)}") from None
        if id_ in articles:
            skipped["repeated articles"] += 1
        if articles.setdefault(id_, article) != article:
            raise InputError(
                f"{path}, line {line}: the id {id_!r} was given to another article above"
            )
    if not articles:
        raise InputError(f"{path} holds no articles")
    return list(articles.values())


def _behaviors(path: Path, skipped: Counter[str]) -> Lines:
    """The first release of MIND has no impression ids. There, impressions count from 1."""
    for count, (line, cells) in enumerate(_rows(path, BEHAVIOR_COLUMNS, skipped), 1):
        if not cells[4] and DAY.match(cells[1]):
            cells = [str(count), *cells[:4]]
        if not cells[4]:
            raise InputError(f"{path}, line {line}: the impressions, its last column, are missing")
        yield line, cells


def _lines(path: Path) -> Iterator[bytes]:
    """Of a file whose parent may be a zip, in any of that zip's folders."""
    split, needs = path.parent, f"a MIND split is a folder or zip with {NEWS} and {BEHAVIORS}"
    if not split.is_file():
        if not path.is_file():
            raise InputError(f"{path} not found; {needs}")
        with path.open("rb") as file:
            yield from file
        return
    try:
        with zipfile.ZipFile(split) as archive:
            members = [member for member in archive.namelist() if Path(member).name == path.name]
            if len(members) != 1:
                raise InputError(f"{split} holds {len(members)} files called {path.name}; {needs}")
            yield from io.BufferedReader(archive.open(members[0]), 2**20)  # type: ignore[type-var]
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{split} is neither a folder nor a whole zip: {error}") from None


def _rows(path: Path, columns: tuple[str, ...], skipped: Counter[str]) -> Lines:
    for number, line in enumerate(_lines(path), 1):
        try:
            text = line.decode().removeprefix("\ufeff").rstrip()
        except UnicodeDecodeError:
            raise InputError(f"{path}, line {number}: not UTF-8; save the file as UTF-8") from None
        if not text:
            skipped["empty rows"] += 1
            continue
        cells = list(map(str.strip, text.split("\t")))
        if not FEWEST_CELLS <= len(cells) <= len(columns):
            raise InputError(
                f"{path}, line {number}: {len(cells)} tab-separated columns; expected"
                f" {', '.join(columns)}"
            )
        yield number, cells + [""] * (len(columns) - len(cells))
