"""The bodies of the routes under `/public/`."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from gateformer.wire.article import Id, Label
from gateformer.wire.schemas import Follow, Language, Reason, Seconds, Strict
from service.ranking.query import Labels, Selection

MAX_EVENTS, MAX_EXCLUDED = 100, 10_000

Token = Annotated[str, StringConstraints(max_length=16_384)]


class NewReader(Strict):
    token: Token | None = Field(None, description="An anonymous reader's, to renew it.")


class ReaderToken(Strict):
    token: Token


class Join(ReaderToken):
    anonymous_token: Token


class SharedRequest(Labels):
    """Tags and categories apply on top of the rail's own, so they can only narrow it."""

    model_config = ConfigDict(extra="ignore")  # a CDN or a campaign may add to an address

    current: Id | None = Field(None, description="The id or address of what is being read.")
    language: Language | None = Field(None, description="Of the reasons; by default the rail's.")


class RailRequest(SharedRequest, Selection):
    model_config = ConfigDict(extra="forbid")

    rail: Label
    token: Token | None = Field(None, description="A passer-by has none.")
    cursor: str | None = Field(None, description="The last page's `next_cursor`.")
    exclude: list[Id] = Field(
        default_factory=list, max_length=MAX_EXCLUDED, description="Already on the page."
    )
    follow: Follow | None = None


class PublicItem(BaseModel):
    id: str
    title: str
    category: str
    url: str | None
    published_at: datetime | None
    metadata: dict[str, Any] = Field(description="Only the keys in the rail's `metadata`.")
    reason: str
    reasons: list[Reason]


class PublicPage(BaseModel):
    request_id: str
    rail: str
    variant: str | None
    current: str | None = Field(None, description="The id that `current` matched, if any.")
    degraded: list[str]
    next_cursor: str | None
    items: list[PublicItem]


class PublicEvent(Strict):
    type: Literal["impression", "click", "dismiss", "undismiss", "goal", "dwell"]
    article_id: Id | None = None
    current: Id | None = Field(None, description="In its place, if no rail could say what it is.")
    request_id: str | None = Field(None, max_length=8192, description="As it was given, whole.")
    position: int | None = Field(None, description="Ignored, since the `request_id` holds it.")
    name: str | None = Field(None, min_length=1, max_length=64, description="Of a goal.")
    seconds: Seconds | None = Field(None, description="Of a dwell: the attention so far.")
    event_id: str | None = Field(
        None, max_length=64, description="Random, so that an event can safely be sent again."
    )
    served_to: Id | None = Field(
        None, description="Of a goal: the anonymous reader whom a member was before signing in."
    )
    new_tab: bool = Field(False, description="Of a page view: it is the first of its tab.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        needed = "name" if self.type == "goal" else "article_id"
        if getattr(self, needed) is None and not (self.current and needed == "article_id"):
            raise ValueError(f"an event of this type needs {needed}")
        if self.name and self.type != "goal":
            raise ValueError("only a goal has a name")
        if (self.type == "dwell") != (self.seconds is not None):
            raise ValueError("a dwell has seconds, and no other event has them")
        return self


class PublicEvents(Strict):
    token: Token | None = Field(None, description="A passer-by has none.")
    view: str | None = Field(
        None,
        pattern="^[A-Za-z0-9_-]{1,64}$",
        description="For pages from `GET /public/rails`: random, and new for each page view.",
    )
    events: list[PublicEvent] = Field(max_length=MAX_EVENTS)
