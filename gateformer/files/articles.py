"""A publisher's files of articles."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from gateformer.errors import InputError, describe, warn
from gateformer.files.bylines import authors_of
from gateformer.files.cleaners import parsed
from gateformer.files.columns import key_of
from gateformer.files.feeds.feed import Feed, is_feed
from gateformer.files.listing import Listing
from gateformer.files.markup import without_markup
from gateformer.files.paths import Paths, files_of
from gateformer.files.tables import ODD, FileOptions, Table, table_of
from gateformer.files.times import parse_times
from gateformer.files.unpublished import NO_STORY, SIGN_COLUMNS, UNPUBLISHED, skip_unpublished
from gateformer.wire.article import MAX_ABSTRACT, MAX_ID, MAX_TAGS, Article, moment
from gateformer.wire.times import DAY
from model_store.config import label_key

ARTICLE_COLUMNS = [*Article.model_fields, *SIGN_COLUMNS]
TIMES = ("published_at", "updated_at", "expires_at")
# As Python, NumPy, R, Spark and PostgreSQL write a list.
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|c\((.*)\)|\((['\"].*)\)", re.S)
ITEM = re.compile(rf"{QUOTED}|[^,\s][^,]*", re.S)
LABEL_KEYS = ("name", "title", "label", "term", "slug")


def read_articles(paths: Paths, options: FileOptions) -> list[Article]:
    """From tables, and from saved feeds and sitemaps. Of two with one id, a table's is kept."""
    files = files_of(paths)
    feeds = [file for file in files if is_feed(str(file))]
    articles = {article.id: article for file in feeds for article in Feed(str(file)).read()}
    name = str(files[0])
    if tables := [file for file in files if file not in feeds]:
        listing = read_table(tables, options)
        name = listing.name
        articles |= {id_: listing.dated(article) for id_, article in listing.articles.items()}
    if not articles:
        raise InputError(f"{name} holds no articles")
    return list(articles.values())


def read_table(paths: Paths, options: FileOptions) -> Listing:
    """Of the rows that share an id, the last counts, also where it takes the story back."""
    names = list(Article.model_fields)
    with table_of(paths, ARTICLE_COLUMNS[:2], ARTICLE_COLUMNS[2:], options) as table:
        skip_unpublished(table)
        for name in names[:2]:
            table.skip(ODD, f"{name} IS NULL", f"{name} is empty")
        fields = FIELDS | {name: _times(table, name) for name in TIMES if name in table.headers}
        listing, row_of = Listing(table.name), dict[str, int]()
        is_utc = re.search("gmt|utc", table.headers.get("published_at", ""), re.I)
        odd, replaced = {}, {}
        for row, *values in table.run(f"SELECT row, {', '.join(names)} FROM kept ORDER BY row"):
            cells = {name: cell for name, cell in zip(names, values, strict=True) if cell}
            try:
                article = Article(**{name: fields.get(name, str)(cells[name]) for name in cells})
            except ValidationError as error:
                odd[row] = describe(error)
                continue
            if article.id in row_of:
                replaced[row_of[article.id]] = f"a later row has the id {article.id!r} too"
            listing.articles[article.id], row_of[article.id] = article, row
            if article.published_at and not is_utc:
                listing.note_time(article, cells["published_at"])
        # A page may have a story's number, so only a status takes back what an earlier row gave.
        for row, id_, why in table.run(
            f"""SELECT if(skipped = '{UNPUBLISHED}', rowid, -1), id, cause FROM rows
            WHERE skipped IN ('{UNPUBLISHED}', '{NO_STORY}') AND len(id) <= {MAX_ID}"""
        ):
            if row >= row_of.get(id_, -1):
                listing.withdrawn[id_] = why
                if listing.articles.pop(id_, None):
                    replaced[row_of[id_]] = f"a later row has the id {id_!r} too"
        for reason, causes in {ODD: odd, "repeated articles": replaced}.items():
            cause = table.call({str(row): why for row, why in causes.items()}.get, "rowid::TEXT")
            table.skip(reason, f"{cause} NOTNULL", "{}", cause)
        table.tally()
    if not (listing.articles or listing.withdrawn):
        raise InputError(f"{table.name} holds no articles")
    _warn_of_twin_categories(table.name, listing.articles.values())
    return listing


def _warn_of_twin_categories(name: str, articles: Iterable[Article]) -> None:
    """A stray full stop may be a slip, but `C` and `C++` are not, so they are not merged."""
    first: dict[str, str] = {}
    for label in dict.fromkeys(label_key(article.category) for article in articles):
        if (key := key_of(label)) and first.setdefault(key, label) != label:
            warn(f"{name}: the categories {first[key]!r} and {label!r} are alike, but count as two")


def _times(table: Table, name: str) -> Callable[[str], datetime | None]:
    """Zero, for "never", may have been written in any zone. Only a story is older than that."""
    parse_times(table, name)
    since = "abs(seconds)" if name == "published_at" else "seconds"
    found = table.run(f"FROM {name}_times WHERE {since} >= {DAY} AND isfinite(seconds)")
    return {text: moment(seconds) for text, seconds in found}.get


def _category(cell: str) -> Any:
    """Of several, the first."""
    labels = _listed(cell)
    return without_markup(cell) if labels is None else next(iter(labels), "")


def _tags(cell: str) -> list[Any]:
    labels = _listed(cell)
    if labels is None:
        labels = [tag for part in re.split("[,;|]", without_markup(cell)) if (tag := part.strip())]
    return labels[:MAX_TAGS]


def _authors(cell: str) -> list[str]:
    listed = _listed(cell)
    bylines = [without_markup(cell)] if listed is None else listed
    return authors_of(byline for byline in bylines if isinstance(byline, str))


def _listed(cell: str) -> list[Any] | None:
    """None unless the cell is written as a list or an object."""
    if not (found := BRACKETED.fullmatch(cell)):
        return None
    items = parsed(cell)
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


FIELDS: dict[str, Any] = {
    "title": without_markup,
    "abstract": lambda cell: without_markup(cell)[:MAX_ABSTRACT],
    "category": _category,
    "tags": _tags,
    "authors": _authors,
    "metadata": parsed,
}
"""How a cell becomes a field, where it is not taken as it is."""
