"""The fold alone. `tests/service/stores/test_counting.py` holds the stores to its rules."""

import random

from model_store.events.fold import fold
from model_store.events.kinds import Event
from model_store.events.state import ReaderState
from model_store.events.traffic import MOST_TALLIES
from model_store.feed.counts import DAY
from service.stores import batches


def click(article_id, at=1, **fields):
    return Event("click", "ada", article_id, at, **fields)


def test_a_crawlers_state_stops_growing():
    rng, state, sizes = random.Random(0), ReaderState(), []
    kinds = {"impression": 600, "click": 600, "dismiss": 2000, "goal": 150, "dwell": 200}
    for day in range(1000, 1009):
        events = [
            Event(kind, "crawler", name, day * DAY, 1, None, f"{name}~rail~{test:08x}~0", name)
            for kind, count in kinds.items()
            for name, test in ((rng.randbytes(8).hex(), rng.getrandbits(32)) for _ in range(count))
        ]
        fold(state, [event._replace(seconds=9) for event in events], day * DAY)
        sizes.append(sum(map(len, state.packed())))
    assert max(sizes[6:]) < 1.02 * sizes[5] < 500_000


def test_a_flood_of_other_events_does_not_lift_the_limit_on_a_reader():
    state = ReaderState()
    assert fold(state, [click("a")], 0)
    fold(state, [click(str(number)) for number in range(2 * MOST_TALLIES)], 0)
    assert not fold(state, [click("a"), click("b")], DAY)
    assert fold(state, [click("b")], 4 * DAY)


def test_what_arrived_on_an_expired_day_is_forgotten():
    state = ReaderState()
    for day, article_id in enumerate("ab"):
        fold(state, [Event("impression", "ada", article_id, 1, 1, None, "r")] * 8, day * DAY)
    state.recent.forget(1)
    assert {entry[0] for entry in state.recent.shown} == {"b"}
    again = [Event("impression", "ada", article_id, 1, 1, None, "r") for article_id in "ab"]
    assert [name for _, _, _, name, _ in fold(state, again, DAY)] == ["impression 1 a"]


def test_a_log_that_is_loaded_again_after_its_ids_expired_doubles_no_history():
    state, log = ReaderState(), [click(id_, at, event_id=id_) for at, id_ in enumerate("abc")]
    for day in (0, 40):
        state = ReaderState(state.packed()[0])
        fold(state, log, day * DAY)
    assert state.lasting.history == [["a", 0], ["b", 1], ["c", 2]]


def test_a_later_releases_fields_need_no_migration():
    state = ReaderState(b'{"minutes": 3}', b'{"mood": "calm"}')
    fold(state, [click("a")], 0)
    assert b'"minutes":3' in state.packed()[0]
    assert b'"mood":"calm"' in state.packed()[1]
    later = b'[["scroll"],["a"],[1],[null],[null],[null],[null],[null],[null],[null],[null],[40]]'
    assert batches.unpacked("ada", later) == [Event("scroll", "ada", "a", 1)]
    assert fold(state, batches.unpacked("ada", later), 0) == []
