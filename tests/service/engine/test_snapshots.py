"""Workers share a catalogue's memory and readers' vectors, and nothing else."""

import mmap
import shutil
from contextlib import ExitStack, closing

import pytest
from numba.core import event

from gateformer.wire.article import Article
from model_store.events.kinds import Event
from service.engine import served_model, snapshots
from service.engine.engine import Engine
from service.ranking.query import Query
from service.settings import EngineSettings
from service.stores.base import Retention

READ = Query(history=["wine-1"], k=1000, collapse_duplicates=False)


@pytest.fixture
def worker(bundle, tmp_path, clock):
    (shared := tmp_path / "shared").mkdir()
    settings = EngineSettings(model=bundle.path, state=tmp_path / "state")
    with ExitStack() as stack:
        yield lambda workers=2: stack.enter_context(
            closing(Engine(settings, shared, clock, workers))
        )


def page(engine):
    return {item["id"]: item["relevance"] for item in engine.recommend(READ)["items"]}


def is_mapped(engine):
    memory = engine.inspect(lambda catalogue: catalogue.vectors).result()
    while (base := getattr(memory, "base", getattr(memory, "obj", None))) is not None:
        memory = base
    return isinstance(memory, mmap.mmap)


def change(engine):
    engine.edit(lambda desk: desk.articles.delete("wine-2"))
    engine.put_articles([Article(id=id_, title="A comet passes") for id_ in ("new", "wine-3")])


def test_a_later_worker_maps_the_snapshot_and_takes_in_what_changed_since(worker, monkeypatch):
    change(first := worker())
    expected = page(worker(workers=1))
    assert page(first) == expected
    monkeypatch.delattr(snapshots.Snapshots, "save")
    assert page(second := worker()) == expected
    assert is_mapped(first)
    assert is_mapped(second)


def test_a_worker_changes_only_its_own_pages(worker):
    first, second = worker(), worker()
    before = page(second)
    first.inspect(lambda catalogue: catalogue.vectors.fill(0)).result()
    assert page(second) == page(worker()) == before != page(first)


@pytest.mark.parametrize("log", ["pruned", "long"])
def test_a_snapshot_that_cannot_be_brought_up_to_date_is_made_anew(worker, log, clock, monkeypatch):
    change(first := worker())
    if log == "pruned":
        clock.now += 10
        first.prune(Retention(1e9, 1e9, 1e9, 1))
    else:
        monkeypatch.setattr(served_model, "MOST_REPLAYED", 1)
    assert page(second := worker()) == page(worker(workers=1))
    assert is_mapped(second)


def test_with_no_room_for_a_snapshot_a_worker_says_so_and_serves(worker, monkeypatch, caplog):
    monkeypatch.setattr(snapshots, "_write_sparse", lambda path, _: shutil.copy(path, path))
    assert page(engine := worker()) == page(worker(workers=1))
    assert not is_mapped(engine)
    assert "each worker keeps a catalogue of its own" in caplog.text


def test_a_returning_reader_costs_no_inference_on_any_worker(worker):
    first, second = worker(), worker()

    def misses_after_a_feed(engine):
        engine.recommend(Query(user_id="ada"))
        return engine.metrics.reader_misses._value.get()

    first.add_events([Event("click", "ada", "wine-1", 1)])
    assert [misses_after_a_feed(engine) for engine in (first, second, first)] == [1, 0, 1]
    first.add_events([Event("click", "ada", "wine-2", 2)])
    assert [misses_after_a_feed(engine) for engine in (second, first)] == [1, 1]


def test_no_reader_waits_for_a_loop_to_be_compiled(worker, clock):
    engine = worker()
    shown = [
        Event(kind, "ada", "wine-1", clock.now, 1, None, "r") for kind in ("impression", "click")
    ]
    engine.add_events([*shown, Event("impression", "ada", "wine-2", clock.now, 2, None, "r")])
    with event.install_recorder("numba:compiler_lock") as compiling:
        for fields in [{}, {"candidates": ["wine-2"]}, {"ranker": "most_read", "variety": 1}]:
            engine.recommend(Query(user_id="ada", **fields), explain=True)
        change(engine)
        engine.recommend(Query(history=["new"], recall="hybrid"))
    assert not compiling.buffer
