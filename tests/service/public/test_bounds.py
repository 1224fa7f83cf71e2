from concurrent.futures import ThreadPoolExecutor

import pytest

from model_store.events.kinds import Event
from model_store.feed.counts import DAY
from service.public import day_table
from service.public.bounds import FEW, SAY, TEST_PAGES, Bounds
from service.public.day_table import DayTable

OFFICE = "c0000201"


@pytest.fixture
def worker(tmp_path, clock):
    return lambda: Bounds(DayTable(b"secret", clock, tmp_path))


def counted(bounds, *events, address=OFFICE):
    return [event for event in bounds.marked(events, address) if not event.uncounted]


def view(user_id, article_id="a"):
    return Event("click", user_id, article_id, 1)


def test_all_workers_together_give_an_address_a_few_places(worker):
    def flood(name):
        bounds = worker()
        return sum(len(counted(bounds, view(f"{name} {n}", str(n % 20)))) for n in range(200))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(flood, "abcd")) == 20 * FEW


def test_an_address_is_forgotten_in_a_day_and_is_never_written_down(worker, clock, tmp_path):
    bounds, readers = worker(), [*map(view, "abcdef")]
    assert counted(bounds, *readers) == readers[:FEW]
    assert counted(bounds, *readers[FEW:], address="another") == readers[FEW:]
    assert OFFICE.encode() not in (tmp_path / "addresses").read_bytes()
    clock.now += DAY - 1
    assert counted(bounds, *readers[FEW:]) == []
    clock.now += 1
    bounds.forget_if_due()
    assert not (tmp_path / "addresses").read_bytes()[24:].strip(b"\0")
    assert counted(bounds, *readers[FEW:]) == readers[FEW:]


def test_an_address_cannot_clear_its_bound_by_filling_the_table(worker, monkeypatch):
    monkeypatch.setattr(day_table, "PLACES", 4 * SAY)
    bounds = worker()
    counted(bounds, *map(view, "abc"))
    for page in range(SAY // 10):
        shown = [Event("impression", "", f"{page} {n}", 1, n, None, str(page)) for n in range(40)]
        counted(bounds, *shown)
        bounds.view_of_shared(OFFICE, str(page), "impression")
    assert counted(bounds, view("d")) == []


def test_an_address_passes_an_article_over_only_a_few_times_whatever_its_tokens(worker):
    shown = [Event("impression", f"fake {n % FEW}", "a", 1, 1, None, str(n)) for n in range(30)]
    assert counted(worker(), *shown) == shown[:FEW]


def test_a_full_table_starts_again(worker, monkeypatch):
    monkeypatch.setattr(day_table, "PLACES", 64)
    bounds = worker()
    assert all(counted(bounds, view(""), address=str(number)) for number in range(200))


def test_one_token_has_only_so_many_pages_in_a_test_and_all_on_a_plain_rail(worker):
    for variant, reported in [("0", TEST_PAGES), ("-", 100)]:
        clicks = [view("ada")._replace(request_id=f"{n}~home~a1~{variant}") for n in range(100)]
        assert sum(not event.unreported for event in worker().marked(clicks, OFFICE)) == reported
