from collections import Counter

import pytest
import redis

from loadtest.processes import eventually, free_port
from service.ranking.query import Query
from tests.servers import ids, post, redis_server, report
from tests.service.stores.conftest import FOREVER, counts_of

HALVES = [
    {"name": "control", "share": 0.5, "query": {"ranker": "most_read", "k": 2}},
    {"name": "feed", "share": 0.5, "query": {}},
]


def put(client, name="home", **rail):
    response = client.put(f"/rails/{name}", json=rail)
    assert response.status_code == 200, response.text
    return response.json()


def test_a_request_overrides_the_variant_which_overrides_the_rail(client):
    put(client, query={"k": 4, "categories": ["sport"]}, variants=HALVES)

    def page(**fields):
        items = post(client, rail="home", **fields)["items"]
        return len(items), {item["category"] for item in items}

    assert page(variant="feed") == (4, {"sport"})
    assert page(variant="control") == (2, {"sport"})
    assert page(variant="control", k=10, categories=["food"]) == (10, {"food"})


def test_a_rail_gives_what_the_same_fields_give_without_it(client):
    query = {"k": 5, "mute": ["Rovers"], "boosts": [{"categories": ["food"], "weight": 2}]}
    put(client, query=query)
    through, plain = (post(client, history=["wine-1"], **f) for f in ({"rail": "home"}, query))
    assert through["items"] == plain["items"]
    assert (through["rail"], through["variant"]) == ("home", None)
    assert not {"rail", "variant"} & plain.keys()


def test_instances_agree_on_a_readers_variant_and_serving_writes_nothing(start, either_store):
    first, second = start(**either_store), start(**either_store)
    put(first, variants=[HALVES[0] | {"share": 0.2}, HALVES[1] | {"share": 0.8}])
    second.engine.follower.poll()
    head, readers = first.engine.store.head(), [f"u{number}" for number in range(30)]
    seen = [[post(c, rail="home", user_id=u)["variant"] for u in readers] for c in (first, second)]
    assert seen[0] == seen[1]
    assert first.engine.store.head() == head


def test_readers_are_split_by_the_shares_and_anew_for_each_test(client):
    def split(*shares):
        put(client, variants=[{"name": str(n), "share": s} for n, s in enumerate(shares)])
        client.engine.follower.poll()
        rail = client.engine.rails["home"]
        return [rail.resolve(Query(user_id=str(n)), "").query.variant for n in range(5000)]

    counts = Counter(split(0.2, 0, 0.8))
    assert (counts["0"], counts["1"]) == (pytest.approx(1000, abs=150), 0)
    one, other = split(0.5, 0.5), split(0.5, 0.5, 0)
    assert sum(map(str.__eq__, one, other)) == pytest.approx(2500, abs=200)


def test_only_a_change_of_variants_starts_a_new_test(client):
    first = put(client, variants=HALVES)
    assert put(client, **first | {"query": {"k": 3}})["test"] == first["test"]
    put(client, variants=HALVES[::-1])
    again = put(client, variants=HALVES)
    assert len({test["id"] for test in again["tests"]}) == 3
    assert client.get("/rails").json() == {"rails": [again]}


@pytest.mark.parametrize("winner", HALVES, ids=lambda variant: variant["name"])
def test_everyone_gets_the_winner_and_all_else_stays(client, winner):
    kept = {"public": True, "metadata": [], "measure": "reading"}
    kept["when"] = [{"current_tags": ["sensitive"], "query": {"k": 1}}]
    pins = [{"article_id": "wine-1", "position": 2}]
    tested = put(client, query={"k": 4, "mute": ["Rovers"]}, variants=HALVES, pins=pins, **kept)
    expected = post(client, rail="home", variant=winner["name"])["items"]

    rail = post(client, "/rails/home/winner", variant=winner["name"], test=tested["test"])
    assert rail == client.get("/rails/home").json()
    assert rail.items() >= (kept | {"pins": tested["pins"], "variants": [], "warnings": []}).items()
    for reader in (None, "ada", "bo"):
        assert post(client, rail="home", user_id=reader)["items"] == expected
    assert len(client.get(f"/rails/home/report?test={tested['test']}").json()["variants"]) == 2


def test_a_winner_of_another_test_version_or_name_changes_nothing(client):
    ended = put(client, variants=HALVES[::-1])["test"]
    stale = {"If-Match": client.get("/rails/home").headers["ETag"]}
    rail = put(client, variants=HALVES)
    for name, body, headers, status in [
        ("home", {"variant": "feed", "test": ended}, {}, 409),
        ("home", {"variant": "feed"}, stale, 412),
        ("home", {"variant": "other"}, {}, 404),
        ("gone", {"variant": "feed"}, {}, 404),
    ]:
        answer = client.post(f"/rails/{name}/winner", json=body, headers=headers)
        assert answer.status_code == status
    assert client.get("/rails").json() == {"rails": [rail]}


def test_a_rails_pins_apply_beside_the_sites(client):
    client.put("/pins", json={"pins": [{"article_id": "wine-1", "position": 2}]})
    put(client, pins=[{"article_id": "wine-2", "position": 1}])
    assert ids(post(client, rail="home"))[:2] == ["wine-2", "wine-1"]
    assert ids(post(client))[1] == "wine-1" != ids(post(client))[0] != "wine-2"


def test_a_draft_is_served_but_neither_stored_nor_credited(client):
    draft = {"pins": [{"article_id": "wine-2", "position": 1}], "variants": HALVES}
    answer = post(client, "/explain", draft=draft, variant="control")
    assert (ids(answer)[0], len(ids(answer)), answer["variant"]) == ("wine-2", 2, "control")
    assert "~" not in answer["request_id"]
    assert client.get("/rails").json() == {"rails": []}


def test_an_unknown_rail_is_a_404_that_lists_the_known_ones(client):
    for name in ("home", "after-article", "gone"):
        put(client, name)
    assert client.delete("/rails/gone").status_code == 204
    for response in [
        client.post("/recommend", json={"rail": "gone"}),
        client.get("/rails/gone"),
        client.get("/rails/gone/report"),
        client.delete("/rails/gone"),
    ]:
        assert response.status_code == 404
        assert response.json()["detail"].endswith("there are after-article, home")


def test_a_rail_that_could_not_be_served_is_refused_by_its_fault(client):
    for name, rail, fault in [
        ("a~b", {}, "a rail's name"),
        ("home", {"query": {"k": 0}}, "query.k"),
        ("home", {"query": {"user_id": "ada"}}, "only a request can give user_id"),
        ("home", {"measure": "goal:"}, "must be clicks, reading"),
        ("home", {"variants": [HALVES[0]]}, "add up to 0.5"),
        ("home", {"variants": [HALVES[0]] * 2}, "same name"),
        ("home", {"variants": [{"name": "a", "share": 1, "query": {"x": 1}}]}, "0.query.x"),
        ("home", {"query": {"exclude": ["x" * 2000] * 200}}, "at most 262144 bytes"),
        (
            "home",
            {
                "query": {"encoder": "pooled"},
                "variants": [{"name": "a", "share": 1, "query": {"recall": "sparse"}}],
            },
            "needs keywords",
        ),
    ]:
        response = client.put(f"/rails/{name}", json=rail)
        assert (response.status_code, fault in response.json()["detail"]) == (422, True)
        assert client.get("/rails").json() == {"rails": []}


def test_a_request_that_clashes_with_its_rail_is_refused(client):
    put(client, query={"encoder": "pooled"})
    assert client.post("/recommend", json={"rail": "home", "recall": "sparse"}).status_code == 422


def test_a_create_only_write_loses_nothing(start, either_store):
    client, only_new = start(**either_store), {"If-None-Match": "*"}
    articles = [{"id": "new", "title": "Ferry"}, {"id": "wine-1", "title": "Another"}]
    assert client.put("/articles", json={"articles": articles}, headers=only_new).status_code == 412
    assert client.get("/articles/new").status_code == 404
    assert client.get("/articles/wine-1").json()["title"] != "Another"
    assert client.put("/articles", json={"articles": articles[:1]}, headers=only_new).is_success
    statuses = [
        client.put("/rails/home", json={"query": {"k": k}}, headers=only_new).status_code
        for k in (1, 2)
    ]
    assert (statuses, client.get("/rails/home").json()["query"]) == ([200, 412], {"k": 1})


def test_the_read_key_uses_a_rail_but_cannot_choose_its_variant(start):
    client = start(read_key="r", write_key="w")
    client.put("/rails/home", json={"variants": HALVES}, headers={"Authorization": "Bearer w"})
    client.headers["Authorization"] = "Bearer r"
    asked = [{}, {"variant": "feed"}, {"draft": {}}]
    statuses = [client.post("/recommend", json={"rail": "home"} | f).status_code for f in asked]
    assert statuses == [200, 403, 403]


def test_rails_are_served_while_the_store_is_down_and_refill_it(start, tmp_path):
    with redis_server(tmp_path, port := free_port()) as url:
        client = start(redis=url)
        rail = put(client, query={"k": 3}, variants=HALVES)
        variant = post(client, rail="home", user_id="ada")["variant"]
        redis.Redis.from_url(url).flushall()
    client.engine.follower.poll()
    answer = post(client, rail="home", user_id="ada")
    assert (answer["variant"], "stale_catalogue" in answer["degraded"]) == (variant, True)
    assert client.get("/rails/home").headers["X-Degraded"] == "stale_catalogue"
    with redis_server(tmp_path, port):
        eventually(lambda: client.engine.follower.poll() or not client.engine.degraded)
        assert start(redis=url).get("/rails/home").json() == rail
        report(client, "click", "wine-1", user_id="ada", request_id=answer["request_id"])
        assert sum(v["clicks"] for v in client.get("/rails/home/report").json()["variants"]) == 1


def test_a_dismissal_outlasts_its_event_and_is_no_traffic(start, either_store, clock):
    client = start(**either_store)
    top = ids(post(client, user_id="ada"))[0]
    report(client, "dismiss", top, user_id="ada")
    post(client, "/events", events=[{"type": "goal", "user_id": "ada", "name": "subscribe"}])
    held = client.get("/users/ada").json()
    assert (held["history"], held["dismissed"]) == ([], [top])
    assert [(e["type"], e.get("name")) for e in held["events"]] == [
        ("dismiss", None),
        ("goal", "subscribe"),
    ]
    assert counts_of(client.engine.store, 0, clock.now) == []
    clock.now += 100
    client.engine.prune(FOREVER._replace(events=1))
    assert top not in ids(post(client, user_id="ada", k=1000))
    assert top in ids(post(client, user_id="bo"))
