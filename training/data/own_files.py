"""A publisher's own exports: a file of articles and, perhaps, a file of clicks."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import orjson
from pydantic import ValidationError

from gateformer.errors import InputError, describe
from gateformer.wire.article import Article, moment
from training.data.tables import Columns, Table
from training.data.times import parse_times

ARTICLE_TIMES = ("published_at", "expires_at")
MEMORY_LIMIT = "2GB"


@dataclass
class FileOptions:
    """How to read the files, and a tally of all that was passed over."""

    renamed: Mapping[str, str] = field(default_factory=dict)
    time_format: str | None = None
    skipped: Counter[str] = field(default_factory=Counter)
    ignored_columns: list[str] = field(default_factory=list)

    def passed_over(self) -> dict[str, Any]:
        return {"skipped": dict(+self.skipped), "ignored_columns": self.ignored_columns}

    @contextmanager
    def table(self, path: Path, required: list[str], optional: list[str]) -> Iterator[Table]:
        with scratch_database() as db:
            table = Table(db, path, Columns(required, optional, self.renamed))
            self.ignored_columns += table.ignored
            yield table


@contextmanager
def scratch_database() -> Iterator[duckdb.DuckDBPyConnection]:
    """It is on disk and spills there, so a file may be larger than memory."""
    with (
        tempfile.TemporaryDirectory(prefix="gateformer-") as folder,
        duckdb.connect(Path(folder) / "work.duckdb", config={"memory_limit": MEMORY_LIMIT}) as db,
    ):
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        yield db


def read_articles(path: Path, options: FileOptions) -> list[Article]:
    names = list(Article.model_fields)
    with options.table(path, names[:2], names[2:]) as table:
        table.load("articles", "FROM source")
        moments = {}
        for column in ARTICLE_TIMES:
            parse_times(table, "articles", column, options.time_format)
            times = table.run("SELECT text, seconds FROM times")
            moments[column] = {text: moment(seconds) for text, seconds in times}

        articles: dict[str, Article] = {}
        for row, (*cells, blank) in enumerate(table.run("FROM articles ORDER BY rowid")):
            if blank:
                options.skipped["empty rows"] += 1
                continue
            values = {name: cell for name, cell in zip(names, cells, strict=True) if cell}
            values |= {name: moments[name][values[name]] for name in moments if name in values}
            try:
                article = Article.model_validate(_structured(values))
            except ValidationError as error:
                table.refuse(row, describe(error))
            if article.id not in articles:
                articles[article.id] = article
            elif articles[article.id] == article:
                options.skipped["repeated articles"] += 1
            else:
                table.refuse(row, f"the id {article.id!r} was given to another article above")
    if not articles:
        raise InputError(f"{path} holds no articles")
    return list(articles.values())


def _structured(values: dict[str, Any]) -> dict[str, Any]:
    """Tags are a JSON list, or text split at commas, semicolons or bars. Metadata is JSON."""
    for name, opening in (("tags", "["), ("metadata", "{")):
        if values.get(name, "").startswith(opening):
            with suppress(orjson.JSONDecodeError):
                values[name] = orjson.loads(values[name])
    if isinstance(tags := values.get("tags"), str):
        values["tags"] = [tag for part in re.split("[,;|]", tags) if (tag := part.strip())]
    return values
