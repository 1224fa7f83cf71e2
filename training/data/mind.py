"""A split of MIND: `news.tsv` and `behaviors.tsv`, tab-separated with no quoting or header."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from model_store.article import Article
from model_store.errors import InputError, describe
from training.data.dataset import Dataset, Ragged

TIME_FORMAT = "%m/%d/%Y %I:%M:%S %p"
NEWS_COLUMNS = ("id", "category", "subcategory", "title", "abstract", "url", "entities", "entities")
BEHAVIOR_COLUMNS = ("impression id", "user id", "time", "history", "impressions")


def read_split(folder: Path) -> Dataset:
    for name in ("news.tsv", "behaviors.tsv"):
        if not (folder / name).is_file():
            raise InputError(
                f"{folder / name} not found; a MIND split is a folder that holds news.tsv and"
                " behaviors.tsv"
            )
    articles = read_news(folder / "news.tsv")
    row_of = {article.id: row for row, article in enumerate(articles)}
    times, histories, slates, labels = [], [], [], []
    for where, (_, _, time, history, slate) in _rows(folder / "behaviors.tsv", BEHAVIOR_COLUMNS, 5):
        entries = slate.split()
        for entry in entries:
            if not entry.endswith(("-0", "-1")):
                raise InputError(f"{where}: {entry!r} has no label; expected ID-0 or ID-1")
        try:
            times.append(datetime.strptime(time, TIME_FORMAT).replace(tzinfo=UTC).timestamp())
            histories.append([row_of[article] for article in history.split()])
            slates.append([row_of[entry[:-2]] for entry in entries])
        except ValueError:
            raise InputError(
                f"{where}: the time {time!r} is not like 11/15/2019 8:55:22 AM"
            ) from None
        except KeyError as error:
            raise InputError(f"{where}: article {error} is not in news.tsv") from None
        labels.append([entry[-1] == "1" for entry in entries])
    if not times:
        raise InputError(f"{folder / 'behaviors.tsv'} holds no impressions")
    return Dataset(
        articles, np.array(times), Ragged.of(histories), Ragged.of(slates), Ragged.of(labels, bool)
    )


def read_news(path: Path) -> list[Article]:
    articles: dict[str, Article] = {}
    for where, (id_, category, _, title, abstract, url, *_) in _rows(path, NEWS_COLUMNS, 4):
        try:
            article = Article(
                id=id_, title=title, abstract=abstract, category=category, url=url or None
            )
        except ValidationError as error:
            raise InputError(f"{where}: {describe(error)}") from None
        if articles.setdefault(id_, article) != article:
            raise InputError(f"{where}: the id {id_!r} was given to another article above")
    if not articles:
        raise InputError(f"{path} holds no articles")
    return list(articles.values())


def _rows(path: Path, columns: tuple[str, ...], required: int) -> Iterator[tuple[str, list[str]]]:
    """Each line that has content, as its place and its cells. Empty last cells may be cut."""
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            where = f"{path}, line {number}"
            try:
                text = line.decode("utf-8-sig").rstrip()
            except UnicodeDecodeError:
                raise InputError(f"{where}: not UTF-8; save the file as UTF-8") from None
            if not text:
                continue
            cells = [cell.strip() for cell in text.split("\t")]
            if not required <= len(cells) <= len(columns):
                raise InputError(
                    f"{where}: {len(cells)} tab-separated columns; expected {', '.join(columns)}"
                )
            yield where, cells + [""] * (len(columns) - len(cells))
