"""Who changed what, and taking it back."""

import random
from collections import Counter

import pytest

from service.editing import journal
from service.engine.writer import edits_of
from service.stores.backups import read_backup, write_backup
from tests.servers import upload

FERRY = {"id": "ferry", "title": "Ferry sinks", "metadata": {"n": 2**63 + 1}}
HALVES = [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5, "query": {"k": 2}}]
ANN = {"Authorization": "Bearer a"}


@pytest.fixture
def newsroom(start):
    def newsroom(**settings):
        client = start(no_seed=True, write_key="w", editor_keys="Ann Lee:a", **settings)
        client.headers["Authorization"] = "Bearer w"
        upload(client, FERRY)
        return client

    return newsroom


def changes(client, **parameters):
    return client.get("/changes", params=parameters).json()["changes"]


def undo(client, change):
    return client.post(f"/changes/{change['id']}/undo")


def pins(*ids):
    return {"pins": [{"article_id": id_, "position": n} for n, id_ in enumerate(ids, 1) if id_]}


def test_a_change_is_undone_beside_later_ones_unless_they_touch_its_fields(newsroom):
    client = newsroom()
    for query in ({"k": 1}, {"k": 2, "mute": ["a"]}, {"k": 2, "mute": ["a"], "tags": ["b"]}):
        client.put("/rails/home", json={"query": query})
    _, second, first = changes(client)
    assert undo(client, second).status_code == 204
    assert client.get("/rails/home").json()["query"] == {"k": 1, "tags": ["b"]}
    for change, fields in [(second, "query.k"), (first, "altered query")]:
        refusal = undo(client, change)
        assert (refusal.status_code, fields in refusal.json()["detail"]) == (409, True)

    for ids in (["a"], ["a", "b"], [None, "b"], ["c", "b"]):
        client.put("/pins", json=pins(*ids))
    _, unpinned_a, pinned_b, _ = changes(client, what="pins")
    assert "two pins have the same position" in undo(client, unpinned_a).json()["detail"]
    assert undo(client, pinned_b).status_code == 204
    assert [pin["article_id"] for pin in client.get("/pins").json()["pins"]] == ["c"]

    client.patch("/articles/ferry", json={"title": "Ferry late"})
    client.patch("/articles/ferry", json={"category": "sea"})
    upload(client, FERRY | {"title": "Ferry found"})
    categorised, retitled = changes(client, what="articles/ferry")
    assert undo(client, retitled).status_code == 204
    article = client.get("/articles/ferry").json()
    assert (article["title"], article["category"]) == ("Ferry found", "sea")
    assert [*client.get("/edits/ferry").json()["fields"]] == ["category"]
    client.delete("/articles/ferry")
    assert "'ferry' has been deleted since" in undo(client, categorised).json()["detail"]


def test_a_long_number_in_a_rail_is_listed_as_it_was_given(newsroom):
    client, query = newsroom(), {"exclude": [10**30 + 1]}
    client.put("/rails/home", json={"query": query})
    (rail,), (change,) = client.get("/rails").json()["rails"], changes(client)
    assert rail["query"] == change["after"]["query"] == query


def test_variants_or_a_rail_that_are_put_back_start_a_new_test(newsroom):
    client = newsroom()
    first = client.put("/rails/home", json={"variants": HALVES, "public": True}).json()
    second = client.put("/rails/home", json={"public": True}).json()
    undo(client, changes(client)[0])
    third = client.get("/rails/home").json()
    assert third["variants"] == first["variants"]
    assert [test["id"] for test in third["tests"]] == [first["test"], second["test"], third["test"]]
    client.delete("/rails/home")
    undo(client, changes(client)[0])
    back = client.get("/rails/home").json()
    assert (back["variants"], back["public"], len(back["tests"])) == (first["variants"], True, 1)


def test_the_newest_changes_are_kept_in_bounded_room_and_in_a_backup(
    newsroom, either_store, monkeypatch, tmp_path
):
    monkeypatch.setattr(journal, "PLACES", 6)
    monkeypatch.setattr(journal, "PLACES_PER_READ", 4)
    client = newsroom(**either_store)
    for k in range(1, 10):
        client.put(f"/rails/r{k % 2}", json={"query": {"k": k}})
    client.patch("/articles/ferry", json={"abstract": "x" * 3000})  # it is there twice
    kept = changes(client)
    assert [change["id"] for change in kept] == [10, 9, 8, 7, 6]
    assert len(client.engine.store.documents(journal.KIND)) == len(kept) + 1
    assert [undo(client, {"id": gone}).status_code for gone in (4, 5, 11, 12)] == [404] * 4

    page = client.get("/changes?what=rails/r1&limit=1").json()
    rest = client.get(f"/changes?what=rails/r1&limit=1&cursor={page['next_cursor']}").json()
    assert (page["changes"], rest["changes"], rest["next_cursor"]) == ([kept[1]], [kept[3]], None)
    monkeypatch.setattr(journal, "PAGE_BYTES", 4096)
    assert client.get("/changes").json() == {"changes": kept[:1], "next_cursor": "9"}

    write_backup(client.engine.store, tmp_path / "backup")
    other = newsroom(state=tmp_path / "other")
    other.engine.store.fill(read_backup(tmp_path / "backup"), replace=True)
    assert changes(other, cursor=9) == kept[1:]
    assert undo(other, kept[0]).status_code == 204


def test_every_change_is_listed_as_it_was_and_can_be_undone_and_done_again(newsroom):
    client, rng, seen = newsroom(), random.Random(0), Counter()

    def some(**choices):
        return {name: rng.choice(each) for name, each in choices.items() if rng.random() < 0.5}

    def any_write():
        fields = some(title="AB", tags=[[], ["x"]], url=[None, "/a"])
        listed = pins(*rng.sample(["a", "b", None], 2))
        rail = some(query=[{"k": 1}, {"k": 2}], pins=[listed["pins"]], variants=[HALVES])
        return rng.choice(
            [
                ("pins", "PUT /pins", listed),
                *[("rails/home", "PUT /rails/home", rail)] * 2,
                ("rails/home", "DELETE /rails/home", None),
                *[("articles/ferry", "PUT /articles", {"articles": [FERRY | fields]})] * 3,
                *[("articles/ferry", "PATCH /articles/ferry", fields)] * 3,
                ("articles/ferry", f"DELETE /articles/ferry?hold={rng.random() < 0.5}", None),
                ("articles/ferry", "DELETE /edits/ferry?field=title", None),
                *[("articles/ferry", "DELETE /edits/ferry", None)] * 2,
            ]
        )

    def view(what):
        """The thing, and what is held of it."""
        read, added = client.get(f"/{what}"), ("name", "test", "tests", "warnings")
        thing = (
            {k: v for k, v in read.json().items() if k not in added} if read.is_success else None
        )
        edits = edits_of(client.engine.store, what.removeprefix("articles/"))
        return thing, edits.deleted, {name: held.value for name, held in edits.fields.items()}

    listed = []
    for _ in range(90):
        what, route, body = any_write()
        is_editor, before = rng.random() < 0.6, view(what)
        client.request(*route.split(), json=body, headers=ANN if is_editor else {})
        after, newest = view(what), changes(client, limit=1)
        if after == before or (route == "PUT /articles" and not is_editor):
            assert newest == listed[-1:]
            continue
        (change,) = newest
        assert (change["what"], change["by"]) == (what, "Ann Lee" if is_editor else "write key")
        assert (change["before"], change["after"]) == (before[0], after[0])
        for wanted in (before, after):
            assert undo(client, change).status_code == 204
            assert view(what) == wanted
            assert undo(client, change).status_code == 409
            listed += [change := changes(client, limit=1)[0]]
        seen[route.partition("?")[0]] += 1

        old = rng.choice(listed)
        before = view(old["what"])
        status, after = undo(client, old).status_code, view(old["what"])
        seen[status] += 1
        if status == 409:
            assert after == before
            continue
        listed += changes(client, limit=1)
        for name in before[0].keys() if before[0] and after[0] else ():
            if old["before"][name] == old["after"][name] and name not in before[2]:
                assert after[0][name] == before[0][name]
    assert len(seen) == 9, seen
