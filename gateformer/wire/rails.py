"""The bodies of the routes for rails and their reports."""

import re
from datetime import date, datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, field_validator

from gateformer.wire.article import Label, Versioned
from gateformer.wire.schemas import Pin, Pins, Strict

RAIL_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
GOAL = "goal:"
"""What starts a measure that is a goal's name."""


class Share(Strict):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    share: float = Field(ge=0, le=1, description="Of the readers. The shares add up to 1.")


class Variant(Share):
    query: dict[str, Any] = Field({}, description="Fields that override the rail's.")


class When(Strict):
    current_tags: list[Label] = Field(min_length=1, max_length=100, description="Any of these.")
    query: dict[str, Any] = Field(description="Fields that override the rail's and a variant's.")


class RailBody(Strict):
    query: dict[str, Any] = Field({}, description="Defaults for the fields of `/recommend`.")
    pins: list[Pin] = Field([], max_length=100)
    public: bool = Field(False, description="Whether browsers may ask for it under `/public/`.")
    metadata: list[Label] = Field(
        ["image"], max_length=100, description="The keys of an article's that browsers may see."
    )
    variants: list[Variant] = Field([], max_length=10, description="The first is the control.")
    when: list[When] = Field(
        [], max_length=20, description="Other settings under some articles. The first that fits."
    )
    measure: str = Field(
        "clicks", description="What decides a test: `clicks`, `reading` or `goal:NAME`."
    )

    @field_validator("measure")
    @classmethod
    def _is_a_measure(cls, measure: str) -> str:
        if not re.fullmatch(f"clicks|reading|{GOAL}.{{1,64}}", measure, re.DOTALL):
            raise ValueError("must be clicks, reading, or goal: and a goal's name")
        return measure

    @field_validator("pins")
    @classmethod
    def _are_pins(cls, pins: list[Pin]) -> list[Pin]:
        return Pins.in_order(pins)

    @field_validator("variants")
    @classmethod
    def _divide_the_readers(cls, variants: list[Variant]) -> list[Variant]:
        if len({variant.name for variant in variants}) < len(variants):
            raise ValueError("two variants have the same name")
        if variants and abs((total := sum(v.share for v in variants)) - 1) > 0.0101:
            raise ValueError(f"the shares add up to {total:g}, and must add up to 1")
        return variants


class RailTest(BaseModel):
    """The time during which a rail had the same variants, or none."""

    id: str
    started_at: datetime
    variants: list[Share]
    measure: str = "clicks"
    warnings: list[str] = Field([], description="Those of the rail's that last with the test.")


class Rail(RailBody, Versioned):
    name: str
    test: str = Field(description="The id of the current test.")
    tests: list[RailTest] = Field(description="Oldest first.")
    warnings: list[str] = Field([], description="Where a test is not what its names say.")


class Winner(Strict):
    variant: str
    test: str | None = Field(None, description="The test that it won, which must still be on.")


class RailList(BaseModel):
    rails: list[Rail]


class Lift(BaseModel):
    """0.1 is 10% above the first variant. Null where there is too little data.

    A goal that nobody reached in the first variant has only `low`.
    """

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Clicks(BaseModel):
    impressions: int
    clicks: int
    click_rate: float | None


class VariantFigures(Clicks):
    name: str
    share: float
    readers: int
    views: int = Field(description="Requests with an impression or a click.")
    goals: dict[str, int]
    goal_readers: dict[str, int] = Field({}, description="Who reached each, however often.")
    lift: Lift | None = Field(description="Of the click rate. Null for the first variant.")
    lifts: dict[str, Lift] = Field({}, description="By measure. Empty for the first variant.")
    seconds: int = Field(0, description="Spent reading the articles that it led to.")
    dwells: int = Field(0, description="The readings whose time was reported.")


class DayFigures(Clicks):
    day: date
    variant: str
    views: int


class PositionFigures(Clicks):
    position: int | None
    variant: str


class ArticleFigures(Clicks):
    article_id: str
    title: str | None = Field(description="Null once the article is gone.")
    variant: str
    seconds: int = 0


class Report(BaseModel):
    rail: str
    test: str
    started_at: datetime
    summary: str = Field(description="Which variant leads, or that it is too early.")
    leader: str | None
    measure: str = Field("clicks", description="The one that decides the leader.")
    method: str
    variants: list[VariantFigures]
    days: list[DayFigures]
    positions: list[PositionFigures]
    articles: list[ArticleFigures] = Field(description="The most clicked first.")
    warnings: list[str]
