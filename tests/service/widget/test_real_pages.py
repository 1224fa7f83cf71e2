"""The widget on a real site's pages: editions, awkward layouts, apps, and a service that fails."""

import json
import re
import uuid
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.servers import eventually
from tests.service.widget.visits import STORIES, member_token, new_rail, rail

FIRST, SECOND = (story["id"] for story in STORIES[:2])
MANUAL = (Path(__file__).parents[3] / "docs/widget.md").read_text("utf-8")
OWN = '<p><a href="/most-read">Our most read</a></p>'
ROUTER = """
addEventListener("click", (event) => {
  const link = event.composedPath().find((node) => node.href);
  if (!link) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  document.querySelector("[current]")?.setAttribute("current", link.href.split("/").pop());
});"""


def from_manual(heading, language):
    """The first example under a heading."""
    example = re.search(rf"# {heading}\n.*?```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]
    return example.replace("https://recs.example", "/recs").replace(
        "<gateformer-rail ", '<gateformer-rail timeout="60000" '
    )


def tagged(*tags):
    return {story["id"] for story in STORIES if {*tags} <= {*story["tags"]}}


def articles(events):
    return [event["article_id"] for event in events]


def retried(visit, check):
    """The stopped clock moves until the widget has tried again."""
    eventually(lambda: visit.wait(3000) or check())


def goals(site, name):
    return site.service.get(f"/rails/{name}/report").json()["variants"][0]["goals"]


# The manual's recipes


def test_an_edition_and_a_paywall_narrow_one_rail_until_the_reader_subscribes(visit, site):
    name = new_rail(site, query={"k": 20, "categories": ["news"], "collapse_duplicates": False})

    def shown(markup):
        return {*visit.open(markup.replace('"home"', f'"{name}"'), script="/recs").ids()}

    assert shown(from_manual("Editions", "html")) == tagged("north")
    assert shown(from_manual("A paywall", "html")) == tagged() - tagged("premium")
    visit.page.evaluate(f"async () => {{ {from_manual('A paywall', 'js')} }}")
    expect(visit.items).to_have_count(len(STORIES))
    eventually(lambda: goals(site, name) == {"subscribe": 1})

    listed = json.dumps(["east, west"]).replace('"', "&quot;")
    both = rail(
        tags=listed, cached="", categories="news, <i>odd</i>", **{"exclude-tags": "premium"}
    )
    assert shown(both) == tagged("east, west") - tagged("premium")
    assert visit.sent("recommend") == []
    for narrow in (rail(tags="[north"), rail(**{"exclude-categories": "news"})):
        assert shown(narrow) == set()


def test_following_an_author_raises_their_story_and_the_reason_says_so(visit):
    shown = visit.open(rail(cached="")).ids()
    story = next(each for each in STORIES if each["id"] not in shown)
    recipe = from_manual("Following", "js").replace("Ines Varrow", story["authors"][0])
    visit.page.evaluate(f"() => {{ {recipe} }}")
    card = visit.items.filter(has_text=story["title"])
    expect(card.locator("[part=reason]")).to_contain_text(story["authors"][0])


def test_signing_out_empties_a_members_rails_at_once_while_the_service_hangs(visit, site):
    inner = f'<div><template shadowrootmode="open">{rail("more")}</template></div>'
    visit.open(rail(inside=OWN) + inner, script="/recs", token=member_token(uuid.uuid4().hex))
    expect(visit.items).to_have_count(8)
    site.faults["recommend"] = "hangs"
    visit.page.evaluate("void document.querySelector('gateformer-rail').refresh()")
    visit.page.evaluate(f"() => {{ {from_manual('Signing out', 'js')} }}")
    assert visit.items.count() == 0
    assert visit.page.get_by_role("link", name="Our most read").is_visible()


# Loading


def test_a_service_that_hangs_holds_up_nothing_of_the_pages(visit, site):
    site.faults["widget.js"] = "hangs"
    own = visit.script(
        """import("/recs/widget.js").then(({ goal }) => goal("early")).catch(() => {});
        addEventListener("DOMContentLoaded", () => (document.title = "Whole"));"""
    )
    site.pages["/guide"] = "text/html", from_manual("The guide", "html") + own
    visit.page.goto(f"{site.url}/guide", wait_until="domcontentloaded")
    assert visit.page.title() == "Whole"


def test_a_widget_that_comes_before_the_page_is_whole_waits_for_it(visit):
    held = []
    visit.page.route("**/slow.js", lambda route: held.append(route))
    template = '<script src="/slow.js"></script><template><h3 part="title"></h3></template>'
    agree = visit.script("document.documentElement.dataset.gateformerConsent = 'yes'")
    visit.open(rail(inside=template, current=FIRST) + agree, wait=False)
    eventually(lambda: visit.page.evaluate("!!customElements.get('gateformer-rail')") and held)
    assert visit.sent("recommend") == []
    held[0].fulfill(content_type="text/javascript")
    expect(visit.items.get_by_role("heading")).to_have_count(4)
    assert visit.named_events() == visit.sent("events") != []


def test_a_page_with_no_async_can_still_import_the_widget_and_call_it_at_once(visit, site):
    own = visit.script(f'import {{ goal }} from "{visit.service}/widget.js"; await goal("now");')
    visit.open(rail(name := new_rail(site)) + own, loading="")
    eventually(lambda: goals(site, name) == {"now": 1})


def test_a_page_may_exclude_more_than_a_request_can_hold(visit):
    def shown(others, last):
        return {*visit.open(rail(exclude=" ".join([*others, *last]))).ids()}

    assert shown(map(str, range(501)), tagged() - {FIRST}) == {FIRST}
    assert shown((f"{n:0200}" for n in range(2000)), tagged()) == set()
    expect(visit.page.locator("gateformer-rail")).to_have_attribute("state", "empty")


# Layout


def test_it_fits_a_template_with_large_pictures_a_tab_that_was_hidden_and_a_centred_column(visit):
    visit.open(
        f"""<section>{from_manual("Your own markup", "html")}</section>
        <section hidden>{rail()}</section><section class="centred">{rail()}</section>""",
        """gateformer-rail[timeout]:has(template) { min-height: 12em }
        .centred { display: flex; flex-direction: column; align-items: center }""",
    )
    expect(visit.page.locator("img").first).to_have_js_property("naturalWidth", 1200)
    visit.page.evaluate("document.querySelector('section[hidden]').hidden = false")
    for section in visit.page.locator("section").all():
        room = section.bounding_box()
        assert section.locator("gateformer-rail").bounding_box()["width"] > 800
        parts = section.locator("[part=title], [part=image]").all()
        assert len(parts) == 8
        for box in (part.bounding_box() for part in parts):
            assert 150 < box["width"] < 300
            assert room["y"] <= box["y"] < box["y"] + box["height"] <= room["y"] + room["height"]
    assert visit.page.evaluate("document.documentElement.scrollWidth") == 1000


# Dismissing


@pytest.mark.parametrize("by", ["mouse", "touch", "keyboard"])
def test_two_presses_dismiss_one_story_whose_place_another_takes_until_it_is_undone(visit, by):
    visit.stop_clock()
    before, page = visit.open(consent="yes").ids(), visit.page
    button, address = visit.items.nth(1).get_by_role("button"), page.url
    button.focus()
    x, y = (button.bounding_box()[side] + 14 for side in "xy")
    for _ in range(2):
        {
            "mouse": lambda: page.mouse.click(x, y),
            "touch": lambda: page.touchscreen.tap(x, y),
            "keyboard": lambda: page.keyboard.press("Enter"),
        }[by]()
        expect(page.locator(f"[href$='/{before[1]}']")).to_have_count(0)
        expect(visit.items.get_by_role("link")).to_have_count(4)
    after = visit.ids()
    assert after[1] not in before
    assert (after[:1] + after[2:], page.url) == (before[:1] + before[2:], address)
    assert (articles(visit.events("dismiss")), visit.events("click")) == ([before[1]], [])

    def dismissed():
        return visit.site.service.get(f"/users/{visit.reader}").json().get("dismissed", [])

    eventually(lambda: dismissed() == [before[1]])
    visit.wait(800)
    if by == "keyboard":
        page.keyboard.press("Enter")  # the focus has gone to the button that undoes it
    else:
        page.get_by_role("button", name="Undo").click()
    assert visit.ids() == before
    expect(visit.items.nth(1).get_by_role("link")).to_be_focused()
    eventually(lambda: dismissed() == [])


def test_a_dismiss_button_inside_a_link_opens_nothing(visit):
    inside = '<template><a part="link"><b part="title"></b><button part="dismiss">x</button></a>'
    visit.open(rail(inside=inside + "</template>", undo="Fortryd") + visit.script(ROUTER))
    address = visit.page.url
    visit.items.first.get_by_role("button").click()
    expect(visit.items.get_by_role("link")).to_have_count(4)
    expect(visit.items.first.get_by_role("button", name="Fortryd")).to_be_visible()
    assert (visit.page.url, visit.events("click")) == (address, [])


# Reporting


def test_a_goal_after_signing_in_counts_for_the_answer_that_was_clicked(visit, site):
    member, name = uuid.uuid4().hex, new_rail(site)
    reader = visit.open(rail(name), consent="yes").reader
    visit.items.first.get_by_role("link").click()
    eventually(lambda: visit.stored(reader, "click"))
    (click,) = visit.stored(reader, "click")
    visit.page.wait_for_url("**/stories/*")
    visit.open(rail(name), consent="yes", token=member_token(member)).call("goal('subscribe')")
    assert goals(site, name) == {"subscribe": 1}
    assert [goal["request_id"] for goal in visit.stored(member, "goal")] == [click["request_id"]]


def test_stories_in_new_tabs_are_in_the_history_once_and_their_reading_is_the_rails(visit):
    reader, chosen = visit.open(consent="yes").reader, visit.ids()[:2]
    tabs = []
    for number in range(2):
        with visit.page.context.expect_page() as opened:
            visit.items.nth(number).get_by_role("link").click(button="middle")
        tabs.append(opened.value)
        eventually(lambda number=number: visit.history(reader) == chosen[: number + 1])
    kind, html = visit.site.pages[visit.page.url.removeprefix(visit.origin)]
    for tab, id_ in zip(tabs, chosen, strict=True):
        visit.site.pages["/tab"] = kind, html.replace('rail="home"', f'rail="home" current="{id_}"')
        tab.wait_for_url("**/stories/*")
        with tab.expect_response("**/public/events", timeout=60_000):
            tab.evaluate("location.replace('/tab')")
        tab.evaluate("const later = performance.now() + 5000; performance.now = () => later; 0")
        tab.goto("about:blank")
    assert visit.history(reader) == chosen

    def leads(kind):
        return {(event["article_id"], event["request_id"]) for event in visit.stored(reader, kind)}

    eventually(lambda: leads("dwell") == leads("click"))


def test_reading_time_is_visible_and_active_time_and_is_sent_once_on_leaving(visit):
    def seconds():
        return [(event["article_id"], event["seconds"]) for event in visit.events("dwell")]

    visit.stop_clock()
    visit.open(rail(current=FIRST), consent="yes").wait(100_000)  # of which 30 s count
    visit.page.keyboard.press("ArrowDown")
    visit.wait(12_000)
    assert seconds() == []
    for hidden in (True, False, True):
        visit.hide(hidden)
        visit.wait(5000)
    assert seconds() == [(FIRST, 42)]

    turn = "(rail, id) => (rail.setAttribute('current', id), rail.refresh())"
    visit.page.locator("gateformer-rail").evaluate(turn, SECOND)
    visit.wait(20_000)  # in the background
    visit.hide(False)
    visit.wait(3000)
    visit.page.locator("gateformer-rail").evaluate(turn, FIRST)
    for _ in range(21):
        visit.page.keyboard.press("Shift")
        visit.page.clock.run_for(30_000)
    reader = visit.reader
    visit.page.goto(f"{visit.origin}/elsewhere")
    eventually(lambda: sorted(e["seconds"] for e in visit.stored(reader, "dwell")) == [3, 42, 600])


def test_a_browser_that_has_forgotten_its_storage_goes_on_with_a_new_reader(visit):
    former = visit.open(consent="yes").reader
    visit.page.evaluate("localStorage.clear()")  # as Safari does after seven days
    reader = visit.open(rail(current=FIRST), consent="yes").reader
    eventually(lambda: visit.history(reader) == [FIRST])
    assert reader != former


# When calls fail


@pytest.mark.parametrize("then", ["the network is back", "the next page"])
def test_a_dismissal_while_offline_is_sent_later(visit, then):
    visit.stop_clock()
    reader, gone = visit.open(consent="yes").reader, visit.ids()[0]
    visit.page.context.set_offline(True)
    visit.items.first.get_by_role("button").click()
    eventually(lambda: visit.wait(0) or len(visit.warnings) > 1)
    if then == "the next page":
        visit.page.goto("about:blank")
    visit.page.context.set_offline(False)
    if then == "the next page":
        visit.open(consent="yes").wait(500)
    eventually(lambda: articles(visit.stored(reader, "dismiss")) == [gone])
    eventually(lambda: not any("dismiss" in value for value in visit.kept()))


@pytest.mark.parametrize("fault", [429, "loses"])
def test_events_that_fail_are_sent_again_and_count_once_each(visit, site, fault):
    visit.stop_clock()
    site.faults["events"] = fault
    reader = visit.open(rail(current=FIRST), script="/recs", consent="yes").reader
    visit.page.locator("gateformer-rail").evaluate(f"(e) => e.setAttribute('current', '{SECOND}')")
    visit.refresh()
    retried(visit, lambda: len(visit.sent("events")) > 4 and len(visit.events("impression")) == 4)
    site.faults.clear()
    retried(visit, lambda: not any("event_id" in value for value in visit.kept()))
    assert sorted(visit.history(reader)) == sorted([FIRST, SECOND])
    assert sorted(articles(visit.stored(reader, "impression"))) == sorted(visit.ids())


def test_a_refusal_discards_what_could_not_be_sent(visit, site):
    site.faults["events"] = 503
    visit.open(rail(current=FIRST), script="/recs", consent="yes")
    eventually(lambda: any(FIRST in value for value in visit.kept()))
    visit.say("no")
    assert not any(FIRST in value for value in visit.kept())


def test_the_view_counts_though_the_rail_fails_and_not_again_when_the_rail_comes(visit, site):
    visit.stop_clock()
    site.faults["recommend"] = 503
    canonical = f'<link rel="canonical" href="/stories/{FIRST}">'
    reader = visit.open(canonical + rail(), script="/recs", consent="yes").reader
    eventually(lambda: visit.history(reader) == [FIRST])
    site.faults.clear()
    retried(visit, visit.ids)
    assert len(visit.events("click")) == 1


# A single-page app


@pytest.mark.parametrize("own", [{"current": FIRST}, {}], ids=["with current", "without"])
def test_in_an_app_enter_keeps_the_focus_and_the_open_story_is_offered_no_more(visit, own):
    chosen = visit.open(rail(**own) + visit.script(ROUTER)).ids()[1]
    visit.items.nth(1).get_by_role("link").press("Enter")
    visit.page.wait_for_url(f"**/stories/{chosen}")
    expect(visit.page.locator(f"[href$='/{chosen}']")).to_have_count(0)
    expect(visit.items.get_by_role("link")).to_have_count(4)
    expect(visit.page.locator("gateformer-rail:focus-within")).to_have_count(1)


def test_a_second_rail_gives_up_the_story_that_an_app_opens_and_keeps_the_rest(visit):
    before = visit.open(rail(current=FIRST) + rail("more"), consent="yes").ids()[4:]
    turn = f"(rail) => rail.setAttribute('current', '{before[0]}')"
    visit.page.locator("gateformer-rail").first.evaluate(turn)
    expect(visit.page.locator(f"[href$='/{before[0]}']")).to_have_count(0)
    expect(visit.items.get_by_role("link")).to_have_count(8)
    assert (visit.ids()[5:], len({*visit.ids()})) == (before[1:], 8)
    assert articles(visit.events("click")) == [FIRST, before[0]]
