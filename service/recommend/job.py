"""A query, with all that had to be fetched for it before it was queued."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from gateformer.wire.article import Article
from gateformer.wire.schemas import Pin
from model_store.events.traffic import VISIT
from service.catalogue.traffic import Traffic
from service.ranking.query import Case, Query, Selection
from service.stores.events import Click

Answer = dict[str, Any]


@dataclass
class Job:
    query: Query
    request_id: str
    clock: float
    trusted: bool
    """Whether the caller may learn of embargoed articles and of a reader's stored clicks."""
    explain: bool = False
    contributions: bool = True
    """Whether an explanation lists them. They are most of its cost, and no reason needs them."""
    clicks: Sequence[Click] = ()
    shown: Sequence[Click] = ()
    """What this service has lately shown the reader."""
    dismissed: Sequence[str] = ()
    """The articles that the reader asked not to see again, oldest first."""
    pins: Sequence[Pin] = ()
    """The rail's own."""
    when: Sequence[Case] = ()
    """The rail's, less the fields that the request gives."""
    narrowing: Selection | None = None
    """What a browser asks for, on top of the rail's own filters."""
    is_shared: bool = False
    """Whether others will get the answer too, which then says what that needs, as `shared`."""
    past_traffic: Traffic | None = None
    degraded: list[str] = field(default_factory=list)
    queued_at: float = field(default_factory=time.perf_counter)

    @property
    def until(self) -> float:
        """What is published later is unknown to this caller."""
        return math.inf if self.trusted else self.clock

    @property
    def history(self) -> list[str | Article]:
        """Oldest first. The page view of `current` may have been reported already."""
        items: list[str | Article] = [click.article_id for click in self.clicks]
        items += self.query.history
        newest = [item if isinstance(item, str) else item.id for item in items[-1:]]
        if self.query.current is not None and newest != [self.query.current]:
            items.append(self.query.current)
        return items

    @property
    def current(self) -> str | None:
        """The article that the reader is on: as given, or their last click in this visit."""
        if self.query.current is not None or self.query.history or not self.clicks:
            return self.query.current
        return self.clicks[-1].article_id if self.clock - self.clicks[-1].at <= VISIT else None

    @property
    def last_read(self) -> str:
        """The id of the newest of the history, however long ago it was read."""
        if self.query.current is not None:
            return self.query.current
        if not self.query.history:
            return self.clicks[-1].article_id if self.clicks else ""
        newest = self.query.history[-1]
        return newest if isinstance(newest, str) else newest.id or ""
