"""One mailing: a letter for each reader, and then the record of what each was sent.

No store takes that record in one step. So a document marks the mailing as unfinished until the
letters are safely written, and later mailings take what such a one recorded for unsent.
"""

import re
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from gateformer.errors import InputError
from model_store.events.kinds import Event
from model_store.events.reports import arm_of
from model_store.events.state import Lasting, ReaderState
from service.engine.engine import Engine, new_request_id
from service.public.links import Link, Links
from service.ranking.query import Query, Selection
from service.recommend.job import Answer, Job

UNFINISHED = "unfinished_mailings"
WEB_ADDRESS = re.compile("https?://", re.IGNORECASE)


class Entry(NamedTuple):
    """What the record needs of one letter."""

    user_id: str
    request_id: str
    was_known: bool
    """Then a reader whom the store lacks by the end has been erased meanwhile."""
    is_reported: bool
    articles: Sequence[str] = ()


class Mailing:
    def __init__(self, engine: Engine, query: Query, address: str, links: Links) -> None:
        """`address` is the service's public one. With none, no click could reach a report."""
        self._engine, self._query, self._address, self._links = engine, query, address, links
        self._id, self._now = secrets.token_hex(4), int(engine.clock())
        self._unfinished = engine.store.documents(UNFINISHED).keys()
        self.counts = Counter[str]()
        """Of `letters`, of those that are `empty`, and of items that are `unlinked`."""

    def letters(self, readers: Sequence[str], only_known: bool) -> Iterator[tuple[Answer, Entry]]:
        """This changes nothing in the store."""
        self._engine.follower.poll()  # a mailing can take minutes, in which stories are taken down
        asked = [
            (entry, self._engine.submit(job))
            for entry, job in map(self._job, readers)
            if entry.was_known or not only_known
        ]
        answers = [(entry, answer.result()) for entry, answer in asked]
        ids = {item["id"] for _, answer in answers for item in answer["items"]}
        articles = self._engine.inspect(lambda held: {id_: held.find(id_) for id_ in ids}).result()
        for entry, answer in answers:
            items = answer["items"]
            for position, item in enumerate(items, 1):
                item["abstract"] = (articles[item["id"]] or {}).get("abstract", "")
                item["link"] = self._link(entry, item, position)
            self.counts.update(letters=1, empty=int(not items))
            letter = {"user_id": entry.user_id} | answer
            yield letter, entry._replace(articles=[item["id"] for item in items])

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """What is recorded inside holds only if all inside succeeds."""
        self._engine.store.put_document(UNFINISHED, self._id, b"{}", self._now)
        yield
        self._engine.store.put_document(UNFINISHED, self._id, b"", self._now)

    def record(self, entries: Sequence[Entry]) -> None:
        """As impressions that the report counts, and that neither the feed nor training sees."""
        shown = Event("impression", "", "", self._now, uncounted=True, mailing=self._id)
        events = [
            shown._replace(
                user_id=entry.user_id,
                article_id=article,
                position=position,
                request_id=entry.request_id,
                unreported=not entry.is_reported or None,
            )
            for entry in entries
            for position, article in enumerate(entry.articles, 1)
        ]
        new = {entry.user_id for entry in entries if not entry.was_known}
        self._engine.events.add_mailed(
            events, self._engine.clock(), lambda user_id, held: user_id in new or held != Lasting()
        )

    def _job(self, user_id: str) -> tuple[Entry, Job]:
        held = ReaderState(self._engine.store.state(user_id).lasting).lasting
        query = self._query.model_copy(update={"user_id": user_id})
        job = self._engine.job(query, new_request_id(), trusted=True, explain=True)
        if job.degraded:  # a page can be asked for again, and a letter cannot
            raise InputError(f"the answers are degraded: {', '.join(job.degraded)}")
        sent, is_reported = list[str](), bool(self._address)
        for request_id, (mailing, articles) in held.letters.items():
            if mailing not in self._unfinished:
                sent += articles
            elif arm_of(request_id) == arm_of(job.request_id):
                job.request_id, is_reported = request_id, False  # the report has this view already
        job.contributions, job.narrowing = False, Selection.model_construct(exclude=sent)
        # A dismissal also keeps out the story's copies, but no reason can cite such an article.
        job.dismissed = [*job.dismissed, *set(sent) - {click.article_id for click in job.clicks}]
        return Entry(user_id, job.request_id, held != Lasting(), is_reported), job

    def _link(self, entry: Entry, item: dict[str, Any], position: int) -> str | None:
        if not WEB_ADDRESS.match(url := item["url"] or ""):
            self.counts["unlinked"] += 1
            return None
        link = Link(entry.user_id, entry.request_id, item["id"], position, self._now, url)
        return self._address + self._links.path_of(link) if self._address else url
