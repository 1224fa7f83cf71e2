"""What a caller asks for: the body of `/recommend` and `/explain`."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    field_validator,
    model_validator,
)

from gateformer.wire.article import MAX_ID, Article, Id, Label, Moment, OptionalMoment
from gateformer.wire.schemas import Follow, Language, Strict
from service.catalogue import cursor

MAX_WEIGHT = 10_000
MAX_BOOSTED_IDS, MAX_BOOSTED_LABELS = 10_000, 1000


def _holds_a_word(text: str) -> str:
    if not any(unicodedata.category(each)[0] in "LNM" for each in text):
        raise ValueError("holds no word")
    return text


class InlineArticle(Article):
    """An article that was read and need not be in the catalogue."""

    id: Id | None = None  # type: ignore[assignment]


HistoryItem = Annotated[
    Annotated[Id, Tag("id")] | Annotated[InlineArticle, Tag("article")],
    Discriminator(lambda item: "article" if isinstance(item, dict | Article) else "id"),
]


_PLAIN_IDS = TypeAdapter(
    list[Annotated[str, StringConstraints(strict=True, min_length=1, max_length=MAX_ID)]]
)


def _plain_ids(most: int) -> WrapValidator:
    """Nearly every list holds only well-formed ids, which need no call of Python for each."""

    def validate(value: Any, general: Callable[[Any], Any]) -> Any:
        if type(value) is list and len(value) <= most:
            with suppress(ValidationError):
                return _PLAIN_IDS.validate_python(value)
        return general(value)

    return WrapValidator(validate)


class Boost(Strict):
    """Raises or lowers the articles that have any of these ids, categories or tags."""

    ids: list[Id] = Field(default_factory=list, max_length=MAX_BOOSTED_IDS)
    categories: list[Label] = Field(default_factory=list, max_length=MAX_BOOSTED_LABELS)
    tags: list[Label] = Field(default_factory=list, max_length=MAX_BOOSTED_LABELS)
    weight: float = Field(
        ge=-MAX_WEIGHT, le=MAX_WEIGHT, description="In log-odds of a click. Below 0 it lowers them."
    )
    until: OptionalMoment = None

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not (self.ids or self.categories or self.tags):
            raise ValueError("a boost needs ids, categories or tags")
        return self


class Labels(Strict):
    categories: list[Label] = Field(
        default_factory=list, max_length=1000, description="Only articles in these."
    )
    tags: list[Label] = Field(
        default_factory=list, max_length=1000, description="Only articles with any of these."
    )
    exclude_categories: list[Label] = Field(
        default_factory=list, max_length=1000, description="No article in these."
    )
    exclude_tags: list[Label] = Field(
        default_factory=list, max_length=1000, description="None with any of these."
    )


class Selection(Labels):
    """The filters that a browser may add to a rail's."""

    exclude: list[Id] = Field(default_factory=list, max_length=10_000)


class Filters(Selection):
    k: int = Field(10, ge=1, le=1000, description="How many items to return.")
    cursor: str | None = Field(
        None, max_length=cursor.MAX_LENGTH, description="The last page's `next_cursor`."
    )
    all_tags: list[Label] = Field(
        default_factory=list, max_length=1000, description="Only articles with all these."
    )
    mute: list[Annotated[Label, AfterValidator(_holds_a_word)]] = Field(
        default_factory=list,
        max_length=100,
        description="Words or phrases that no keyword or title may hold, in any form.",
    )
    max_age_hours: float | None = Field(None, gt=0, le=1e7)
    max_per_category: int | None = Field(None, ge=1, le=1000, description="On each page.")
    collapse_duplicates: bool | None = Field(None, description="On, except with `candidates`.")
    as_of: Moment | None = Field(None, description="The clock, in place of now.")

    @field_validator("cursor")
    @classmethod
    def _is_ours(cls, value: str | None) -> str | None:
        try:
            cursor.read_cursor(value)
        except ValueError:
            raise ValueError("is not a next_cursor of this service") from None
        return value


class Query(Filters):
    history: Annotated[list[HistoryItem], Field(max_length=1000), _plain_ids(1000)] = Field(
        default_factory=list, description="Oldest first: ids, or articles given inline."
    )
    user_id: Id | None = Field(None, description="This reader's clicks come before `history`.")
    candidates: Annotated[list[Id], Field(max_length=10_000), _plain_ids(10_000)] | None = Field(
        None, description="Rank only these."
    )
    current: Id | None = Field(
        None, description="By id or address: the newest of the history, and never returned."
    )
    ranker: Literal["feed", "relevance", "most_read", "newest"] = "feed"
    rank_for: Literal["clicks", "reading"] = Field(
        "clicks", description="In a `feed`, `reading` adds that term. A rail's `measure` sets it."
    )
    variety: float | None = Field(
        None,
        ge=0,
        le=1,
        description="How far to cover the reader's interests. 0.5 in a `feed`, and otherwise 0.",
    )
    encoder: Literal["gateformer", "pooled"] = "gateformer"
    recall: Literal["dense", "sparse", "hybrid"] = "dense"
    exclude_read: bool | None = Field(None, description="On, except with `candidates`.")
    pins: bool | None = Field(None, description="On, except with `candidates`.")
    boosts: list[Boost] = Field(
        default_factory=list, max_length=100, description="They add up to the term `boost`."
    )
    follow: Follow | None = Field(None, description="It gives the term `follow`.")
    language: Language | None = Field(None, description="Of the reasons; English by default.")
    rail: Label | None = Field(None, description="Take the other fields' defaults from this rail.")
    variant: Label | None = Field(
        None, description="For a preview: this variant of the rail, whoever the reader is."
    )

    @field_validator("boosts")
    @classmethod
    def _are_few_in_all(cls, boosts: list[Boost]) -> list[Boost]:
        if sum(len(boost.ids) for boost in boosts) > MAX_BOOSTED_IDS:
            raise ValueError(f"together they name over {MAX_BOOSTED_IDS} ids")
        if sum(len(boost.categories) + len(boost.tags) for boost in boosts) > MAX_BOOSTED_LABELS:
            raise ValueError(f"together they name over {MAX_BOOSTED_LABELS} categories and tags")
        return boosts

    @model_validator(mode="after")
    def _has_keywords_to_search_by(self) -> Self:
        if self.encoder == "pooled" and self.recall != "dense":
            raise ValueError(
                f"recall {self.recall!r} needs keywords, and encoder 'pooled' has none"
            )
        return self

    def overridden_by(self, other: "Query", **more: object) -> "Query":
        """With the fields that the other was given. No field is checked a second time."""
        given = other.model_fields_set & vars(self).keys()
        update = {name: getattr(other, name) for name in given} | more
        # Given an instance, this runs only the checks that span several fields.
        return Query.model_validate(self.model_copy(update=update))

    @property
    def is_personal(self) -> bool:
        """The two boxes are the same for everyone, and run no model."""
        return self.ranker in ("feed", "relevance")

    def applies(self, rule: bool | None) -> bool:
        """Whether a rule that explicit candidates skip, unless the request names it, is on."""
        return self.candidates is None if rule is None else rule


class Case(NamedTuple):
    """One of a rail's `when`. Only the inference thread can tell whether the open article fits."""

    tags: frozenset[str]
    """Their keys."""
    fields: dict[str, Any]
    """Of a `Query`, as it has checked them."""
