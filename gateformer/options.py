"""The keyword arguments that the clients and `load` share, and their form as JSON."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Any, Literal, TypedDict

from pydantic import BaseModel
from pydantic_core import to_json

from gateformer.errors import InputError
from gateformer.wire.article import Article

ArticleLike = Article | Mapping[str, Any]
History = Iterable[str | int | ArticleLike]


class FilterOptions(TypedDict, total=False):
    k: int
    cursor: str | None
    exclude: Iterable[str | int]
    categories: Iterable[str]
    tags: Iterable[str]
    all_tags: Iterable[str]
    exclude_categories: Iterable[str]
    exclude_tags: Iterable[str]
    mute: Iterable[str]
    max_age_hours: float | None
    max_per_category: int | None
    collapse_duplicates: bool | None
    as_of: datetime | str | None


class QueryOptions(FilterOptions, total=False):
    user_id: str | int | None
    candidates: Iterable[str | int] | None
    encoder: Literal["gateformer", "pooled"]
    recall: Literal["dense", "sparse", "hybrid"]
    exclude_read: bool | None
    pins: bool | None
    ranker: Literal["feed", "relevance", "most_read", "newest"]
    rank_for: Literal["clicks", "reading"]
    current: str | int | None
    variety: float | None
    boosts: Iterable[Mapping[str, Any]]
    follow: Mapping[str, Iterable[str]] | BaseModel | None
    language: str | None
    rail: str | None
    variant: str | None


class RailOptions(TypedDict, total=False):
    query: Mapping[str, Any]
    pins: Iterable[Mapping[str, Any] | BaseModel]
    public: bool
    metadata: Iterable[str]
    variants: Iterable[Mapping[str, Any] | BaseModel]
    when: Iterable[Mapping[str, Any] | BaseModel]
    measure: str


class ReportOptions(TypedDict, total=False):
    first: date | str | None
    last: date | str | None
    test: str | None
    articles: int


def as_json(**fields: Any) -> bytes:
    try:
        return to_json(fields, fallback=_plain)
    except (TypeError, ValueError) as error:
        raise InputError(f"an argument cannot be written as JSON: {error}") from None


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's and pandas' arrays and numbers
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"it is of type {type(value).__name__}")
