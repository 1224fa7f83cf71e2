"""The bodies of `/me` and `/changes`."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from gateformer.wire.article import Edits, if_any

Role = Literal["write", "editor", "read", "events"]


class Caller(BaseModel):
    name: str = Field(description="An editor's, or such as `write key`.")
    role: Role


class Change(BaseModel):
    id: int
    at: datetime
    by: str = Field(description="An editor's name, or `write key`.")
    what: str = Field(description="`rails/NAME`, `pins` or `articles/ID`.")
    before: dict[str, Any] | None = Field(description="Null if it did not exist.")
    after: dict[str, Any] | None
    held_before: Edits | None = if_any("Of an article: what editors held.")
    held_after: Edits | None = if_any()


class ChangeList(BaseModel):
    changes: list[Change] = Field(description="Newest first.")
    next_cursor: str | None
