"""The bodies of the routes. `service.ranking.query` checks those that ask for a ranking."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from gateformer.wire.article import Article, Id, Label, OptionalMoment, Versioned, if_any

MAX_DEPTH = 10_000
"""Items that can be paged through."""
MAX_SECONDS = 600
"""Of one reading. A page that is left open must not outweigh many that were read."""
Seconds = Annotated[float, Field(ge=0), AfterValidator(lambda given: min(given, MAX_SECONDS))]
Language = Annotated[
    str, StringConstraints(max_length=64, pattern="^[A-Za-z]{2,8}([-_][A-Za-z0-9]{1,8})*$")
]
"""A BCP 47 tag, such as da or pt-BR."""


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Follow(Strict):
    """What a reader follows. An article that has any of these is raised."""

    authors: list[Label] = Field([], max_length=100)
    tags: list[Label] = Field([], max_length=100)
    categories: list[Label] = Field([], max_length=100)


class Pin(Strict):
    article_id: Id
    position: int = Field(ge=1, le=MAX_DEPTH, description="1 is the top of the first page.")
    until: OptionalMoment = None


class Pins(Strict, Versioned):
    pins: list[Pin] = Field(max_length=100)

    @field_validator("pins")
    @classmethod
    def in_order(cls, pins: list[Pin]) -> list[Pin]:
        if len({pin.article_id for pin in pins}) < len(pins):
            raise ValueError("two pins have the same article")
        if len({pin.position for pin in pins}) < len(pins):
            raise ValueError("two pins have the same position")
        return sorted(pins, key=lambda pin: pin.position)

    @classmethod
    def load(cls, stored: bytes | None) -> Self:
        return cls.model_validate_json(stored) if stored else cls(pins=[])


class ArticleBatch(Strict):
    articles: list[Article] = Field(max_length=1000)
    keep_deleted: bool = Field(False, description="Leave out all those that were deleted.")

    @field_validator("articles")
    @classmethod
    def _are_distinct(cls, articles: list[Article]) -> list[Article]:
        seen: dict[str, Article] = {}
        for article in articles:
            if seen.setdefault(article.id, article) != article:
                raise ValueError(f"two different articles have the id {article.id!r}")
        return list(seen.values())


class ReportedEvent(Strict):
    type: Literal["impression", "click", "dismiss", "undismiss", "goal", "dwell"]
    user_id: Id | None = Field(None, description="A passer-by has none, and cannot dismiss.")
    article_id: Id | None = if_any("Only a goal may leave it out.")
    at: OptionalMoment = Field(
        None, description="Now if absent or unset, and never later than now."
    )
    position: int | None = Field(None, ge=0, le=1_000_000)
    event_id: Id | None = Field(
        None, description="An event is counted once however often it comes."
    )
    request_id: Id | None = None
    name: str | None = if_any("Of a goal, such as subscribe.", min_length=1, max_length=64)
    seconds: Seconds | None = if_any(f"Of a dwell: the attention so far, up to {MAX_SECONDS}.")

    @field_validator("at")
    @classmethod
    def _zero_is_unset(cls, at: datetime | None) -> datetime | None:
        """Platforms count from 1601, 1753, 1900 or 1970, and nobody clicked by then."""
        return at if at and at.timestamp() > 0 else None

    @model_validator(mode="after")
    def _suits_its_type(self) -> Self:
        if (self.type == "goal") != (self.name is not None):
            raise ValueError("a goal has a name, and no other event has one")
        if (self.type == "dwell") != (self.seconds is not None):
            raise ValueError("a dwell has seconds, and no other event has them")
        if not self.article_id and self.type != "goal":
            raise ValueError("article_id is required")
        if self.type in ("dismiss", "undismiss") and self.user_id is None:
            raise ValueError("a dismiss needs a user_id, since it hides an article from one reader")
        return self


class EventBatch(Strict):
    events: list[ReportedEvent] = Field(max_length=10_000)


class ArticlesStored(BaseModel):
    stored: int
    encoded: int = Field(description="Texts that no instance had encoded before.")
    deleted: int = Field(0, description="The articles that were left out, as deleted.")


class ArticleList(BaseModel):
    articles: list[Article]
    next_cursor: str | None
    total: int = Field(description="The matches on all pages.")


class Category(BaseModel):
    name: str
    articles: int


class CategoryList(BaseModel):
    categories: list[Category]


class EventsStored(BaseModel):
    stored: int
    duplicates: int
    refused: int = if_any("Left out, as too many articles have events and have not arrived.", 0)


class StoredClick(BaseModel):
    article_id: str
    at: datetime


class StoredReader(BaseModel):
    user_id: str
    history: list[StoredClick] = Field(description="Oldest first.")
    events: list[ReportedEvent] = Field(description="In order of arrival.")
    dismissed: list[str] = if_any("Article ids.", [])
    next_cursor: str | None = if_any("Present while more is held.")


class Item(Strict):
    id: str
    title: str
    category: str
    url: str | None
    published_at: datetime | None
    metadata: dict[str, Any]
    score: float = Field(description="`relevance` plus the ranker's terms.")
    relevance: float
    source: str = Field(description="personal, trending, fresh, pinned or related; more may come.")


class Dropped(Strict):
    id: str
    reason: str


class Recommendations(Strict):
    request_id: str
    model_version: str
    encoder: str
    degraded: list[str] = Field(description="The fallbacks that this answer used.")
    next_cursor: str | None
    unknown_ids: list[str]
    dropped: list[Dropped] = Field(description="The candidates that a rule left out.")
    items: list[Item]
    current: str | None = if_any("The id that `current` matched.")
    rail: str | None = if_any("Only through a rail.")
    variant: str | None = if_any("Null if the rail has none.")


class Contribution(Strict):
    word: str | None = Field(description="Null for a whole article.")
    article_id: str | None
    value: float


class Reason(Strict):
    kind: str = Field(description="read_about, section, widely_read and others; more may come.")
    text: str = Field(description="Its part of `reason`.")
    article_id: str | None = if_any("Of read_about: the article that was read, if it has an id.")
    words: list[str] | None = if_any("Of read_about. If it is empty, the headline is named.")
    name: str | None = if_any("Of followed: the author, tag or category.")
    within: str | None = if_any("Of widely_read and new: hour, hours, day or week.")


class ExplainedItem(Item):
    contributions: list[Contribution] = Field(description="With `baseline`, sums to `relevance`.")
    baseline: float
    terms: dict[str, float] = Field(description="trend, freshness and the ranker's other terms.")
    reason: str = Field("", description="Why it is here. Empty in a language that is lacking.")
    reasons: list[Reason] = Field([], description="The one or two of which `reason` is made.")


class Keyword(Strict):
    word: str
    weight: float
    field: Literal["title", "category", "abstract"]
    start: int = Field(description="In Unicode code points.")
    end: int


class ReadArticle(Strict):
    id: str | None
    title: str
    keywords: list[Keyword]


class RequestCost(Strict):
    ms: float
    tokens: int
    kept_tokens: int
    flops: int
    ungated_flops: int


class Explanation(Recommendations):
    items: list[ExplainedItem]  # type: ignore[assignment]
    history: list[ReadArticle]
    cost: RequestCost


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    model_version: str
    degraded: list[str]
