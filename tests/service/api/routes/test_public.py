"""A browser's view of the service. The backend, with its key, sets the scene and checks it."""

import json
import sqlite3

import jwt
import pytest
from fastapi.testclient import TestClient

from gateformer.wire.article import moment
from model_store.events.traffic import VISIT
from service.api.http.access import RULES
from service.public.proofs import PROOF_SECONDS
from service.public.schemas import PublicPage
from service.stores.base import RAILS, StoreError
from tests.servers import ids, post, report, upload
from tests.service.stores.conftest import counts_of, pairs_of

SECRET, SITE = "s" * 32, "https://news.example"
ROUTES = [rule.partition(" /public/")[2] for rule in RULES if "POST /public/" in rule]


class Browser:
    """It holds no key, and sends plain text as `sendBeacon` does."""

    def __init__(self, backend, address="192.0.2.1"):
        self.backend = backend
        self.http = TestClient(backend.app, client=(address, 1))
        self.http.portal = backend.portal  # the application's own event loop
        self.http.headers.update({"Origin": SITE, "Content-Type": "text/plain;charset=UTF-8"})

    def send(self, route, headers=None, **body):
        return self.http.post(f"/public/{route}", content=json.dumps(body), headers=headers)

    def ask(self, route, **body):
        response = self.send(route, **body)
        assert response.is_success, response.text
        return response.content and response.json()

    def anonymous(self):
        return self.ask("readers")["token"]

    def member(self, user_id):
        return jwt.encode({"sub": user_id, "exp": self.backend.engine.clock() + 1e6}, SECRET)

    def rail(self, token=None, rail="home", **fields):
        return self.ask("recommend", rail=rail, token=token, **fields)

    def report(self, token, *events):
        """Stored, duplicates, refused."""
        answer = self.ask("events", token=token, events=events)
        return answer["stored"], answer["duplicates"], answer["refused"]

    def held(self, user_id):
        response = self.backend.get(f"/users/{user_id}")
        return response.json() if response.status_code != 404 else None


def about(page, position, /, kind="impression", **fields):
    article_id = ids(page)[position - 1]
    return {"type": kind, "article_id": article_id, "request_id": page["request_id"]} | fields


def view(article_id):
    return {"type": "click", "article_id": article_id}


def reader_of(token):
    return jwt.decode(token, options={"verify_signature": False})["sub"]


def put_rail(backend, name="home", **fields):
    response = backend.put(f"/rails/{name}", json={"public": True} | fields)
    assert response.is_success, response.text


@pytest.fixture
def site(start):
    def site(**settings):
        defaults = {"token_secret": SECRET, "write_key": "w", "cors_origins": SITE}
        backend = start(**defaults | settings)
        backend.headers["Authorization"] = "Bearer w"
        put_rail(backend, query={"k": 4})
        return backend

    return site


@pytest.fixture
def browser(site):
    return Browser(site())


def test_the_routes_exist_only_with_a_secret(client):
    assert {Browser(client).send(route).status_code for route in ROUTES} == {404}


def test_only_the_named_origins_and_the_services_own_are_served(browser):
    for origin in ("https://other.example", f"{SITE}.other.example", "http://news.example", "null"):
        assert {browser.send(route, {"Origin": origin}).status_code for route in ROUTES} == {403}
    behind_a_proxy = {"Origin": "https://recs.example", "Sec-Fetch-Site": "same-origin"}
    for headers in ({"Origin": "http://testserver"}, behind_a_proxy):
        assert browser.send("readers", headers).is_success
    for response in (browser.send("readers"), browser.send("readers/erase", token="bad")):
        assert response.headers["access-control-allow-origin"] == SITE
    assert browser.send("readers", {"Content-Type": "application/json"}).is_success


def test_a_member_gets_what_the_backend_would_explain_and_no_more(browser):
    backend = browser.backend
    put_rail(backend, variants=[{"name": name, "share": 0.5} for name in "ab"])
    report(backend, "click", "wine-1", user_id="ada")
    page = browser.rail(browser.member("ada"), current="wine-2")
    full = post(backend, "/explain", rail="home", user_id="ada", current="wine-2")
    PublicPage.model_validate(page)
    assert page.pop("current") == full["current"] == "wine-2"
    assert set(page) == {"request_id", "rail", "variant", "degraded", "next_cursor", "items"}
    assert (page["rail"], page["variant"]) == ("home", full["variant"])
    shown = ("id", "title", "category", "url", "published_at", "metadata", "reason", "reasons")
    assert page["items"] == [{name: item[name] for name in shown} for item in full["items"]]


def test_a_browser_sees_only_the_metadata_that_the_rail_names(browser):
    backend, metadata = browser.backend, {"image": "/a.jpg", "minutes": 4, "source": "private"}
    upload(backend, {"id": "ferry", "title": "Ferry returns", "metadata": metadata})
    pins = [{"article_id": "ferry", "position": 1}]
    for fields, seen in [
        ({}, {"image": "/a.jpg"}),
        ({"metadata": ["minutes", "absent"]}, {"minutes": 4}),
        ({"metadata": []}, {}),
    ]:
        put_rail(backend, pins=pins, **fields)
        for page in (browser.rail(), browser.rail(browser.anonymous())):
            assert page["items"][0]["metadata"] == seen
            assert "private" not in json.dumps(page)
        assert post(backend, rail="home")["items"][0]["metadata"] == metadata


def test_a_rail_that_was_stored_with_no_metadata_shows_only_the_image(browser):
    backend, metadata = browser.backend, {"image": "/a.jpg", "source": "private"}
    upload(backend, {"id": "ferry", "title": "Ferry returns", "metadata": metadata})
    stored = backend.get("/rails/home").json() | {"pins": [{"article_id": "ferry", "position": 1}]}
    stored.pop("metadata")
    backend.engine.store.put_document(
        RAILS, "home", json.dumps(stored).encode(), backend.engine.clock()
    )
    backend.engine.follower.poll()
    assert browser.rail()["items"][0]["metadata"] == {"image": "/a.jpg"}


def test_with_no_token_the_rail_follows_current_and_nothing_is_stored(browser, tmp_path):
    def stored():
        with sqlite3.connect(tmp_path / "state" / "store.sqlite") as database:
            return list(database.iterdump())

    before, page = stored(), browser.rail(current="wine-1")
    assert ids(page) == ids(post(browser.backend, rail="home", current="wine-1"))
    assert ids(page) != ids(browser.rail())
    token = browser.anonymous()
    browser.rail(token, current="wine-1")
    assert browser.report(token, about(page, 1)) == (0, 0, 1)
    assert stored() == before


def test_a_browser_cannot_set_the_backends_fields_or_undo_the_editors(browser):
    for name, value in {
        "user_id": "ada",
        "history": [],
        "candidates": [],
        "as_of": "2030-01-01",
        "k": 9,
        "variant": "a",
        "draft": {},
        "cursor": "made-up",
        "exclude": ["a"] * 10_001,
    }.items():
        response = browser.send("recommend", rail="home", **{name: value})
        assert (response.status_code, name in response.text) == (422, True)
    assert browser.send("recommend", rail="home", current="x" * 2**18).status_code == 413

    first, second, *_ = ids(browser.rail())
    variants = [{"name": "only", "share": 1, "query": {"exclude": [first]}}]
    put_rail(browser.backend, query={"exclude": [first]})
    put_rail(browser.backend, "tested", variants=variants)
    for page in (
        browser.rail(exclude=[*map(str, range(9999)), second]),
        browser.rail(browser.anonymous(), "tested", exclude=[second]),
    ):
        assert {first, second}.isdisjoint(ids(page))


def test_a_private_rail_looks_like_one_that_does_not_exist(browser):
    unknown = browser.send("recommend", rail="paywall")
    put_rail(browser.backend, "paywall", public=False)
    private = browser.send("recommend", rail="paywall")
    assert (private.status_code, private.text) == (404, unknown.text)
    assert "home" not in private.text


def test_an_embargoed_article_looks_like_one_that_does_not_exist(browser, clock):
    put_rail(browser.backend, pins=[{"article_id": "scoop", "position": 1}])
    report(browser.backend, "click", "scoop", user_id="ada")
    token = browser.member("ada")

    def sights():
        pages = browser.rail(current="scoop"), browser.rail(token)
        events = view("scoop"), {"type": "dismiss", "article_id": "scoop"}
        return [page | {"request_id": None} for page in pages], browser.report(token, *events)

    before, due = sights(), moment(clock.now + 60).isoformat()
    upload(browser.backend, {"id": "scoop", "title": "Merger", "published_at": due})
    assert sights() == before
    assert (before[1], len(browser.held("ada")["events"])) == ((0, 0, 2), 1)
    clock.now += 60
    assert ids(browser.rail())[0] == "scoop"
    assert sights()[1] == (1, 1, 0)


def test_events_are_credited_once_and_at_the_position_that_was_served(site, either_store):
    browser = Browser(site(**either_store))
    token = browser.anonymous()
    page = browser.rail(token)
    later = browser.rail(token, cursor=page["next_cursor"])
    events = [
        about(page, 2, position=900),
        about(page, 2, "click"),
        about(page, 3, "dismiss"),
        about(later, 1),
        *({"type": "goal", "name": name, "request_id": page["request_id"]} for name in "ab"),
        view("wine-1"),
    ]
    assert browser.report(token, *events) == (7, 0, 0)
    padded = [e | {"request_id": e["request_id"] + "=="} for e in events[:-1]]
    assert browser.report(token, events[-1], *events[:-1], *padded) == (0, 13, 0)

    held = browser.held(reader_of(token))["events"]
    assert [event["position"] for event in held] == [2, 2, 3, 5, None, None, None]
    assert held[0]["request_id"] == page["request_id"].rpartition("~")[0]
    (variant,) = browser.backend.get("/rails/home/report").json()["variants"]
    assert (variant["impressions"], variant["clicks"]) == (2, 1)
    assert variant["goals"] == {"a": 1, "b": 1}
    assert ids(page)[2] not in ids(browser.rail(token))


def test_a_history_holds_each_step_once_and_read_next_follows_a_return(site, either_store, clock):
    browser = Browser(site(**either_store))
    ada = browser.member("ada")

    def step(event, seconds=10):
        clock.now += seconds
        return browser.report(ada, event)[0]

    assert [step(view(f"wine-{number}")) for number in (1, 1, 2, 1, 3)] == [1, 0, 1, 1, 1]
    page = browser.rail(ada, current="wine-3")
    chosen = ids(page)[0]
    assert [step(about(page, 1, "click")), step(view(chosen))] == [1, 0]
    assert [step(view(chosen), VISIT), step(view("tennis-1"))] == [1, 1]

    history = [click["article_id"] for click in browser.held("ada")["history"]]
    assert history == ["wine-1", "wine-2", "wine-1", "wine-3", chosen, chosen, "tennis-1"]
    store = browser.backend.engine.store
    assert {pair[1:] for pair in pairs_of(store, 0, clock.now)} == {
        ("wine-1", "wine-2", 1),
        ("wine-1", "wine-3", 1),
        (chosen, "tennis-1", 1),
    }
    assert sum(c.clicks for c in counts_of(store, 0, clock.now) if c.article_id == "wine-1") == 1
    assert 'gateformer_events_total{result="duplicate"} 2' in browser.backend.get("/metrics").text


def test_a_view_that_is_sent_again_under_its_id_counts_once_and_a_click_under_any(browser):
    page = browser.rail()
    seen = view(ids(page)[0])
    assert browser.report(None, seen | {"event_id": "a"}) == (1, 0, 0)
    assert browser.report(None, *(seen | {"event_id": id_} for id_ in "ab")) == (1, 1, 0)
    clicks = [about(page, 2, "click", event_id=id_) for id_ in "ab"]
    assert browser.report(None, *clicks) == (1, 1, 0)


def test_a_dismissal_can_be_undone_and_made_again_and_a_replay_undoes_nothing(browser):
    page = browser.rail(token := browser.anonymous())
    steps = [("dismiss", "a", 0), ("undismiss", "b", 1), ("dismiss", "c", 0), ("undismiss", "b", 0)]
    for kind, id_, offered in steps:
        browser.report(token, about(page, 1, kind, event_id=id_))
        assert ids(browser.rail(token)).count(ids(page)[0]) == offered
    assert browser.report(None, about(browser.rail(), 1, "undismiss")) == (0, 0, 1)


def test_a_members_goal_counts_for_a_page_from_before_signing_in_and_for_no_other_members(browser):
    before, ada = browser.anonymous(), browser.member("ada")

    def goal(token, served_to=None):
        request_id = browser.rail(token)["request_id"]
        return {"type": "goal", "name": "paid", "request_id": request_id, "served_to": served_to}

    assert browser.report(ada, goal(before, reader_of(before)), goal(None)) == (2, 0, 0)
    assert browser.backend.get("/rails/home/report").json()["variants"][0]["goals"] == {"paid": 2}
    click = about(browser.rail(before), 1, "click", served_to=reader_of(before))
    assert browser.report(ada, goal(before), goal(browser.member("bo"), "bo"), click) == (0, 0, 3)
    assert browser.report(browser.anonymous(), goal(before, reader_of(before))) == (0, 0, 1)


def test_stories_that_are_opened_in_new_tabs_are_in_the_history_once(browser):
    page = browser.rail(token := browser.anonymous())
    browser.report(token, about(page, 1, "click"), about(page, 2, "click"))
    tabs = [view(id_) | {"new_tab": True} for id_ in ids(page)[:3]]
    assert browser.report(token, *tabs) == (1, 2, 0)
    history = browser.held(reader_of(token))["history"]
    assert [click["article_id"] for click in history] == ids(page)[:3]


def test_a_view_can_name_its_article_by_an_address(browser):
    upload(browser.backend, {"id": "ferry", "title": "The ferry is late", "url": f"{SITE}/ferry"})
    views = [{"type": "click", "current": f"{SITE}/{path}"} for path in ("ferry?utm_source=x", "")]
    assert browser.report(token := browser.anonymous(), *views) == (1, 0, 1)
    assert browser.held(reader_of(token))["history"][0]["article_id"] == "ferry"


def test_an_event_that_its_request_does_not_bear_out_is_refused(browser, clock):
    token, other = browser.anonymous(), browser.anonymous()
    put_rail(browser.backend, variants=[{"name": name, "share": 0.5} for name in "ab"])
    page, unserved = browser.rail(token, exclude=["wine-1"]), "wine-1"
    test, variant, proof = page["request_id"].rsplit("~", 2)
    for kind in ("impression", "click", "dismiss"):
        events = [
            about(page, 1, kind, article_id=unserved),
            about(page, 1, kind, request_id=f"{test}~{variant}"),
            about(page, 1, kind, request_id=f"{test}~{1 - int(variant)}~{proof}"),
            about(page, 1, kind, request_id=""),
            about(browser.rail(other), 1, kind),
        ]
        assert browser.report(token, *events) == (0, 0, 5)
    assert browser.report(token, about(page, 1, request_id=None), about(page, 1)) == (1, 0, 1)
    clock.now += PROOF_SECONDS
    assert browser.report(token, about(page, 2)) == (0, 0, 1)
    assert "gateformer_public_refused_events_total 17" in browser.backend.get("/metrics").text


def test_an_event_that_is_not_whole_or_says_too_much_is_a_clear_error(browser):
    for event, field in [
        ({"type": "click"}, "article_id"),
        ({"type": "goal"}, "name"),
        *((view("wine-1") | {name: "1"}, name) for name in ("name", "user_id", "at")),
        (view("wine-1") | {"event_id": "1" * 65}, "event_id"),
    ]:
        response = browser.send("events", token=browser.member("ada"), events=[event])
        assert (response.status_code, field in response.json()["detail"]) == (422, True)


def test_a_browser_cannot_choose_its_request_id(browser):
    response = browser.send("recommend", {"X-Request-ID": "chosen"}, rail="home")
    assert response.json()["request_id"].split("~")[0] == response.headers["x-request-id"]
    assert response.headers["x-request-id"] != "chosen"


def test_every_route_refuses_a_bad_token(browser):
    good, bad = browser.member("ada"), jwt.encode({"sub": "ada", "exp": 2e9}, "x" * 32)
    rest = {
        "recommend": {"rail": "home"},
        "events": {"events": []},
        "readers/join": {"anonymous_token": browser.anonymous()},
    }
    for route in ROUTES:
        for token in (bad, ""):
            assert browser.send(route, token=token, **rest.get(route, {})).status_code == 401
    assert browser.send("readers/join", token=good, anonymous_token=bad).status_code == 401
    assert browser.send("readers", token=good).status_code == 403


def test_rotating_the_secret_loses_no_reader_who_comes_back(site):
    old = Browser(site())
    token = old.anonymous()
    old.report(token, view("wine-1"))
    page = old.rail(token)
    both, new = (Browser(site(token_secret=each)) for each in (f"{'n' * 32},{SECRET}", "n" * 32))
    renewed = both.ask("readers", token=token)["token"]
    assert new.send("recommend", rail="home", token=token).status_code == 401
    assert new.rail(renewed)["items"] == page["items"] != new.rail()["items"]
    assert both.report(renewed, about(page, 1)) == (1, 0, 0)


def test_a_member_takes_an_anonymous_history_and_a_reader_erases_their_own(site, either_store):
    browser = Browser(site(**either_store))
    visitor, ada = browser.anonymous(), browser.member("ada")
    browser.report(visitor, view("wine-1"))
    browser.report(ada, view("wine-2"))
    for token, taken in [
        (visitor, ada),
        (browser.anonymous(), visitor),
        (browser.member("b"), ada),
    ]:
        assert browser.send("readers/join", token=token, anonymous_token=taken).status_code == 403
    assert browser.send("readers/join", token=ada, anonymous_token=visitor).status_code == 204
    assert {click["article_id"] for click in browser.held("ada")["history"]} == {"wine-1", "wine-2"}
    assert browser.held(reader_of(visitor)) is None
    assert browser.send("readers/erase", token=ada).status_code == 204
    assert browser.held("ada") is None


def test_nothing_reveals_or_changes_another_readers_data(site, tmp_path):
    """Two sites differ only in which of two readers read what. Eve cannot tell them apart.

    The sums over all readers are the same on both, since those are meant to show in every feed.
    """
    browsers = [Browser(site(state=tmp_path / name, address_rate=10**6)) for name in "ab"]
    visitor, stranger = browsers[0].anonymous(), browsers[0].anonymous()
    ada, eve = map(browsers[0].member, ("ada", "eve"))
    for browser, pair in zip(browsers, [(ada, visitor), (visitor, ada)], strict=True):
        for token, topic in zip(pair, ("wine", "tennis"), strict=True):
            assert browser.report(token, view(f"{topic}-1"), view(f"{topic}-2")) == (2, 0, 0)
    adas_pages = [browser.rail(ada) for browser in browsers]
    assert ids(adas_pages[0]) != ids(adas_pages[1])
    victims = ["ada", reader_of(visitor)]
    before = [browser.held(victim) for browser in browsers for victim in victims]

    forged = [jwt.encode({"sub": victim, "exp": 2e9}, None, "none") for victim in victims]
    forged += [browsers[0].member(victims[1]), ada[:-4], visitor[:-4], *victims]
    articles = ["wine-1", "tennis-2", *victims, ids(adas_pages[0])[0]]
    events = [
        {"type": kind, "article_id": article, "request_id": request_id}
        for kind in ("impression", "click", "dismiss")
        for article in articles
        for request_id in (None, *(page["request_id"] for page in adas_pages))
    ]
    aims = [{name: victim} for name in ("user_id", "sub") for victim in victims]
    bodies = {
        "readers": [{}],
        "events": [{"events": events}, *({"events": [view("wine-1") | aim]} for aim in aims)],
        "recommend": [{"rail": "home", "current": current} for current in (None, *articles)],
        "readers/join": [{"anonymous_token": token} for token in (stranger, *forged)],
        "readers/erase": [{}],
    }
    assert set(bodies) == set(ROUTES)
    succeeded = set()
    for route, (first, *others) in bodies.items():
        attempts = [first | {"token": token} for token in forged]
        for token in (eve, stranger):
            attempts += [body | {"token": token} for body in (first, *others)]
            attempts += [first | aim | {"token": token} for aim in aims]
        for body in attempts:
            answers = [browser.send(route, **body) for browser in browsers]
            seen = [(a.status_code, a.content and a.json() | {"request_id": None}) for a in answers]
            assert seen[0] == seen[1]
            if answers[0].is_success:
                assert body["token"] not in forged
                succeeded.add(route)
        assert [browser.held(victim) for browser in browsers for victim in victims] == before
    assert succeeded == set(ROUTES)


def test_a_reader_an_address_and_its_new_readers_each_have_a_limit(site, clock):
    backend = site(address_rate=15, new_readers=2)
    here, there = Browser(backend, "2001:db8::1"), Browser(backend, "2001:db8:0:1::1")
    token, _ = here.anonymous(), here.anonymous()
    third = here.send("readers")
    assert (third.status_code, third.headers["retry-after"]) == (429, "1800")
    assert there.anonymous()

    renewals = [each.send("readers", token=token) for each in (here, there, here, there)]
    assert [each.status_code for each in renewals] == [200, 200, 200, 429]
    assert renewals[3].headers["retry-after"] == "20"

    assert here.report(here.member("ada"), *[view("wine-1")] * 70) == (1, 69, 0)
    next_door = Browser(backend, "2001:db8::2")
    statuses = [next_door.send("recommend", rail="home").status_code for _ in range(3)]
    assert statuses == [200, 200, 429]
    clock.now += 20
    assert here.rail(token)["items"]


def test_one_token_cannot_count_again_and_again_by_being_erased(site, clock):
    browser = Browser(site(new_readers=6))
    token = browser.anonymous()
    erase = "readers/erase", {"token": token}
    join = "readers/join", {"token": browser.member("ada"), "anonymous_token": token}
    statuses = []
    for route, body in (erase, join) * 4:
        browser.report(token, view("wine-1"))
        statuses.append(browser.send(route, **body).status_code)
    assert statuses == [204] * 6 + [429] * 2
    assert sum(count.clicks for count in counts_of(browser.backend.engine.store, 0, clock.now)) == 3


def test_only_a_trusted_proxy_can_say_whom_it_forwards_for(site, caplog):
    backend = site(new_readers=1, trusted_proxies="10.0.0.0/8")

    def served(peer, forwarded):
        return Browser(backend, peer).send("readers", {"X-Forwarded-For": forwarded}).is_success

    assert served("10.0.0.1", "198.51.100.1")
    assert served("10.0.0.1", "198.51.100.2")
    assert not served("::ffff:10.0.0.2", "203.0.113.9, 198.51.100.1, 10.0.0.3")
    assert "--trusted-proxies" not in caplog.text
    assert [served("192.0.2.1", f"203.0.113.{number}") for number in range(3)] == [1, 0, 0]
    assert caplog.text.count("--trusted-proxies") == 1


def test_a_failing_store_is_named_in_the_log_and_not_to_a_browser(browser, monkeypatch, caplog):
    def fail(*_):
        raise StoreError("Redis: cache.internal:6379 refused")

    monkeypatch.setattr(browser.backend.engine.store, "delete_reader", fail)
    response = browser.send("readers/erase", token=browser.anonymous())
    assert (response.status_code, "cache.internal" in response.text) == (503, False)
    assert "cache.internal" in caplog.text
