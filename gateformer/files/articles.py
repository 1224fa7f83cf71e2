"""A publisher's files of articles."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson
from pydantic import ValidationError

from gateformer.errors import InputError, describe, warn
from gateformer.files.columns import key_of
from gateformer.files.markup import without_markup
from gateformer.files.paths import Paths
from gateformer.files.tables import ODD, FileOptions, table_of
from gateformer.files.times import parse_times
from gateformer.wire.article import MAX_ABSTRACT, MAX_TAGS, Article, moment
from model_store.config import label_key

ARTICLE_COLUMNS = [*Article.model_fields, "status"]
UNPUBLISHED = "(auto-)?draft|pending|private|future|scheduled|inherit|trash|deleted|unpublished"
# As Python, NumPy, R, Spark and PostgreSQL write a list.
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|c\((.*)\)|\((['\"].*)\)", re.S)
ITEM = re.compile(rf"{QUOTED}|[^,\s][^,]*", re.S)
LABEL_KEYS = ("name", "title", "label", "term", "slug")


def read_articles(paths: Paths, options: FileOptions) -> list[Article]:
    """Of the rows that share an id, the last is kept."""
    names = list(Article.model_fields)
    with table_of(paths, ARTICLE_COLUMNS[:2], ARTICLE_COLUMNS[2:], options) as table:
        withheld = f"regexp_full_match(lower(status), '{UNPUBLISHED}')"
        table.skip("unpublished articles", withheld, "'its status is ' || status")
        for name in names[:2]:
            table.skip(ODD, f"{name} IS NULL", f"'{name} is empty'")
        for name in ("published_at", "updated_at", "expires_at"):
            parse_times(table, name)
        # Zero, for "never", may have been written in any zone's local time.
        rows = table.run(
            f"""SELECT kept.row, {", ".join(names)} FROM (
                SELECT kept.* REPLACE (
                    if(abs(published.seconds) < 86400, NULL, published.seconds) AS published_at,
                    if(updated.seconds < 86400, NULL, updated.seconds) AS updated_at,
                    if(expires.seconds < 86400, NULL, expires.seconds) AS expires_at)
                FROM kept LEFT JOIN published_at_times published ON published_at = published.text
                    LEFT JOIN updated_at_times updated ON updated_at = updated.text
                    LEFT JOIN expires_at_times expires ON expires_at = expires.text) kept
            ORDER BY 1"""
        )
        articles: dict[str, Article] = {}
        row_of: dict[str, int] = {}
        odd, replaced = {}, {}
        for row, *cells in rows:
            try:
                article = _article(dict(zip(names, cells, strict=True)))
            except ValidationError as error:
                odd[row] = describe(error)
                continue
            if article.id in articles:
                replaced[row_of[article.id]] = f"a later row has the id {article.id!r} too"
            articles[article.id], row_of[article.id] = article, row
        table.skip_rows(ODD, odd)
        table.skip_rows("repeated articles", replaced)
        table.tally()
    if not articles:
        raise InputError(f"{table.name} holds no articles")
    _warn_of_twin_categories(table.name, articles.values())
    return list(articles.values())


def _warn_of_twin_categories(name: str, articles: Iterable[Article]) -> None:
    """A stray full stop may be a slip, but `C` and `C++` are not, so they are not merged."""
    first: dict[str, str] = {}
    for label in dict.fromkeys(label_key(article.category) for article in articles):
        if (key := key_of(label)) and first.setdefault(key, label) != label:
            warn(f"{name}: the categories {first[key]!r} and {label!r} are alike, but count as two")


def _article(cells: dict[str, Any]) -> Article:
    return Article.model_validate(
        {name: FIELDS.get(name, str)(cell) for name, cell in cells.items() if cell is not None}
    )


def _category(cell: str) -> Any:
    """Of several, the first."""
    labels = _listed(cell)
    return without_markup(cell) if labels is None else next(iter(labels), "")


def _tags(cell: str) -> list[Any]:
    labels = _listed(cell)
    if labels is None:
        labels = [tag for part in re.split("[,;|]", without_markup(cell)) if (tag := part.strip())]
    return labels[:MAX_TAGS]


def _listed(cell: str) -> list[Any] | None:
    """None unless the cell is written as a list or an object."""
    if not (found := BRACKETED.fullmatch(cell)):
        return None
    items = _json(cell)
    if isinstance(items, str):
        inside = found[found.lastindex or 0]
        if re.search(r"""["']\s*:""", inside):  # Python's objects, which `Article` will refuse
            return [{}]
        if re.search(r"[][{}]", re.sub(QUOTED, "", inside)):
            return None
        items = list(map(_unquoted, ITEM.findall(inside)))
    labels = map(_label, items if isinstance(items, list) else [items])
    return [label for label in labels if label not in ("", None)]


def _unquoted(item: str) -> str:
    return re.sub(r"\\(['\"\\])", r"\1", item[1:-1]) if re.fullmatch(QUOTED, item) else item


def _label(item: Any) -> Any:
    if isinstance(item, dict):
        item = next((item[key] for key in LABEL_KEYS if key in item), item)
    return without_markup(str(item).strip()) if isinstance(item, str | int) else item


def _json(cell: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(cell)
    return cell


FIELDS: dict[str, Any] = {
    "title": without_markup,
    "abstract": lambda cell: without_markup(cell)[:MAX_ABSTRACT],
    "category": _category,
    "tags": _tags,
    "authors": _tags,
    "published_at": moment,
    "updated_at": moment,
    "expires_at": moment,
    "metadata": _json,
}
"""How a cell becomes a field, where it is not taken as it is."""
