"""Each route of the API as a request that is yet to be sent. Both clients' methods are these."""

import inspect
import re
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass
from functools import wraps
from types import NoneType
from typing import (
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    TypeVar,
    Unpack,
    get_args,
    overload,
)
from urllib.parse import quote, urlencode

from pydantic import BaseModel
from pydantic_core import from_json

from gateformer.errors import InputError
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
from gateformer.wire.editors import Caller, ChangeList
from gateformer.wire.feed import FeedAccount
from gateformer.wire.rails import Rail, RailList, Report
from gateformer.wire.schemas import ArticlesStored, Explanation, Pins, Recommendations

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")
Tag = str | None
"""The `etag` of what was read. If it has changed since, the write is a 412."""


@dataclass(frozen=True)
class Call(Generic[Answer]):
    method: str
    path: str
    answer: type[Answer]
    body: bytes | None = None
    if_match: Tag = None
    only_new: bool = False
    repeatable: bool = True
    """Whether, with no condition, arriving twice has the effect and the answer of arriving once."""

    @property
    def conditions(self) -> dict[str, str]:
        if self.if_match is not None and not re.fullmatch("[ -~]+", self.if_match):
            raise InputError(f"{self.if_match!r} is not an etag of rail(), pins() or article()")
        given = {"If-Match": self.if_match, "If-None-Match": "*" if self.only_new else None}
        return {name: value for name, value in given.items() if value is not None}


class Awaiting(Protocol):
    async def aclose(self) -> None: ...


class route(Generic[Arguments, Answer]):
    """Makes of a function that gives a `Call` a method that sends it, as its client waits."""

    def __init__(self, call: Callable[Concatenate[Any, Arguments], Call[Answer]]) -> None:
        def blocking(client: Any, /, *args: Arguments.args, **named: Arguments.kwargs) -> Any:
            return client._send(call(client, *args, **named))

        async def awaited(client: Any, /, *args: Arguments.args, **named: Arguments.kwargs) -> Any:
            return await blocking(client, *args, **named)

        self._methods, given = {False: blocking, True: awaited}, inspect.signature(call)
        shown = given.replace(return_annotation=get_args(given.return_annotation)[0])
        for method in self._methods.values():
            vars(wraps(call)(method))["__signature__"] = shown  # for `help` and notebooks

    @overload
    def __get__(
        self, client: Awaiting, kind: type
    ) -> Callable[Arguments, Coroutine[Any, Any, Answer]]: ...
    @overload
    def __get__(self, client: object, kind: type) -> Callable[Arguments, Answer]: ...
    def __get__(self, client: object, kind: type) -> Any:
        return self._methods[hasattr(kind, "aclose")].__get__(client, kind)


class Calls:
    @route
    def recommend(
        self, /, history: History = (), **options: Unpack[QueryOptions]
    ) -> Call[Recommendations]:
        """Rank articles for a reader. `history` is ids or articles, oldest first."""
        return Call("POST", "/recommend", Recommendations, as_json(history=history, **options))

    @route
    def explain(
        self, /, history: History = (), **options: Unpack[QueryOptions]
    ) -> Call[Explanation]:
        """As `recommend`, with the history's keywords and what each adds to each score."""
        return Call("POST", "/explain", Explanation, as_json(history=history, **options))

    @route
    def related(
        self, article_id: str | int, **options: Unpack[FilterOptions]
    ) -> Call[Recommendations]:
        """The articles whose text is nearest to this one's."""
        return Call("GET", _path("related", article_id, **options), Recommendations)

    @route
    def articles(
        self, q: str = "", *, category: str = "", limit: int = 20, cursor: str | None = None
    ) -> Call[schemas.ArticleList]:
        """List the catalogue newest first, or search its titles and abstracts."""
        path = _path("articles", q=q, category=category, limit=limit, cursor=cursor)
        return Call("GET", path, schemas.ArticleList)

    @route
    def categories(self) -> Call[schemas.CategoryList]:
        """The catalogue's categories, the largest first."""
        return Call("GET", "/categories", schemas.CategoryList)

    @route
    def article(self, article_id: str | int) -> Call[Article]:
        """One stored article."""
        return Call("GET", _path("articles", article_id), Article)

    @route
    def put_articles(
        self,
        articles: Iterable[ArticleLike],
        *,
        only_new: bool = False,
        keep_deleted: bool = False,
        if_match: Tag = None,
    ) -> Call[ArticlesStored]:
        """Add or replace whole articles, all or none. With `only_new`, a known id is a 412."""
        body = as_json(articles=articles, keep_deleted=keep_deleted)
        return Call("PUT", "/articles", ArticlesStored, body, if_match, only_new)

    @route
    def patch_article(
        self, article_id: str | int, /, *, if_match: Tag = None, **fields: Any
    ) -> Call[Article]:
        """Change these fields, and hold them against whatever a source sends later."""
        return Call("PATCH", _path("articles", article_id), Article, as_json(**fields), if_match)

    @route
    def delete_article(
        self, article_id: str | int, *, hold: bool = False, if_match: Tag = None
    ) -> Call[None]:
        """Remove an article. An unknown id is a 404, unless you `hold` it against all uploads."""
        path = _path("articles", article_id, hold=hold)
        return Call("DELETE", path, NoneType, if_match=if_match, repeatable=hold)

    @route
    def edits(self, article_id: str | int) -> Call[Edits]:
        """What editors hold of an article, beside its source's values."""
        return Call("GET", _path("edits", article_id), Edits)

    @route
    def delete_edits(self, article_id: str | int, *fields: str, if_match: Tag = None) -> Call[None]:
        """Give these fields back to the source; by default all, and a deletion that is held."""
        return Call("DELETE", _path("edits", article_id, field=fields), NoneType, if_match=if_match)

    @route
    def report(self, events: Iterable[Mapping[str, Any]]) -> Call[schemas.EventsStored]:
        """Report what readers did. Give each an `event_id`, and a retry cannot count twice."""
        body = as_json(events=events)
        named = all(isinstance(e, dict) and e.get("event_id") for e in from_json(body)["events"])
        return Call("POST", "/events", schemas.EventsStored, body, repeatable=named)

    @route
    def pins(self) -> Call[Pins]:
        """The editors' pins."""
        return Call("GET", "/pins", Pins)

    @route
    def put_pins(
        self, pins: Iterable[Mapping[str, Any] | BaseModel], *, if_match: Tag = None
    ) -> Call[Pins]:
        """Replace all pins."""
        return Call("PUT", "/pins", Pins, as_json(pins=pins), if_match)

    @route
    def feed(self) -> Call[FeedAccount]:
        """What the site has taught the feed."""
        return Call("GET", "/feed", FeedAccount)

    @route
    def put_feed(self, frozen: bool) -> Call[None]:
        """Freeze the feed's weights, or let them learn again."""
        return Call("PUT", "/feed", NoneType, as_json(frozen=frozen))

    @route
    def reset_feed(self) -> Call[None]:
        """Forget all that the feed has learned."""
        return Call("DELETE", "/feed", NoneType)

    @route
    def rails(self) -> Call[RailList]:
        """Every rail, by name."""
        return Call("GET", "/rails", RailList)

    @route
    def rail(self, name: str) -> Call[Rail]:
        """One rail, with its tests."""
        return Call("GET", _path("rails", name), Rail)

    @route
    def put_rail(
        self,
        name: str,
        *,
        only_new: bool = False,
        if_match: Tag = None,
        **options: Unpack[RailOptions],
    ) -> Call[Rail]:
        """Add or replace a whole rail. Changing its variants starts a new test."""
        return Call("PUT", _path("rails", name), Rail, as_json(**options), if_match, only_new)

    @route
    def choose_winner(
        self, name: str, variant: str, *, test: str | None = None, if_match: Tag = None
    ) -> Call[Rail]:
        """End a rail's test with everyone on this variant. If `test` has ended already, a 409."""
        path, body = _path("rails", name, "winner"), as_json(variant=variant, test=test)
        return Call("POST", path, Rail, body, if_match, repeatable=False)

    @route
    def delete_rail(self, name: str, *, if_match: Tag = None) -> Call[None]:
        """Remove a rail and its reports. An unknown name is a 404."""
        return Call("DELETE", _path("rails", name), NoneType, if_match=if_match, repeatable=False)

    @route
    def rail_report(self, name: str, **options: Unpack[ReportOptions]) -> Call[Report]:
        """The figures of a rail's test, from the day `first` to the day `last`."""
        return Call("GET", _report_path(name, "json", options), Report)

    @route
    def rail_report_csv(self, name: str, **options: Unpack[ReportOptions]) -> Call[str]:
        """As `rail_report`, for a spreadsheet."""
        return Call("GET", _report_path(name, "csv", options), str)

    @route
    def changes(
        self, what: str | None = None, *, limit: int = 50, cursor: str | None = None
    ) -> Call[ChangeList]:
        """Who changed what, newest first. `what` is `rails/NAME`, `pins` or `articles/ID`."""
        return Call("GET", _path("changes", what=what, limit=limit, cursor=cursor), ChangeList)

    @route
    def undo(self, change_id: int) -> Call[None]:
        """Put back the fields that a change altered. If one has changed again, it is a 409."""
        return Call("POST", _path("changes", change_id, "undo"), NoneType, repeatable=False)

    @route
    def reader(
        self, user_id: str | int, *, cursor: str | None = None
    ) -> Call[schemas.StoredReader]:
        """All that is held on a reader or, with a `next_cursor`, a page of it."""
        return Call("GET", _path("users", user_id, cursor=cursor), schemas.StoredReader)

    @route
    def delete_reader(self, user_id: str | int) -> Call[None]:
        """Erase all that names a reader."""
        return Call("DELETE", _path("users", user_id), NoneType)

    @route
    def me(self) -> Call[Caller]:
        """Whose key this client has."""
        return Call("GET", "/me", Caller)

    @route
    def ready(self) -> Call[schemas.Readiness]:
        """The version that is being served, and what is degraded."""
        return Call("GET", "/readyz", schemas.Readiness)


def _report_path(name: str, form: str, options: ReportOptions) -> str:
    named = {{"first": "from", "last": "to"}.get(key, key): value for key, value in options.items()}
    return _path("rails", name, "report", format=form, **named)


def _path(*segments: str | int, **parameters: Any) -> str:
    # Dots are escaped too, or the ids "." and ".." would be read as folders.
    path = "/".join(quote(str(segment), safe="").replace(".", "%2E") for segment in segments)
    plain = from_json(as_json(**parameters))
    query = urlencode({name: value for name, value in plain.items() if value is not None}, True)
    return f"/{path}?{query}".removesuffix("?")
