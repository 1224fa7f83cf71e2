"""The body of `/jobs`."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

TROUBLES = "failed", "late", "quiet"


class JobStatus(BaseModel):
    name: str
    state: Literal["waiting", "well", "failed", "late", "quiet"] = Field(
        description="`waiting` has not yet run, `late` has not succeeded for far too long, and"
        " `quiet` is a source whose stories have stopped."
    )
    running: bool
    detail: str = Field(description="What came of its last run, or why that failed.")
    every: float = Field(description="Seconds between runs, or 0 if it is done once.")
    succeeded_at: datetime | None
    newest_story_at: datetime | None = Field(description="Of a source.")


class Jobs(BaseModel):
    jobs: list[JobStatus]
