"""A refusal or a sign-out holds at once: in every tab, and on every page that comes back."""

import time
import uuid

import pytest
from playwright.sync_api import expect

from tests.servers import eventually
from tests.service.widget.visits import STORIES, member_token, rail, reader_of

FIRST, SECOND = (story["id"] for story in STORIES[:2])
GPC = "Object.defineProperty(Navigator.prototype, 'globalPrivacyControl', { value: true })"


def read(visit, article, **said):
    """Returns the reader, once the service has their view."""
    reader = visit.open(rail(current=article), **said).reader
    eventually(lambda: article in visit.history(reader))
    return reader


def hold(visit, route):
    """The next such call waits in the list that is returned, until it is continued."""
    held = []
    visit.page.route(f"**/public/{route}", lambda call: held.append(call), times=1)
    return held


def until(visit, check):
    """Playwright hands over held calls only while it is being asked something."""
    eventually(lambda: visit.page.evaluate("true") and check())


def is_erased(visit, reader):
    return visit.site.service.get(f"/users/{reader}").status_code == 404


def reload_by_back(visit):
    """Back to a page that has left the back/forward cache, but not the HTTP cache."""
    visit.page.go_back()
    arrival = visit.page.evaluate("performance.getEntriesByType('navigation')[0].toJSON()")
    assert (arrival["type"], arrival["transferSize"]) == ("back_forward", 0)
    return visit.loaded()


def keep_out_of_the_cache(visit):
    """The back/forward cache takes no page that another window can reach."""
    visit.page.evaluate("void open()")


def turn_to(visit, article):
    visit.page.locator("gateformer-rail").evaluate(f"(e) => e.setAttribute('current', '{article}')")


@pytest.fixture
def token():
    return member_token(uuid.uuid4().hex)


# A refusal


def test_a_refusal_in_one_tab_holds_in_another(visit):
    reader = read(visit, FIRST, consent="yes")
    visit.tab().open(consent="yes").say("no")
    eventually(lambda: not visit.followed)
    visit.loaded().page.evaluate("sent.length = 0")
    visit.items.first.get_by_role("button").click()
    turn_to(visit, SECOND)
    visit.refresh().call("goal('subscribe')")
    assert visit.named_events() == visit.sent("readers") == []
    eventually(visit.keeps_only_times)
    assert is_erased(visit, reader)


def test_a_refusal_holds_on_a_restored_page_that_said_yes(visit):
    reader = read(visit, FIRST, consent="yes")
    visit.open(consent="yes").say("no")
    assert visit.back() == 0
    assert not visit.followed
    assert visit.named_events() == visit.sent("readers") == []
    assert len(visit.ids()) == 4
    eventually(lambda: is_erased(visit, reader))


def test_a_refusal_holds_on_a_page_that_back_takes_from_the_http_cache(visit):
    read(visit, FIRST, consent="yes")
    keep_out_of_the_cache(visit)
    visit.open(consent="no")
    assert not reload_by_back(visit).followed


def test_a_refusal_holds_on_a_page_that_was_still_loading(visit):
    held = []
    visit.page.route("**/widget.js", lambda call: held.append(call))
    visit.open(consent="yes", wait=False)
    until(visit, lambda: held)
    visit.tab().open(consent="no")
    held[0].continue_()
    expect(visit.items).to_have_count(4)
    assert not visit.followed


def test_a_refusal_stops_a_member_being_followed_in_another_tab_and_erases_nothing(visit, token):
    member = read(visit, FIRST, token=token)
    visit.tab().open(consent="no")
    eventually(lambda: not visit.followed)
    assert visit.history(member) == [FIRST]


def test_a_token_that_arrives_after_a_refusal_is_not_kept(visit):
    held = hold(visit, "readers")
    visit.open(rail(current=FIRST), consent="yes", wait=False)
    until(visit, lambda: held)
    visit.page.evaluate("void addEventListener('storage', () => (window.told = true))")
    visit.tab().open(consent="no")
    visit.page.wait_for_function("() => window.told")
    held[0].continue_()
    assert not visit.refresh().followed
    assert visit.keeps_only_times()


def test_events_that_wait_in_another_tab_are_dropped(visit):
    visit.stop_clock()
    visit.open(consent="yes").wait(1000)  # the impressions now wait for their batch
    visit.tab().open(consent="no")
    eventually(lambda: not visit.followed)
    visit.wait(5000)
    assert visit.named_events() == []


def test_events_that_the_erasure_overtakes_are_erased_too(visit):
    visit.stop_clock()
    reader = read(visit, FIRST, consent="yes")
    held, other = hold(visit, "events"), visit.tab().open(consent="yes")
    turn_to(visit, SECOND)
    until(visit, lambda: held)
    other.say("no")
    eventually(lambda: is_erased(visit, reader))
    with visit.page.expect_response("**/public/events") as late:
        held[0].continue_()
    assert late.value.json()["stored"]
    eventually(lambda: visit.keeps_only_times() and is_erased(visit, reader))


def test_so_are_those_of_a_tab_that_has_closed(visit):
    visit.stop_clock()
    reader = read(visit, FIRST, consent="yes")
    closing = visit.tab()
    held = hold(closing, "events")
    late = closing.open(rail(current=SECOND), consent="yes").sent("events")[0]
    until(closing, lambda: held)
    closing.page.close()
    with visit.page.expect_response("**/readers/erase") as erased:
        visit.say("no")
    erased.value.finished()
    del late["route"]
    assert visit.site.service.post("/public/events", json=late).json()["stored"]
    eventually(lambda: visit.wait(30_000) or visit.keeps_only_times())
    assert is_erased(visit, reader)


# A yes after a refusal


def test_a_later_yes_makes_a_new_reader_for_every_tab(visit):
    former = read(visit, FIRST, consent="yes")
    other = visit.tab().open(consent="no")
    eventually(lambda: not visit.followed)
    other.say("yes")
    eventually(lambda: visit.followed and visit.reader == other.reader != former)
    assert visit.history(other.reader) == []  # not even the article that is still open
    assert read(visit, SECOND, consent="yes") == other.reader


def test_a_new_page_can_bring_the_yes_and_an_old_no_does_not_undo_it(visit):
    reader = read(visit.open(consent="no"), FIRST, consent="yes")
    visit.back()
    assert not visit.followed
    assert visit.open(consent="yes").reader == reader
    assert visit.history(reader) == [FIRST]


def test_an_old_yes_that_is_repeated_counts_only_if_the_reader_has_acted(visit):
    visit.open(consent="yes")
    visit.tab().open(consent="no")
    eventually(lambda: not visit.followed)
    visit.page.evaluate(
        """() => {  // to the browser, all that a test runs is an act of the reader's
          const idle = { value: false, configurable: true };
          Object.defineProperty(navigator.userActivation, "isActive", idle);
          document.documentElement.dataset.gateformerConsent = "yes";
        }"""
    )
    assert not visit.refresh().followed
    visit.page.evaluate("delete navigator.userActivation.isActive")
    visit.say("yes")
    assert visit.followed


def test_a_yes_does_not_bring_back_a_reader_whose_erasure_failed(visit):
    former = read(visit, FIRST, consent="yes")
    visit.page.route("**/readers/erase", lambda call: call.abort())
    visit.say("no")
    visit.say("yes")
    assert visit.reader != former
    assert visit.history(former) == [FIRST]
    visit.tab().open(consent="yes")
    eventually(lambda: is_erased(visit, former))


# One reader for all tabs


@pytest.mark.parametrize("secure", [True, False], ids=["secure", "plain http"])
def test_two_stories_opened_at_once_have_one_reader_whom_a_refusal_erases(visit, secure):
    visit.origin = visit.site.url if secure else visit.site.plain_url
    tabs = {FIRST: visit, SECOND: visit.tab()}
    held = [hold(tab, "readers") for tab in tabs.values()]
    for article, tab in tabs.items():
        tab.open(rail(current=article), script="/recs", consent="yes", wait=False)
    until(visit, lambda: all(held))
    assert visit.page.evaluate("isSecureContext") == secure
    for (call,) in held:
        call.continue_()
    eventually(lambda: visit.sent("events") and {*visit.history(visit.reader)} == {*tabs})
    used = {reader_of(call["token"]) for tab in tabs.values() for call in tab.sent("events")}
    visit.say("no")
    eventually(lambda: visit.keeps_only_times() and all(is_erased(visit, each) for each in used))


def test_a_tab_that_learns_late_of_anothers_reader_erases_its_own_and_takes_that_one(visit):
    """A tab's write takes a moment to reach the others. Here it is held back by hand."""
    first = read(visit, FIRST, consent="yes")
    visit.open("<h1>No rail</h1>")
    written = visit.page.evaluate("Object.entries(localStorage)")
    visit.page.evaluate("localStorage.clear()")
    late = visit.tab()
    second = read(late, SECOND, consent="yes")
    visit.page.evaluate("(all) => all.forEach((item) => localStorage.setItem(...item))", written)
    eventually(lambda: visit.history(first) == [FIRST, SECOND] and is_erased(visit, second))


def test_a_reader_whom_an_earlier_release_stored_is_kept(visit):
    token = visit.site.service.post("/public/readers", json={}).json()["token"]
    item = [
        f"gateformer-reader {visit.service}/public/",
        {"token": token, "at": time.time() * 1000},
    ]
    visit.open().page.evaluate("([key, kept]) => (localStorage[key] = JSON.stringify(kept))", item)
    assert visit.open(consent="yes").reader == reader_of(token)


@pytest.mark.parametrize("by", ["erase()", "signing in"])
def test_no_tab_goes_on_as_a_reader_who_is_gone(visit, token, by):
    former = read(visit, FIRST, consent="yes")
    if by == "erase()":
        visit.tab().open(consent="yes").call("erase()")
    else:
        visit.tab().open(consent="yes", token=token)
    eventually(lambda: not visit.followed)
    visit.loaded().items.first.get_by_role("button").click()
    assert visit.events("dismiss") == []
    assert len(visit.sent("readers")) == 1
    turn_to(visit, SECOND)
    assert visit.refresh().reader != former
    eventually(lambda: visit.history(visit.reader) == [SECOND] and is_erased(visit, former))


def test_what_a_tab_reports_while_its_reader_joins_a_member_is_not_left_behind(visit, token):
    former, other = read(visit, FIRST, consent="yes"), visit.tab()
    held = hold(other, "readers/join")
    other.open(consent="yes", token=token, wait=False)
    until(other, lambda: held)
    joined = held[0].fetch()
    turn_to(visit, SECOND)
    eventually(lambda: visit.history(former) == [SECOND])
    held[0].fulfill(response=joined)
    eventually(lambda: is_erased(visit, former))


# Signing out

SIGN_OUTS = {
    "signOut()": lambda visit: visit.call("signOut()"),
    "token removed": lambda visit: visit.page.evaluate(
        "delete document.documentElement.dataset.gateformerToken"
    ),
    "page says so": lambda visit: visit.open(rail(current=FIRST), consent="yes", signed_out=""),
}


@pytest.mark.parametrize("how", SIGN_OUTS)
def test_the_article_on_which_a_member_signs_out_is_not_the_next_persons(visit, token, how):
    member = read(visit, FIRST, consent="yes", token=token)
    SIGN_OUTS[how](visit)
    assert visit.refresh().reader != member
    assert not [
        c
        for c in visit.named_events()
        if c["token"] != token and "request_id" not in c["events"][0]
    ]
    visit.open(consent="yes")
    assert not any("you read" in text for text in visit.items.all_inner_texts())
    assert visit.history(read(visit, SECOND, consent="yes")) == [SECOND]


def test_nor_is_it_when_signing_out_loads_the_page_again(visit, token):
    read(visit, FIRST, consent="yes", token=token)
    visit.call("signOut()")
    path = visit.page.url.removeprefix(visit.origin)
    kind, html = visit.site.pages[path]
    visit.site.pages[path] = kind, html.replace(token, "")
    visit.page.reload()
    assert visit.loaded().followed
    assert visit.events("click") == []


@pytest.mark.parametrize("said", [{}, {"consent": "yes"}], ids=["no consent", "consent"])
def test_a_restored_page_neither_shows_nor_follows_a_member_who_signed_out(visit, token, said):
    member = read(visit, FIRST, token=token, **said)
    read(visit, SECOND, token=token, **said)
    visit.call("signOut()")
    assert visit.back() == 0
    visit.items.first.get_by_role("link").click(button="middle")
    visit.call("erase()")
    assert token not in [call.get("token") for call in visit.page.evaluate("sent")]
    assert visit.history(member) == [FIRST, SECOND]
    assert said or visit.keeps_only_times()


def test_nor_does_a_page_that_back_takes_from_the_http_cache(visit, token):
    read(visit, FIRST, token=token)
    keep_out_of_the_cache(visit)
    visit.open(signed_out="")
    assert not reload_by_back(visit).followed
    assert any("sign-out" in warning for warning in visit.warnings)


def test_a_members_rail_goes_from_every_tab_while_the_service_hangs(visit, token):
    tabs = [visit.open(token=token), visit.tab().open(token=token)]
    held = [hold(tab, "recommend") for tab in tabs]
    for tab in tabs:
        tab.page.evaluate("void document.querySelector('gateformer-rail').refresh()")
    until(visit, lambda: all(held))
    visit.call("signOut()")
    for tab, (call,) in zip(tabs, held, strict=True):
        expect(tab.items).to_have_count(0)
        following = hold(tab, "recommend")
        call.continue_()  # the member's answer comes late
        until(tab, following.__len__)
        assert not tab.followed
        assert tab.ids() == []


def test_the_next_member_is_followed_and_the_formers_pages_stay_signed_out(visit, token):
    former, other = read(visit, FIRST, token=token), visit.tab().open(token=token)
    visit.open(signed_out="")
    following = read(visit, SECOND, token=member_token(uuid.uuid4().hex))
    SIGN_OUTS["token removed"](other)  # it catches up, which is no second sign-out
    assert not other.refresh().followed
    assert visit.refresh().reader == following
    for _ in range(2):
        visit.back()
        assert not visit.followed
    assert (visit.history(former), visit.history(following)) == ([FIRST], [SECOND])


def test_a_renewed_token_is_no_sign_out_but_another_members_is(visit, token):
    member, other = read(visit, FIRST, token=token), visit.tab().open(token=token)
    give = "(token) => (document.documentElement.dataset.gateformerToken = token)"
    visit.page.evaluate(give, member_token(member, seconds=7200))
    assert visit.refresh().reader == other.refresh().reader == member
    assert visit.kept() == []
    visit.page.evaluate(give, member_token("next"))
    assert visit.refresh().reader == "next"
    assert len(visit.events("click")) == 1
    eventually(lambda: not other.followed)


def test_what_a_member_read_on_a_page_with_no_token_is_not_left_to_the_next_person(visit, token):
    other = visit.tab().open(consent="yes", token=token)
    stray = read(visit, FIRST, consent="yes")
    other.call("signOut()")
    eventually(lambda: is_erased(visit, stray))
    assert visit.history(read(visit, SECOND, consent="yes")) == [SECOND]


# Global Privacy Control


def test_global_privacy_control_outweighs_a_members_token_but_not_a_yes(visit, token):
    visit.page.add_init_script(GPC)
    assert not visit.open(rail(current=FIRST), token=token).followed
    assert visit.kept() == []
    visit.say("yes")
    eventually(lambda: visit.history(reader_of(token)) == [FIRST])


def test_global_privacy_control_erases_nobody_while_a_page_has_yet_to_say_yes(visit):
    visit.page.add_init_script(GPC)
    reader = read(visit, FIRST, consent="yes")
    visit.open().say("yes")
    assert (visit.reader, visit.history(reader)) == (reader, [FIRST])
