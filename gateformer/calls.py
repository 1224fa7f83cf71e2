"""Each route of the API as a request that is yet to be sent. Both clients' methods are these."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack
from urllib.parse import quote, urlencode

import orjson
from pydantic import BaseModel

from gateformer.options import (
    ArticleLike,
    FilterOptions,
    History,
    QueryOptions,
    RailOptions,
    ReportOptions,
    as_json,
)
from gateformer.wire import schemas
from gateformer.wire.article import Article, Edits
from gateformer.wire.feed import FeedAccount
from gateformer.wire.rails import Rail, RailList, Report
from gateformer.wire.schemas import Pins

Answer = TypeVar("Answer")
Schema = TypeVar("Schema", bound=BaseModel)


@dataclass(frozen=True)
class Call(Generic[Answer]):
    method: str
    path: str
    parse: Callable[[bytes], Answer]
    body: bytes | None = None
    repeatable: bool = True
    """Whether arriving twice has the effect, and the answer, of arriving once."""
    only_new: bool = False

    @property
    def headers(self) -> dict[str, str]:
        return {"If-None-Match": "*"} if self.only_new else {}


def recommend(
    history: History = (), **options: Unpack[QueryOptions]
) -> Call[schemas.Recommendations]:
    """Rank articles for a reader. `history` is ids or articles, oldest first."""
    body = as_json(history=history, **options)
    return Call("POST", "/recommend", _as(schemas.Recommendations), body)


def explain(history: History = (), **options: Unpack[QueryOptions]) -> Call[schemas.Explanation]:
    """As `recommend`, with the history's keywords and what each adds to each score."""
    return Call("POST", "/explain", _as(schemas.Explanation), as_json(history=history, **options))


def related(
    article_id: str | int, **options: Unpack[FilterOptions]
) -> Call[schemas.Recommendations]:
    """The articles whose text is nearest to this one's."""
    path = f"/related/{_segment(article_id)}?{_query(**options)}"
    return Call("GET", path, _as(schemas.Recommendations))


def articles(
    q: str = "", *, category: str = "", limit: int = 20, cursor: str | None = None
) -> Call[schemas.ArticleList]:
    """List the catalogue newest first, or search its titles and abstracts."""
    query = _query(q=q, category=category, limit=limit, cursor=cursor)
    return Call("GET", f"/articles?{query}", _as(schemas.ArticleList))


def categories() -> Call[schemas.CategoryList]:
    """The catalogue's categories, the largest first."""
    return Call("GET", "/categories", _as(schemas.CategoryList))


def article(article_id: str | int) -> Call[Article]:
    """One stored article."""
    return Call("GET", f"/articles/{_segment(article_id)}", _as(Article))


def put_articles(
    articles: Iterable[ArticleLike], *, only_new: bool = False, keep_deleted: bool = False
) -> Call[schemas.ArticlesStored]:
    """Add or replace whole articles, all or none. With `only_new`, a known id is a 412."""
    body = as_json(articles=articles, keep_deleted=keep_deleted)
    return Call("PUT", "/articles", _as(schemas.ArticlesStored), body, not only_new, only_new)


def patch_article(article_id: str | int, /, **fields: Any) -> Call[Article]:
    """Change these fields, and hold them against whatever a source sends later."""
    return Call("PATCH", f"/articles/{_segment(article_id)}", _as(Article), as_json(**fields))


def delete_article(article_id: str | int, *, hold: bool = False) -> Call[None]:
    """Remove an article. An unknown id is a 404, unless you `hold` it against all uploads."""
    path = f"/articles/{_segment(article_id)}{'?hold=true' * hold}"
    return Call("DELETE", path, _nothing, repeatable=hold)


def edits(article_id: str | int) -> Call[Edits]:
    """What editors hold of an article, beside its source's values."""
    return Call("GET", f"/edits/{_segment(article_id)}", _as(Edits))


def delete_edits(article_id: str | int, *fields: str) -> Call[None]:
    """Give these fields back to the source; by default all, and a deletion that is held."""
    return Call("DELETE", f"/edits/{_segment(article_id)}?{_query(field=fields)}", _nothing)


def report(events: Iterable[Mapping[str, Any]]) -> Call[schemas.EventsStored]:
    """Report what readers did. Give each an `event_id`, and a retry cannot count twice."""
    body = as_json(events=events)
    named = all(isinstance(e, dict) and e.get("event_id") for e in orjson.loads(body)["events"])
    return Call("POST", "/events", _as(schemas.EventsStored), body, repeatable=named)


def pins() -> Call[Pins]:
    """The editors' pins."""
    return Call("GET", "/pins", _as(Pins))


def put_pins(pins: Iterable[Mapping[str, Any] | BaseModel]) -> Call[Pins]:
    """Replace all pins."""
    return Call("PUT", "/pins", _as(Pins), as_json(pins=pins))


def feed() -> Call[FeedAccount]:
    """What the site has taught the feed."""
    return Call("GET", "/feed", _as(FeedAccount))


def put_feed(frozen: bool) -> Call[None]:
    """Freeze the feed's weights, or let them learn again."""
    return Call("PUT", "/feed", _nothing, as_json(frozen=frozen))


def reset_feed() -> Call[None]:
    """Forget all that the feed has learned."""
    return Call("DELETE", "/feed", _nothing)


def rails() -> Call[RailList]:
    """Every rail, by name."""
    return Call("GET", "/rails", _as(RailList))


def rail(name: str) -> Call[Rail]:
    """One rail, with its tests."""
    return Call("GET", f"/rails/{_segment(name)}", _as(Rail))


def put_rail(name: str, *, only_new: bool = False, **options: Unpack[RailOptions]) -> Call[Rail]:
    """Add or replace a whole rail. Changing its variants starts a new test."""
    path = f"/rails/{_segment(name)}"
    return Call("PUT", path, _as(Rail), as_json(**options), not only_new, only_new)


def delete_rail(name: str) -> Call[None]:
    """Remove a rail and its reports. An unknown name is a 404."""
    return Call("DELETE", f"/rails/{_segment(name)}", _nothing, repeatable=False)


def rail_report(name: str, **options: Unpack[ReportOptions]) -> Call[Report]:
    """The figures of a rail's test, from the day `first` to the day `last`."""
    return Call("GET", _report_path(name, "json", options), _as(Report))


def rail_report_csv(name: str, **options: Unpack[ReportOptions]) -> Call[str]:
    """As `rail_report`, for a spreadsheet."""
    return Call("GET", _report_path(name, "csv", options), lambda text: text.decode("utf-8-sig"))


def reader(user_id: str | int, *, cursor: str | None = None) -> Call[schemas.StoredReader]:
    """All that is held on a reader or, with a `next_cursor`, a page of it."""
    path = f"/users/{_segment(user_id)}?{_query(cursor=cursor)}".removesuffix("?")
    return Call("GET", path, _as(schemas.StoredReader))


def delete_reader(user_id: str | int) -> Call[None]:
    """Erase all that names a reader."""
    return Call("DELETE", f"/users/{_segment(user_id)}", _nothing)


def ready() -> Call[schemas.Readiness]:
    """The version that is being served, and what is degraded."""
    return Call("GET", "/readyz", _as(schemas.Readiness))


def _as(schema: type[Schema]) -> Callable[[bytes], Schema]:
    # A newer service may answer with more fields.
    return lambda content: schema.model_validate_json(content, extra="ignore")


def _nothing(_: bytes) -> None:
    return None


def _report_path(name: str, form: str, options: ReportOptions) -> str:
    named = {{"first": "from", "last": "to"}.get(key, key): value for key, value in options.items()}
    return f"/rails/{_segment(name)}/report?{_query(format=form, **named)}"


def _segment(id_: str | int) -> str:
    # Dots too, or the ids "." and ".." would be read as folders.
    return quote(str(id_), safe="").replace(".", "%2E")


def _query(**parameters: Any) -> str:
    plain = orjson.loads(as_json(**parameters))
    return urlencode({name: value for name, value in plain.items() if value is not None}, True)
