"""One version of the model as a worker serves it: all that a promotion replaces, in one piece."""

import errno
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from gateformer.errors import InputError
from gateformer.scratch import scratch_folder
from model_store.bundle import Bundle
from service.catalogue.catalogue import Catalogue
from service.catalogue.site import Site
from service.engine.ingestion import Encodings
from service.engine.queue import Queue
from service.engine.snapshots import Snapshots
from service.rails.serving import ServedRail
from service.recommend.job import Job
from service.recommend.recommender import Recommender
from service.recommend.warm_up import warm_up
from service.runtimes import load_runtime
from service.settings import EngineSettings
from service.stores.base import Store, StoredArticle, chunks
from service.telemetry.metrics import Metrics

MOST_REPLAYED = 50_000
COPIES = "bundles"
log = logging.getLogger("gateformer")


class ServedModel:
    def __init__(
        self,
        bundle: Bundle,
        settings: EngineSettings,
        store: Store,
        queue: Queue[Job],
        metrics: Metrics,
        shared: Path | None = None,
    ) -> None:
        """Checked and warm. `shared` is the folder through which several workers share memory."""
        self._store, self._queue = store, queue
        with _own_copy(bundle, shared) as self.bundle:
            self.runtime = load_runtime(self.bundle, settings.runtime, settings.device)
        self.recommender = Recommender(self.runtime, metrics, settings, shared)
        self._snapshots = Snapshots(shared) if shared and settings.device == "cpu" else None
        self.encodings = Encodings(self.runtime, store, metrics)
        queue.call(self.runtime.warm_up, slow=True).result()
        queue.call(partial(warm_up, self.runtime), slow=True).result()

    def read_articles(self, ids: list[str]) -> list[StoredArticle]:
        """Those that exist, each with this model's encoding."""
        found = (self._store.articles(batch, self.encodings.encoder) for batch in chunks(ids))
        return [article for batch in found for article in self.encodings.completed(batch)]

    def catalogues(self, *, share: bool) -> Iterator[Catalogue]:
        """A new catalogue after each batch of the store. Readers have their turn in between.

        The last holds every change from before the call. To `share`, hold the turn to load.
        """
        snapshots = self._snapshots if share else None
        if snapshots and (catalogue := self._from(snapshots)):
            yield catalogue
            return
        position = self._store.head()
        empty = partial(Catalogue, self.runtime, self._store.article_count())
        yield (catalogue := self._queue.call(empty).result())
        for batch in self._store.scan_articles(self.encodings.encoder):
            articles = self.encodings.completed(list({a.id: a for a in batch}.values()))
            self._queue.call(partial(catalogue.put, articles), slow=True).result()
            yield catalogue
        if snapshots:
            try:
                snapshots.save(self.bundle.identity, catalogue, position)
            except OSError as error:
                log.warning("each worker keeps a catalogue of its own: %s", error)
            else:
                yield self._from(snapshots) or catalogue

    def _from(self, snapshots: Snapshots) -> Catalogue | None:
        """Brought up to date, unless the change log is too long for that, or is broken."""
        if not (found := snapshots.open(self.bundle.identity)):
            return None
        (catalogue, position), head, ids = found, self._store.head(), set[str]()
        if head.number - position.number > MOST_REPLAYED:
            return None
        while True:
            if (changes := self._store.changes(position)[1]) is None:
                return None
            ids.update(id_ for change in changes for id_ in change.payload.get("articles", ()))
            if not changes or (position := changes[-1].position).number >= head.number:
                break
        catalogue.remove(ids)
        catalogue.put(self.read_articles([*ids]))
        return catalogue


def first_bundle(models: Path, shared: Path | None) -> Bundle:
    """A worker that replaces another joins the rest, whatever state `models` is in just now."""
    copies = shared.glob(f"{COPIES}/*") if shared else []
    return Bundle.open(next(iter(copies), models))


@contextmanager
def _own_copy(bundle: Bundle, shared: Path | None) -> Iterator[Bundle]:
    """Weights are mapped, so whatever wrote to the original would crash us or change our answers.

    Workers come one at a time and map the same copy. What is mapped outlives its folder.
    """
    with scratch_folder(shared) as scratch:
        folder = shared / COPIES / bundle.identity if shared else scratch / "bundle"
        if not all((folder / name).is_file() for name in bundle.manifest.checksums):
            try:
                (aside := scratch / "partial").mkdir()
                bundle.copy(aside)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                raise InputError(
                    f"{scratch.parent} has no room for a copy of {bundle.path}; free some, or set"
                    " TMPDIR, and then start or promote again"
                ) from None
            if shared:
                shutil.rmtree(folder.parent, ignore_errors=True)
                folder.parent.mkdir()
            aside.rename(folder)
        yield bundle.held_from(folder)


@dataclass
class Memory:
    """What an engine answers from. Its follower replaces the parts between two batches."""

    model: ServedModel
    site: Site
    rails: dict[str, ServedRail] = field(default_factory=dict)
    """Replaced and never changed, so any thread may read it."""
    edition: int = 0
    """Rises with every change that a page must show at once: all but counts and lessons."""
