"""The bodies of `/feed`."""

from typing import Literal

from pydantic import BaseModel, Field

from gateformer.wire.schemas import Strict


class FeedSettings(Strict):
    frozen: bool = Field(description="Whether the weights and the box stay as they are.")


class LearnedWeight(BaseModel):
    name: str
    label: str
    weight: float = Field(description="In force, in log-odds of a click.")
    start: float = Field(description="The bundle's.")
    moved: float = Field(description="`weight` less `start`.")
    error: float = Field(description="Half of its 95% interval.")


class LearnedRail(BaseModel):
    name: str = Field(description="Empty for the requests that name no rail.")
    impressions: int
    clicks: int
    attention: float = Field(description="A position is looked at as its number to minus this.")


class Evidence(BaseModel):
    clicks: int = Field(description="On our own pages, which have taught the weights.")
    views: int = Field(description="Of other pages, which taught them while clicks were few.")


class FeedAccount(FeedSettings):
    state: Literal["starting", "learning", "frozen", "fallback"]
    summary: list[str] = Field(description="What the site has taught, in plain English.")
    warnings: list[str]
    evidence: Evidence
    weights: list[LearnedWeight]
    rails: list[LearnedRail]
    most_read: str = Field(description="The half-life of the box, such as 30m.")
