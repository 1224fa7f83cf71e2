"""The widget in a real browser, on a page with a strict policy, against the real service."""

import re
import time
import uuid

import pytest
from playwright.sync_api import expect

from tests.servers import eventually, post
from tests.service.widget.visits import HOSTILE, STORIES, member_token, rail

OWN = '<p><a href="/most-read">Our most read</a></p>'
FIRST, SECOND = (story["id"] for story in STORIES[:2])


def stored_ids(visit, reader, kind="click"):
    return [event["article_id"] for event in visit.stored(reader, kind)]


def answer_to(visit, act):
    with visit.page.expect_response("**/public/recommend") as caught:
        act()
    return caught.value.json()


# What it shows


def test_it_shows_links_pictures_and_reasons_in_the_sites_font_and_style(visit):
    css = "body { font-family: monospace } gateformer-rail::part(title) { color: rgb(1, 2, 3) }"
    items = answer_to(visit, lambda: visit.open(rail(inside=OWN), css))["items"]
    assert visit.ids() == [item["id"] for item in items]
    assert len(items) == 4
    for card, item in zip(visit.items.all(), items, strict=True):
        link = card.get_by_role("link", name=item["title"], exact=True)
        expect(link).to_have_attribute("href", f"{visit.site.url}/stories/{item['id']}")
        expect(card.locator("[part=reason]")).to_have_text(item["reason"])
        expect(card.locator("img")).not_to_have_js_property("naturalWidth", 0)
    expect(visit.page.locator("[part=title]").first).to_have_css("font-family", "monospace")
    expect(visit.page.locator("[part=title]").first).to_have_css("color", "rgb(1, 2, 3)")
    expect(visit.page.get_by_role("link", name="Our most read")).to_have_count(0)


@pytest.mark.parametrize(
    ("lang", "language", "cached"),
    [("da_DK", "da", ""), ("ar", "ar", "cached"), ("{{ x }}", "und", "")],
)
def test_the_reasons_are_in_the_language_of_the_nearest_lang(visit, lang, language, cached):
    visit.open(f'<div lang="{lang}">{rail(**{cached or "class": ""})}</div>')
    asked = {"rail": "home", "language": language}
    wanted = {item["reason"] for item in post(visit.site.service, "/explain", **asked)["items"]}
    assert set(visit.page.locator("[part=reason]").all_text_contents()) == wanted


def test_an_item_whose_picture_is_missing_or_broken_stays_in_line(visit):
    def spoil(route):
        answer = (response := route.fetch()).json()
        answer["items"][1]["metadata"], answer["items"][2]["metadata"] = {}, {"image": "/gone"}
        route.fulfill(response=response, json=answer)

    visit.page.route("**/public/recommend", spoil)
    expect(visit.open().items.locator("img[src]")).to_have_count(2)
    assert len({link.bounding_box()["y"] for link in visit.items.get_by_role("link").all()}) == 1


def test_a_screen_reader_gets_a_list_of_named_links_and_buttons_and_no_picture(visit):
    items = answer_to(visit, lambda: visit.open(rail(inside=OWN)))["items"]
    tree = visit.page.context.new_cdp_session(visit.page).send("Accessibility.getFullAXTree")
    heard = [(n["role"]["value"], n["name"]["value"]) for n in tree["nodes"] if not n["ignored"]]
    wanted = [("list", ""), *[("listitem", "")] * 4]
    for item in items:
        wanted += [("link", item["title"]), ("button", f"Not interested: {item['title']}")]
    roles = {"list", "listitem", "link", "button", "image"}
    assert sorted(node for node in heard if node[0] in roles) == sorted(wanted)


def test_the_sites_template_is_filled_styled_by_the_site_and_reported(visit):
    template = """<template><a part="link"><h3 class="head" part="title"></h3></a>
        <button part="dismiss">Ausblenden</button></template>"""
    visit.open(rail(inside=template), ".head { color: rgb(4, 5, 6) }", consent="yes")
    titles, shown = {story["id"]: story["title"] for story in STORIES}, visit.ids()
    expect(visit.items.get_by_role("heading")).to_have_text([titles[id_] for id_ in shown])
    expect(visit.page.locator(".head").first).to_have_css("color", "rgb(4, 5, 6)")
    visit.page.get_by_role("button", name=f"Ausblenden: {titles[shown[1]]}").click()
    assert [event["article_id"] for event in visit.events("dismiss")] == [shown[1]]


@pytest.mark.parametrize(
    "template",
    ["", '<template><a part="link title" href="/x"></a><img part="image"></template>'],
    ids=["its own cards", "a template"],
)
def test_titles_stay_text_and_only_a_web_address_is_a_link_or_a_picture(visit, template):
    visit.open(rail("odd", template))
    titles = visit.items.locator("[part~=title]").all_text_contents()
    assert sorted(titles) == [article["title"] for article in HOSTILE]
    expect(visit.items.locator("[href], img, b, i")).to_have_count(0)


def test_on_a_phone_the_rail_scrolls_and_the_page_does_not(visit):
    visit.page.set_viewport_size({"width": 320, "height": 600})
    visit.open()
    assert visit.page.evaluate("document.documentElement.scrollWidth") == 320
    expect(visit.items.last).not_to_be_in_viewport()
    visit.items.last.get_by_role("link").focus()
    expect(visit.items.last).to_be_in_viewport(ratio=0.9)
    target = visit.items.last.get_by_role("button").bounding_box()
    assert min(target["width"], target["height"]) >= 24


@pytest.mark.parametrize(
    ("body", "css"),
    [
        (rail(), "gateformer-rail { display: block; min-height: 18rem }"),
        (rail(inside=OWN), "gateformer-rail p { height: 14rem }"),
        (rail(inside=OWN), "gateformer-rail p { height: 40rem }"),
        ("<div></div>" + rail(), "div { height: 100vh }"),
    ],
    ids=["room set aside", "short children", "tall children", "below the screen"],
)
def test_nothing_moves_when_the_script_and_the_rail_arrive(visit, body, css):
    held = []
    visit.page.route("**/widget.js", lambda route: held.append(route))
    visit.open(f"<h1>Before</h1>{body}<p>After</p>", css, wait=False)
    visit.page.wait_for_function("() => performance.getEntriesByType('paint').length")
    eventually(lambda: visit.page.evaluate("true") and held)
    held[0].continue_()
    expect(visit.items).to_have_count(4)
    visit.page.screenshot()  # it waits for a frame, in which a shift would be recorded
    assert visit.page.evaluate("shifts.length + watcher.takeRecords().length") == 0
    card, room = visit.items.first.bounding_box(), visit.page.locator("gateformer-rail")
    assert 150 < card["height"] <= room.bounding_box()["height"]


def test_two_rails_repeat_no_article_and_report_the_page_once(visit):
    visit.open(rail() + rail("more", current=FIRST) + rail(current=FIRST), consent="yes")
    assert len({FIRST, *visit.ids()}) == 13
    assert visit.events("click") == [{"type": "click", "article_id": FIRST}]
    assert len(visit.sent("readers")) == 1
    assert len(visit.sent("recommend")) == 3


def test_the_page_can_keep_its_own_stories_out(visit):
    listed = [story["id"] for story in STORIES[2:]]
    assert {*visit.open(rail(exclude="\n ".join(listed))).ids()} == {FIRST, SECOND}


def test_it_finds_the_service_behind_a_path_prefix(visit):
    answer_to(visit, lambda: visit.open(rail(current=FIRST), script="/recs", consent="yes"))
    asked = visit.page.evaluate("performance.getEntriesByType('resource').map((e) => e.name)")
    assert f"{visit.site.url}/recs/public/recommend" in asked
    eventually(lambda: stored_ids(visit, visit.reader) == [FIRST])


def test_a_page_that_changes_its_article_gets_a_new_rail_and_reports_both(visit):
    visit.open(rail(current=FIRST), consent="yes")
    following = visit.ids()[0]
    element = visit.page.locator("gateformer-rail")
    element.evaluate("(rail, id) => rail.setAttribute('current', id)", following)
    expect(visit.page.locator(f"[href$='/{following}']")).to_have_count(0)
    assert len(visit.ids()) == 4
    assert [event["article_id"] for event in visit.events("click")] == [FIRST, following]
    element.evaluate("(rail, id) => (rail.setAttribute('current', id), rail.refresh())", FIRST)
    assert [event["article_id"] for event in visit.events("click")] == [FIRST, following, FIRST]


def test_a_page_that_comes_back_from_the_browsers_cache_is_another_view(visit):
    reader = visit.open(rail(current=FIRST), consent="yes").reader
    eventually(lambda: visit.history(reader) == [FIRST])
    visit.open(rail(current=SECOND), consent="yes")
    eventually(lambda: visit.history(reader) == [FIRST, SECOND])
    visit.back()
    eventually(lambda: visit.history(reader) == [FIRST, SECOND, FIRST])
    assert len(visit.ids()) == 4


# What it reports


def test_an_impression_takes_half_an_item_for_an_unbroken_second_and_is_sent_once(visit):
    def show(share):
        scroll = "(item, share) => scrollTo(0, 2000 + share * item.offsetHeight - innerHeight)"
        visit.items.first.evaluate(scroll, share)

    visit.stop_clock()
    css = "body { margin: 2000px 0 }"
    answer = answer_to(visit, lambda: visit.open(css=css, consent="yes"))
    for share, ms in [(0.45, 5000), (0.55, 900), (0, 0), (0.55, 900), (0, 5000)]:
        show(share)
        visit.wait(ms)
    assert visit.events("impression") == []
    for share, ms in [(0.55, 1000), (0, 5000), (1, 5000)]:
        show(share)
        visit.wait(ms)
    assert [len(call["events"]) for call in visit.sent("events")] == [4]
    assert visit.events("impression") == [
        {"type": "impression", "article_id": item["id"], "position": position}
        | {"request_id": answer["request_id"]}
        for position, item in enumerate(answer["items"], 1)
    ]
    eventually(lambda: stored_ids(visit, visit.reader, "impression") == visit.ids())


def test_time_in_a_hidden_tab_is_no_impression(visit):
    visit.stop_clock()
    visit.open(consent="yes").wait(500)
    for hidden, impressions in [(True, 0), (False, 4)]:
        visit.hide(hidden)
        visit.wait(5000)
        assert len(visit.events("impression")) == impressions


@pytest.mark.parametrize("by", ["mouse", "touch", "keyboard"])
def test_a_click_that_leaves_the_page_reaches_the_service(visit, by):
    answer = answer_to(visit, lambda: visit.open(consent="yes"))
    reader, chosen = visit.reader, visit.ids()[1]
    if by == "mouse":
        visit.items.nth(1).click(position={"x": 20, "y": 20})  # on its picture
    elif by == "touch":
        visit.items.nth(1).tap()
    else:
        for key in ("Tab", "Tab", "Tab", "Enter"):
            visit.page.keyboard.press(key)
    visit.page.wait_for_url(f"**/stories/{chosen}")
    eventually(lambda: visit.stored(reader, "click"))
    (click,) = visit.stored(reader, "click")
    assert (click["article_id"], click["position"]) == (chosen, 2)
    assert answer["request_id"].startswith(click["request_id"])
    assert chosen in stored_ids(visit, reader, "impression")


def test_the_middle_button_counts_once_and_the_right_one_never(visit):
    links = visit.open(consent="yes").items.get_by_role("link")
    for number, button in [(2, "middle"), (2, "middle"), (0, "right")]:
        links.nth(number).click(button=button)
    assert [event["position"] for event in visit.events("click")] == [3]


def test_a_link_does_not_wait_for_its_report(visit):
    visit.open(consent="yes").page.route("**/public/events", lambda route: None)
    visit.items.first.get_by_role("link").click()
    expect(visit.page).to_have_title("A story")


def test_a_goal_on_a_later_page_is_credited_to_the_rail(visit):
    name = f"subscribe-{uuid.uuid4().hex[:8]}"
    visit.open(rail("more"), consent="yes").open("<h1>Thank you</h1>", consent="yes")
    visit.call(f"goal('{name}')")

    def goals():
        return visit.site.service.get("/rails/more/report").json()["variants"][0]["goals"]

    eventually(lambda: goals().get(name) == 1)


def test_a_site_can_report_with_send_beacon(visit):
    member = uuid.uuid4().hex
    body = {"token": member_token(member), "events": [{"type": "click", "article_id": FIRST}]}
    page = visit.open('<meta name="referrer" content="strict-origin">').page
    send = "([url, body]) => navigator.sendBeacon(url, JSON.stringify(body))"
    assert page.evaluate(send, [f"{visit.service}/public/events", body])
    eventually(lambda: stored_ids(visit, member) == [FIRST])


def test_a_rail_finds_its_article_by_an_address_and_says_when_it_cannot(visit, site):
    canonical = f'<link rel="canonical" href="/stories/{FIRST}/?utm_source=x#top">'
    reader = visit.open(canonical + rail() + rail("more"), consent="yes").reader
    assert FIRST not in visit.ids()
    eventually(lambda: stored_ids(visit, reader) == [FIRST])
    assert len(visit.events("click")) == 1
    visit.open(canonical + rail(current=f"{site.url}/stories/{SECOND}"), consent="yes")
    eventually(lambda: stored_ids(visit, reader) == [FIRST, SECOND])

    for body in (rail(), canonical + rail(current="")):
        assert visit.open(body).ids()
        assert visit.events("click") == visit.warnings == []
    visit.open(rail(current="no-such-story"))
    visit.open('<meta property="og:type" content="article">' + rail())
    assert visit.events("click") == []
    named, unnamed = visit.warnings
    assert "no-such-story" in named
    assert visit.page.url in unnamed


# Who is reading


def test_nothing_is_stored_and_nobody_is_named_until_the_page_says_yes(visit):
    visit.stop_clock()
    visit.open(rail(current=FIRST)).wait(5000)
    visit.items.first.get_by_role("link").click(button="middle")
    visit.call("goal('subscribe')")
    asked = {"route": "recommend", "rail": "home", "current": FIRST, "exclude": []}
    assert visit.sent("recommend") == [asked | {"language": "en"}]
    visit.items.last.get_by_role("button").click()
    assert visit.sent("readers") == visit.named_events() == []
    assert visit.kept() == []

    visit.say("yes")
    reader = visit.reader
    eventually(lambda: stored_ids(visit, reader) == [FIRST])
    assert visit.open(consent="yes").reader == reader
    assert visit.sent("readers") == []


def test_a_no_erases_the_reader_in_the_service_and_the_browser(visit):
    reader = visit.open(rail(current=FIRST), consent="yes").reader
    eventually(lambda: visit.stored(reader, "click"))
    visit.page.route("**/readers/erase", lambda route: route.abort(), times=1)
    visit.say("no")
    assert "token" not in visit.sent("recommend")[-1]
    assert not visit.keeps_only_times()  # the token, to ask again with

    visit.open(consent="no")
    eventually(visit.keeps_only_times)
    assert visit.stored(reader, "click") == []
    expect(visit.items).to_have_count(4)


def test_a_members_token_from_the_sites_backend_names_the_reader_and_is_not_stored(visit):
    member = uuid.uuid4().hex
    visit.open(rail(current=FIRST), token=member_token(member))
    eventually(lambda: stored_ids(visit, member) == [FIRST])
    assert visit.kept() == []
    visit.call("erase()")
    assert visit.stored(member, "click") == []


def test_signing_in_brings_the_anonymous_history_along(visit):
    member, anonymous = uuid.uuid4().hex, visit.open(rail(current=FIRST), consent="yes").reader
    eventually(lambda: visit.stored(anonymous, "click"))
    visit.open(rail(current=SECOND), consent="yes", token=member_token(member))
    eventually(lambda: visit.history(member) == [FIRST, SECOND])
    assert visit.open(consent="yes").reader not in (member, anonymous)


def test_an_expired_members_token_gives_the_rail_for_everyone_and_a_warning(visit):
    visit.open(rail(current=FIRST), token=member_token("late", seconds=-3600))
    assert len(visit.ids()) == 4
    assert visit.named_events() == []
    assert any("401" in warning for warning in visit.warnings)


def test_an_old_token_is_renewed_and_a_refused_or_garbled_one_replaced(visit):
    reader = visit.open(consent="yes").reader
    visit.page.clock.set_fixed_time(time.time() + 2 * 86_400)
    assert visit.open(consent="yes").reader == reader
    assert [list(call) for call in visit.sent("readers")] == [["route", "token"]]
    for spoil in ("""text.replace('"token":"', '"token":"x')""", "text.slice(5)"):
        visit.page.evaluate(
            f"for (const [key, text] of Object.entries(localStorage)) localStorage[key] = {spoil}"
        )
        assert visit.open(consent="yes").reader != reader
        reader = visit.reader


def test_a_browser_that_refuses_storage_still_gets_a_rail(visit):
    refuse = "Object.defineProperty(window, 'localStorage', { get() { throw Error('denied') } })"
    visit.page.add_init_script(refuse)
    assert len(visit.open(consent="yes").ids()) == 4
    assert visit.sent("readers") == []


# When the service fails


@pytest.mark.parametrize(
    "fault",
    [
        lambda route: route.abort(),
        lambda route: None,
        lambda route: route.fulfill(status=503, body="<h1>Bad gateway</h1>"),
        lambda route: route.fulfill(status=200, body="<h1>Sign in to this network</h1>"),
    ],
    ids=["down", "slow", "failing", "not the service"],
)
def test_the_elements_own_children_stay_if_the_service_fails(visit, fault):
    visit.page.route("**/public/*", fault)
    visit.open(rail(inside=OWN, timeout=300), consent="yes")
    expect(visit.page.locator("gateformer-rail")).to_have_attribute("state", "failed")
    assert any(warning.startswith("GateFormer:") for warning in visit.warnings)
    visit.page.get_by_role("link", name="Our most read").click()
    expect(visit.page).to_have_url(re.compile("/most-read$"))


def test_an_empty_or_unknown_rail_keeps_its_children_and_harms_no_other(visit):
    visit.open(rail("bare", OWN) + rail("unknown", OWN) + rail())
    states = "(rails) => rails.map((rail) => rail.getAttribute('state'))"
    assert visit.page.locator("gateformer-rail").evaluate_all(states) == [
        "empty",
        "failed",
        "ready",
    ]
    expect(visit.page.get_by_role("link", name="Our most read")).to_have_count(2)
    assert any("404" in warning for warning in visit.warnings)
