"""The widget reports for visitors with no identity, and keeps nothing of them."""

import pytest

from tests.servers import eventually
from tests.service.widget.visits import STORIES, new_rail, rail

FIRST = STORIES[0]["id"]
HALVES = [{"name": name, "share": 0.5} for name in "ab"]


def figures(site, name):
    rows = site.service.get(f"/rails/{name}/report").json()["variants"]
    return [sum(row[key] for row in rows) for key in ("readers", "impressions", "clicks")]


def test_a_passer_by_is_in_the_report_and_nothing_is_kept_in_the_browser(visit, site):
    visit.open(rail(name := new_rail(site, variants=HALVES), current=FIRST))
    assert visit.events("click") == [{"type": "click", "article_id": FIRST}]
    eventually(lambda: figures(site, name) == [1, 4, 0])
    visit.items.first.get_by_role("link").click(button="middle")
    visit.page.bring_to_front()
    gone = visit.ids()[-1]
    visit.items.last.get_by_role("button").click()
    visit.call("goal('subscribe')")
    assert (gone in visit.ids(), visit.events("dismiss")) == (False, [])
    assert visit.named_events() == visit.sent("readers") == visit.kept() == []
    eventually(lambda: figures(site, name) == [1, 5, 1])  # the fifth has taken its place
    rows = site.service.get(f"/rails/{name}/report").json()["variants"]
    assert [row["goals"] for row in rows if row["goals"]] == [{"subscribe": 1}]


def test_a_reload_is_no_second_view(visit):
    visit.open(rail(current=FIRST)).page.reload()
    assert visit.loaded().events("click") == []


def test_a_page_can_turn_it_off_and_readers_are_still_reported(visit):
    visit.stop_clock()
    visit.open(rail(current=FIRST), count="no").wait(5000)
    visit.call("goal('subscribe')")
    assert visit.sent("events") == []
    visit.say("yes")
    assert visit.named_events()


@pytest.mark.parametrize("variants", [[], HALVES], ids=["plain", "in a test"])
def test_a_cached_rail_is_shared_unless_it_is_in_a_test_and_each_view_counts(visit, site, variants):
    name = new_rail(site, variants=variants)
    answer = site.service.get(f"/public/rails/{name}", params={"current": FIRST}).json()
    allowed = {"Access-Control-Allow-Origin": "*"}
    visit.page.route("**/public/rails/*", lambda call: call.fulfill(json=answer, headers=allowed))
    for views in (1, 2):
        visit.open(rail(name, current=FIRST, cached=""))
        assert visit.sent(f"rails/{name}?current={FIRST}&language=en")
        assert len(visit.sent("recommend")) == bool(variants)
        eventually(lambda views=views: figures(site, name) == [views, 4 * views, 0])
    assert len({call["view"] for call in visit.sent("events")}) == 1
