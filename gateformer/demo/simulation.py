"""The Courier as a live site: when each story appears, and what simulated readers open.

Both depend on the clock alone, so a restart continues the same site. Times are in seconds.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from gateformer.demo.newspaper import FIRST_DAY, stories
from gateformer.wire.article import Article, moment

MINUTE, HOUR = 60, 3600
INTERVAL = 25 * MINUTE
"""Between two stories. After the last comes the first again, about a week later."""
READERS = 1500
SAMPLED = 9
"""The log to train on follows one reader in so many."""
FRONT_PAGE = 0.25
"""The share of clicks that go to the big stories of the moment, whatever the reader's taste."""
NEWS_HALF_LIFE, INTEREST_HALF_LIFE = 3 * HOUR, 96 * HOUR
SAME_TOPIC, SAME_SECTION = 150, 5
"""How many times likelier a reader is to open a story that is like one of their favourites."""
MOST_CLICKS = 3


class Simulation:
    def __init__(self) -> None:
        self._stories, rng = stories(), np.random.default_rng(0)
        self._cycle = INTERVAL * len(self._stories)
        self._turns = INTERVAL * rng.permutation(len(self._stories))
        self._appeal = rng.lognormal(sigma=1.5, size=len(self._stories))
        self._topics = np.unique([s.topic for s in self._stories], return_inverse=True)[1]
        self._sections = np.unique([s.section for s in self._stories], return_inverse=True)[1]

    def articles(self, start: float, end: float) -> list[Article]:
        """The stories that appeared after `start`, each with its latest date up to `end`."""
        return [
            Article(
                id=story.id,
                title=story.title,
                abstract=story.abstract,
                category=story.section,
                published_at=moment(date),
                metadata={"simulated_traffic": True},
            )
            for story, date in zip(self._stories, self._dates(end).tolist(), strict=True)
            if date > start
        ]

    def clicks(self, start: float, end: float) -> Iterator[dict[str, Any]]:
        """Page views, from the minutes that ended after `start` and by `end`: a visit a minute."""
        for minute in range(int(start // MINUTE), int(end // MINUTE)):
            reader, rng = 1 + minute % READERS, np.random.default_rng(minute)
            ages = minute * MINUTE - self._dates(minute * MINUTE)
            big = self._appeal * np.exp2(-ages / NEWS_HALF_LIFE)
            liked = self._taste(reader) * np.exp2(-ages / INTEREST_HALF_LIFE)
            odds = FRONT_PAGE * big / big.sum() + (1 - FRONT_PAGE) * liked / liked.sum()
            count = rng.integers(1, MOST_CLICKS + 1)
            for number, row in enumerate(rng.choice(len(odds), count, False, odds)):
                yield {
                    "type": "click",
                    "user_id": f"reader-{reader}",
                    "article_id": self._stories[row].id,
                    "at": moment(MINUTE * (minute + number / MOST_CLICKS)),
                    "event_id": f"simulated-{minute}-{number}",
                }

    def write_week(self, articles: Path, clicks: Path) -> None:
        """To train on: one run through the stories, and a sample of the readers."""
        start = FIRST_DAY.timestamp()
        paper = self.articles(start, start + self._cycle)
        dates = {article.id: article.published_at for article in paper}
        sample = {f"reader-{number}" for number in range(1, READERS, SAMPLED)}
        rows = [
            {"user_id": c["user_id"], "article_id": c["article_id"], "timestamp": c["at"]}
            for c in self.clicks(start, start + self._cycle)
            if c["user_id"] in sample and c["at"] > dates[c["article_id"]]
        ]
        articles.write_bytes(b"".join(article.to_json() + b"\n" for article in paper))
        clicks.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))

    def _dates(self, now: float) -> NDArray[Any]:
        return self._turns + (now - self._turns) // self._cycle * self._cycle

    def _taste(self, reader: int) -> NDArray[Any]:
        rng = np.random.default_rng(reader)
        liked = rng.integers(len(self._stories), size=rng.integers(1, 4))
        topic, section = (
            (of[:, None] == of[liked]).any(1) for of in (self._topics, self._sections)
        )
        return np.select([topic, section], [SAME_TOPIC, SAME_SECTION], 1)
