"""The Courier as a live site: when each story appears, and what simulated readers open.

Both depend on the clock alone, so a restart continues the same site. Times are in seconds.
"""

from collections.abc import Iterator, Sequence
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
EAGERNESS, READS_ON = 8, 0.85
"""On a rail: how many stories' worth of interest a reader brings, and their chance of looking at
the next item."""


def visitor(minute: int) -> str:
    return f"reader-{1 + minute % READERS}"


class Simulation:
    def __init__(self) -> None:
        self._stories, rng = stories(), np.random.default_rng(0)
        self._rows = {story.id: row for row, story in enumerate(self._stories)}
        self._cycle = INTERVAL * len(self._stories)
        self._turns = INTERVAL * rng.permutation(len(self._stories))
        self._appeal = rng.lognormal(sigma=1.5, size=len(self._stories))
        self._topics = np.unique([s.topic for s in self._stories], return_inverse=True)[1]
        self._sections = np.unique([s.section for s in self._stories], return_inverse=True)[1]

    def articles(self, start: float, end: float, website: str = "") -> list[Article]:
        """The stories that appeared after `start`, each with its latest date up to `end`.

        With the address of the Courier's `website`, each has a link and a picture there.
        """
        return [
            Article(
                id=story.id,
                title=story.title,
                abstract=story.abstract,
                category=story.section,
                tags=story.tags,
                authors=[story.author],
                published_at=moment(date),
                url=f"{website}/stories/{story.id}" if website else None,
                metadata={"simulated_traffic": True}
                | ({"image": f"{website}/pictures/{story.id}.svg"} if website else {}),
            )
            for story, date in zip(self._stories, self._dates(end).tolist(), strict=True)
            if date > start
        ]

    def clicks(self, start: float, end: float) -> Iterator[dict[str, Any]]:
        """Page views, from the minutes that ended after `start` and by `end`: a visit a minute."""
        for minute in range(int(start // MINUTE), int(end // MINUTE)):
            odds, rng = self._odds(minute), np.random.default_rng(minute)
            count = rng.integers(1, MOST_CLICKS + 1)
            for number, row in enumerate(rng.choice(len(odds), count, False, odds)):
                yield {
                    "type": "click",
                    "user_id": visitor(minute),
                    "article_id": self._stories[row].id,
                    "at": moment(MINUTE * (minute + number / MOST_CLICKS)),
                    "event_id": f"simulated-{minute}-{number}",
                }

    def reactions(self, minute: int, rail: Sequence[str]) -> Iterator[dict[str, Any]]:
        """What that minute's visitor sees and opens of these articles, whoever chose them."""
        odds, rng = self._odds(minute), np.random.default_rng([minute, 1])
        for position, id_ in enumerate(rail[: rng.geometric(1 - READS_ON)], 1):
            interest = odds[self._rows[id_]] if id_ in self._rows else odds.mean()
            opened = rng.random() > np.exp(-EAGERNESS * interest)
            for kind in ("impression", "click")[: 1 + opened]:
                yield {
                    "type": kind,
                    "user_id": visitor(minute),
                    "article_id": id_,
                    "position": position,
                    "at": moment(MINUTE * minute),
                    "event_id": f"simulated-{minute}-{kind}-{position}",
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

    def _odds(self, minute: int) -> NDArray[Any]:
        """For each story, the chance that it is the one which that minute's visitor wants."""
        ages = minute * MINUTE - self._dates(minute * MINUTE)
        big = self._appeal * np.exp2(-ages / NEWS_HALF_LIFE)
        liked = self._taste(1 + minute % READERS) * np.exp2(-ages / INTEREST_HALF_LIFE)
        return FRONT_PAGE * big / big.sum() + (1 - FRONT_PAGE) * liked / liked.sum()

    def _dates(self, now: float) -> NDArray[Any]:
        return self._turns + (now - self._turns) // self._cycle * self._cycle

    def _taste(self, reader: int) -> NDArray[Any]:
        rng = np.random.default_rng(reader)
        liked = rng.integers(len(self._stories), size=rng.integers(1, 4))
        topic, section = (
            (of[:, None] == of[liked]).any(1) for of in (self._topics, self._sections)
        )
        return np.select([topic, section], [SAME_TOPIC, SAME_SECTION], 1)
