"""A job as the store holds it: who is running it, when it is due, and how it has gone."""

from typing import Self

from pydantic import BaseModel

from gateformer.wire.article import moment
from gateformer.wire.jobs import JobStatus
from model_store.feed.counts import HOUR

LEASE_SECONDS = 30
"""An instance that has not renewed its lease for so long is taken for dead."""


class JobRecord(BaseModel):
    """Times are Unix seconds, and 0 is never."""

    every: float = 0
    made_at: float = 0
    holder: str = ""
    """The process that is running it, or that last did."""
    leased_at: float = 0
    runs: int = 0
    was_cut_short: bool = False
    ran_at: float = 0
    succeeded_at: float = 0
    failed: bool = False
    detail: str = ""
    not_before: float = 0
    """As a source's server has asked."""
    story_times: list[float] = []
    """When a source has lately had new stories, in order."""
    quiet_at: float = 0

    @classmethod
    def load(cls, body: bytes | None) -> Self:
        return cls.model_validate_json(body or b"{}")

    def is_leased(self, now: float) -> bool:
        """A time far ahead is a wrong clock's, and holds no more than one long past."""
        return abs(now - self.leased_at) < LEASE_SECONDS

    def status(self, name: str, now: float) -> JobStatus:
        unfinished = now - (self.succeeded_at or self.made_at)
        states = {
            "failed": self.failed,
            "late": 0 < self.every < (unfinished - HOUR) / 2,
            "quiet": 0 < self.quiet_at < now,
            "well": self.succeeded_at,
            "waiting": True,
        }
        return JobStatus(
            name=name,
            state=next(state for state, holds in states.items() if holds),
            running=self.is_leased(now),
            detail=self.detail,
            every=self.every,
            succeeded_at=moment(self.succeeded_at) if self.succeeded_at else None,
            newest_story_at=moment(self.story_times[-1]) if self.story_times else None,
        )
