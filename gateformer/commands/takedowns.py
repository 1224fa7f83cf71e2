"""Withdrawing stories, and asking a site in turn whether their pages are still there.

A withdrawn story has expired by its source's word, so it keeps its readers and can come back.
"""

import random
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import ValidationError

from gateformer.commands.held import Held
from gateformer.errors import InputError, warn
from gateformer.files.feeds.web import GONE, Web
from gateformer.wire.article import Article

WHY, PAGE_GONE = "withdrawn", "its page is gone"
"""The key in its metadata, and the one reason that a page which answers again undoes."""
PER_ROUND, NEWEST, SECONDS_EACH = 20, 100, 1
FEW, MOST_GONE = 3, 0.75


def withdrawn(article: Article, why: str) -> Article:
    ended = datetime.now(UTC) - timedelta(minutes=1)  # the service's clock may be behind
    article = article.model_copy(update={"expires_at": ended.replace(microsecond=0)})
    with suppress(ValidationError):  # its metadata is full
        return Article.model_validate(vars(article) | {"metadata": article.metadata | {WHY: why}})
    return article


def restored(article: Article) -> Article:
    metadata = {key: value for key, value in article.metadata.items() if key != WHY}
    return article.model_copy(update={"expires_at": None, "metadata": metadata})


def is_withdrawn(article: Article) -> bool:
    return WHY in article.metadata and has_ended(article)


def is_page_gone(article: Article | None) -> bool:
    return bool(article and article.metadata.get(WHY) == PAGE_GONE)


def has_ended(article: Article) -> bool:
    return bool(article.expires_at and article.expires_at <= datetime.now(UTC))


class PageChecks:
    """The stories come from the service, so that a restart forgets only whose turn it is."""

    def __init__(self, web: Web) -> None:
        self._web, self._next_round = web, 0.0
        self._asked_at: dict[str, float] = {}
        self.urgent = set[str]()
        """The ids to ask about first."""

    def changes(self, held: Held, listed: Collection[str]) -> Iterator[Article]:
        """One round, if it is due: stories to withdraw, and those whose page is back."""
        if time.monotonic() < self._next_round:
            return
        stories = self._in_turn(held, listed)
        there, missing = list[Article](), list[Article]()
        try:
            for story in stories:
                self._asked_at[story.id] = time.monotonic()
                if (status := self._status(story)) == 200:
                    there.append(story)
                elif status in GONE and not is_page_gone(story):
                    missing.append(story)
            missing = self._confirmed(missing, there)
        except InputError as error:
            warn(f"the check for removed stories stops until the next read: {error}")
            missing = []
        self._next_round = time.monotonic() + len(stories) * SECONDS_EACH
        self.urgent = {story.id for story in missing} | self.urgent - {s.id for s in stories}
        for story in missing:
            if sent := held.as_sent(story.id):
                yield withdrawn(sent, PAGE_GONE)
        for story in filter(is_page_gone, there):
            if (sent := held.as_sent(story.id)) and is_page_gone(sent):
                yield restored(sent)

    def _in_turn(self, held: Held, listed: Collection[str]) -> list[Article]:
        """Half are of the newest. Chance breaks ties, so that runs from cron reach them all."""
        now = datetime.now(UTC)
        stories = [
            story
            for story in held.after_writing()
            if (story.published_at or now) <= now
            and (is_page_gone(story) or not has_ended(story))
            and self._web.owns(story.url)
        ]
        self._asked_at = {story.id: self._asked_at.get(story.id, 0) for story in stories}
        self.urgent &= self._asked_at.keys()

        # A removed story has as a rule left the feed, and is recent.
        suspects = sorted(stories, key=lambda story: story.id in listed)
        luck = {story.id: random.random() * rank for rank, story in enumerate(suspects)}

        def turn(story: Article) -> tuple[bool, float, float]:
            return story.id not in self.urgent, self._asked_at[story.id], luck[story.id]

        newest = sorted(stories[:NEWEST], key=turn)[: PER_ROUND // 2]
        chosen = {story.id for story in newest}
        others = sorted((story for story in stories if story.id not in chosen), key=turn)
        return [*newest, *others][:PER_ROUND]

    def _confirmed(self, missing: list[Article], there: list[Article]) -> list[Article]:
        """Each must be missing again, after another story's page has answered again."""
        if not missing:
            return []
        is_most = len(missing) > max(FEW, MOST_GONE * (len(missing) + len(there)))
        if is_most or not there or self._status(there[0]) != 200:
            warn(
                f"{missing[0].url} is missing, but so are most of the site's stories, or none"
                " answers; that is taken for a fault of the site, and nothing is withdrawn"
            )
            return []
        return [story for story in missing if self._status(story) in GONE]

    def _status(self, story: Article) -> int | None:
        if (status := self._web.status(story.url or "")) in (429, 503):
            raise InputError(f"{story.url} answered {status}")
        return status
