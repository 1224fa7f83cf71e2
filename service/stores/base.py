"""The store's contract. Times are seconds since 1970; every method may raise `StoreError`.

A store holds articles, documents, batches of events, readers' states and counters. It reads none
of the last four: `service.stores.events` gives them their meaning.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, NamedTuple, Protocol

from gateformer.errors import InputError
from model_store.events.kinds import Bucket
from model_store.feed.counts import DAY

FORMAT = 4
AWAITED_SECONDS = DAY
"""Events may come before their article. Its id is awaited for so long."""
YEAR = 365 * DAY
CHUNK = 500
"""The rows of one step of a long job, between which others get their turn."""
CHANGES = 50
"""The most entries in one read of the log. One may hold the increments of 10,000 events."""
REVISED = "revised_at"
"""A stored article may have this beside its fields: who read it before then has not read it."""
PINS, RAILS, LEARNED, JOBS, EDITS = "pins", "rails", "learned", "jobs", "edits"
"""The kinds of document. The site's pins and its weights are one each, whose name is empty.
Edits are named by their article's id, and written with it."""

TABLES = {
    "head": "latest_event, encoder",
    "documents": "kind, name, body",
    "buckets": "family, bucket, touched_at",
    "counters": "family, bucket, key, name, amount",
    "readers": "user_id, seen_at, lasting, recent",
    "batches": "user_id, received_at, body",
    "articles": "id, text_hash, stored_at, body",
    "deleted": "id, at",
    "encodings": "encoder, text_hash, encoding",
}
"""What moves between stores: all but the change log, the marks and the awaited ids."""
TableRows = tuple[str, Sequence[Sequence[Any]]]
"""The name of one of `TABLES`, and some of its rows. A reader's batches are in order of arrival."""


class StoreError(InputError):
    """The store cannot be reached or refused the work. A write that raises is not acknowledged."""


class BeingFilled(StoreError):
    """Another process is seeding, restoring or upgrading the store."""


class ReadOnly(StoreError):
    """The store is a replica."""


class Full(StoreError):
    """The disk, or Redis's memory, has no room."""


def check_format(found: int, where: str) -> None:
    if found > FORMAT:
        raise StoreError(
            f"{where} has store format {found}, and this release reads up to {FORMAT}; upgrade"
            " gateformer"
        )


class Upload(NamedTuple):
    id: str
    body: bytes
    text_hash: str
    encoding: bytes | memoryview


class StoredArticle(NamedTuple):
    id: str
    body: bytes
    stored_at: float
    encoding: bytes | memoryview | None
    """By the article encoder that was asked for, if it has read this text."""


class Record(NamedTuple):
    """All that is held under an article's id. What is absent is empty."""

    body: bytes
    edits: bytes
    deleted_at: Any
    """In the store's own form; None unless it was deleted, and has not been put since."""


class Document(NamedTuple):
    kind: str
    name: str
    body: bytes
    """Empty to remove it."""
    over: bytes | None = None
    """The body that it must replace. An empty one means that there must be none."""


class State(NamedTuple):
    """Of one reader. `recent` goes with their last batch, and the whole when they are long idle."""

    version: Any = None
    """What the store needs to tell that it has changed; None if nothing is held."""
    lasting: bytes = b""
    recent: bytes = b""


class Batch(NamedTuple):
    """Some of one reader's events that arrived together, as `service.stores.batches` packs them."""

    user_id: str
    body: bytes
    event_ids: Sequence[str]


class Found(NamedTuple):
    """What the store holds of the things that some events name."""

    states: dict[str, State]
    event_ids: set[str]
    unknown: set[str]
    """The articles that it lacks."""
    unawaited: set[str]
    """Of those."""
    awaited_count: int


class Commit(NamedTuple):
    states: Mapping[str, State]
    """Each with the version that it was made from."""
    batches: Sequence[Batch] = ()
    increments: Sequence[Bucket] = ()
    awaited: Collection[str] = ()
    latest: float | None = None
    """The time of the latest event that the feed must know of."""
    outcomes: Sequence[Bucket] = ()
    """For the change log alone."""
    idle: bool = False
    """Its readers did nothing, so those who are held are kept no longer for it."""


class Position(NamedTuple):
    """A place in the change log.

    Each entry has a random token and names the one before it. That is how a follower tells a
    log that was trimmed, flushed or rolled back from one that has simply moved on.
    """

    number: int = 0
    token: str = ""


class Change(NamedTuple):
    position: Position
    previous: str
    payload: dict[str, Any]
    """The ids of `articles` that changed; or the names of documents, under their kind; or a
    commit's `increments`, `outcomes` and `latest`."""


class Retention(NamedTuple):
    """How long each kind is kept after the store last received it."""

    events: float
    readers: float
    articles: float
    changes: float

    @property
    def deletions(self) -> float:
        """A feed may go on listing a story for longer than a site keeps its articles."""
        return max(self.articles, YEAR)


class Store(Protocol):
    """Each write is atomic, durable once it returns, and adds one entry to the change log.

    Erasing a reader and pruning go in steps. If one is cut short, calling it again ends it.
    Only `dump`, `upgrade` and `fill` work on a store of an older format.
    """

    concurrent_reads: int = 4
    """Of readers: how many at once are worth while."""
    tries_without_turn: int = 0
    """How often a commit should be tried beside other writers, before it takes a `turn`."""
    name: str
    """For messages. It holds no password."""

    def format(self) -> int: ...

    def records(self, ids: Sequence[str]) -> dict[str, Record]: ...

    def write_articles(
        self,
        uploads: Sequence[Upload],
        encoder: str,
        now: float,
        *,
        deleting: Sequence[str] = (),
        documents: Sequence[Document] = (),
        over: Mapping[str, Record] = {},
    ) -> bool:
        """False, with nothing changed, if a record or a document that it was to go `over` has."""

    def articles(self, ids: Sequence[str], encoder: str) -> list[StoredArticle]:
        """Those of these articles that exist."""

    def article_count(self) -> int: ...

    def scan_articles(self, encoder: str) -> Iterator[list[StoredArticle]]:
        """Every article, a chunk at a time. One may come twice."""

    def encodings(self, encoder: str, text_hashes: Sequence[str]) -> dict[str, bytes]: ...

    def put_encodings(self, encoder: str, encodings: Mapping[str, bytes]) -> None:
        """Cache what another article encoder made of stored articles. This is not a change."""

    def adopt_encoder(self, encoder: str) -> None:
        """On a change, remove the encodings of all but this one and the one that it follows."""

    def documents(self, kind: str, names: Sequence[str] | None = None) -> dict[str, bytes]:
        """Those of these that exist, or all."""

    def marks(self) -> dict[str, float]:
        """Numbers that the store's upkeep notes for itself. No backup holds them."""

    def put_marks(self, **marks: float) -> None:
        """This is not a change."""

    def look_up(
        self, user_ids: Sequence[str], event_ids: Sequence[str] = (), articles: Sequence[str] = ()
    ) -> Found:
        """For a commit."""

    def commit(self, commit: Commit, now: float) -> bool:
        """False, with nothing changed, if a state has another version or an event's id is known."""

    def turn(self) -> AbstractContextManager[object]:
        """While a thread has the turn, no other commits."""

    def state(self, user_id: str) -> State:
        """For a feed, which no write must hold up."""

    def batches(self, user_id: str) -> Iterator[tuple[float, bytes]]:
        """When each arrived, and its body, in order of arrival."""

    def delete_reader(self, user_id: str, *, scrub: bool = True) -> bool:
        """Remove all that names the reader. `scrub` has it cleared from the store's files too."""

    def families(self) -> list[str]: ...

    def read_counters(self, family: str, start: float, end: float) -> Iterator[tuple[int, Bucket]]:
        """The buckets that start in this closed range, in order, each after the log's number at
        the instant when it was read."""

    def drop_counters(self, family: str, before: float = math.inf) -> None:
        """The buckets that were last added to before this time."""

    def latest(self) -> tuple[Position, float | None]:
        """The log's head, and the greatest `latest` of any commit."""

    def log(self, after: int) -> tuple[Position, list[Change]]:
        """The head of the change log, and some of the entries that follow `after`."""

    def holds_expired(self, retention: Retention, now: float) -> bool:
        """Whether `prune` would remove an article, a reader or an event."""

    def prune(self, retention: Retention, now: float) -> Counter[str]:
        """Remove what has outlived its retention, and encodings of texts that no article has.

        Returns how many `articles` and `readers` went.
        """

    def dump(self, tables: Collection[str] = TABLES) -> Iterator[TableRows]:
        """In the store's own format, and all of it if that is an older one. The counters are
        exactly those of the batches and the readers that come with them."""

    def fill(self, contents: Iterable[TableRows], *, replace: bool = False) -> bool:
        """Give these contents to a store that was never written to, or with `replace` to any.

        Nobody sees a part of them. The log starts anew, so every follower reloads.
        """

    def upgrade(self, convert: Callable[[], Callable[[], Iterable[TableRows]]]) -> None:
        """Bring an older format to this one. `convert` is called once the older release can write
        no more, and returns what reads the contents in this format. A failure changes nothing."""

    def check_writable(self) -> None:
        """Raises `ReadOnly` or `Full`."""

    def scrub(self) -> None:
        """Clear what is left of erased readers from the store's files. Call it often."""

    def close(self) -> None: ...

    def expect_data(self) -> None:
        """From now on, a store that is found empty has lost its data, and takes only a `fill`."""
        return

    def check_room(self, contents: Iterable[TableRows]) -> None:
        """Raises `Full` where a `fill` would remove what is held, and then find no room."""
        return

    def risks(self) -> list[str]:
        """The settings of the store's own by which it could lose an acknowledged write."""
        return []

    def put_documents(self, documents: Sequence[Document], now: float) -> bool:
        return self.write_articles([], "", now, documents=documents)

    def put_document(
        self, kind: str, name: str, body: bytes, now: float, *, over: bytes | None = None
    ) -> bool:
        return self.put_documents([Document(kind, name, body, over)], now)

    def head(self) -> Position:
        return self.log(2**62)[0]

    def changes(self, after: Position) -> tuple[Position, list[Change] | None]:
        """The head, and the next entries: None if the log does not continue from `after`."""
        head, changes = self.log(after.number)
        continued = changes[0].previous if changes else head.token
        return head, changes if continued == after.token else None

    def counters_at(
        self, position: Position, families: Iterable[str], start: float, end: float
    ) -> Iterator[Bucket]:
        """As they stood at a position. One read of them all would hold up the store. So each bucket
        is read on its own, and what the log says was added to it since is taken off again."""
        late: dict[tuple[str, int], Counter[tuple[str, str]]] = defaultdict(Counter)
        for family in families:
            for read_at, bucket in self.read_counters(family, start, end):
                while position.number < read_at:
                    if not (changes := self.changes(position)[1]):
                        raise StoreError("the store was replaced while it was being read")
                    for change in (c for c in changes if c.position.number <= read_at):
                        position = change.position
                        for *which, rows in change.payload.get("increments", ()):
                            late[*which].update({(key, name): n for key, name, n in rows})
                if added := late.get(bucket[:2]):
                    rows = [(key, name, n - added[key, name]) for key, name, n in bucket.rows]
                    bucket = bucket._replace(rows=[row for row in rows if row[2]])
                if bucket.rows:
                    yield bucket


def logged(commit: Commit) -> dict[str, Any]:
    """A commit's entry in the change log. It names no reader."""
    increments, outcomes = ([*map(tuple, some)] for some in (commit.increments, commit.outcomes))
    return {"increments": increments, "outcomes": outcomes, "latest": commit.latest}


def logged_names(documents: Sequence[Document], articles: Sequence[str] = ()) -> dict[str, Any]:
    named = {"articles": [*articles]} if articles else {}
    for document in documents:
        named.setdefault(document.kind, []).append(document.name)
    return named


def chunks(items: Iterable[Any], size: int = CHUNK) -> Iterator[list[Any]]:
    rest = iter(items)
    while some := [*islice(rest, size)]:
        yield some
