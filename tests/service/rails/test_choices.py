"""What a page may add to a rail, and what the open article may change in it."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

from gateformer.calls import Calls
from gateformer.wire.article import moment
from service.catalogue.cursor import key_of, write_cursor
from service.public.schemas import RailRequest
from service.ranking.query import Labels
from tests.servers import ids, post, upload
from tests.service.api.routes.test_public import Browser, put_rail, site  # noqa: F401

# ruff: noqa: F811

TAGS, CATEGORIES = ["north", "south", "premium", "sensitive"], ["news", "sport", "food"]
AUTHORS, ADDRESS = ["Ada", "Bo"], "https://news.example/{}"
MANUAL = Path(__file__).parents[3] / "docs/rails.md"


@pytest.fixture
def paper(site, clock):
    """Forty stories, some embargoed or expired, under every mix of labels."""
    rng, backend = random.Random(0), site(no_seed=True, address_rate=10**6)
    backend.articles = {
        f"a{n}": {
            "id": f"a{n}",
            "title": f"Story {n}",
            "url": ADDRESS.format(n),
            "category": CATEGORIES[n % 3],
            "tags": [tag for bit, tag in enumerate(TAGS) if n >> bit & 1],
            "authors": [rng.choice(AUTHORS)],
            "published_at": moment(clock.now - (n - 1.5) * 3600).isoformat(),
            "expires_at": moment(clock.now - 1).isoformat() if n > 37 else None,
        }
        for n in range(40)
    }
    upload(backend, *backend.articles.values())
    return backend


def some(rng, choices, chance=0.35):
    return rng.sample(choices, rng.randint(0, 2)) if rng.random() < chance else None


def given(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def filters(rng):
    drawn = {
        name: some(rng, TAGS if "tags" in name else CATEGORIES) for name in Labels.model_fields
    }
    return given(**drawn, exclude=some(rng, [f"a{n}" for n in range(2, 8)], 0.7))


def passes(article, query):
    tags, category = {*article["tags"]}, article["category"]
    return (
        article["id"] not in query.get("exclude", ())
        and category in (query.get("categories") or CATEGORIES)
        and category not in query.get("exclude_categories", ())
        and (not query.get("tags") or not tags.isdisjoint(query["tags"]))
        and tags.isdisjoint(query.get("exclude_tags", ()))
    )


def test_no_field_of_a_public_request_shows_what_the_rail_would_not(paper):
    rng, browser, articles = random.Random(1), Browser(paper), paper.articles
    tokens, sent, shown = [None, browser.anonymous(), browser.member("ada")], set(), 0
    forged = write_cursor(np.array([key_of("a0"), key_of("a39")], np.uint64))
    for _ in range(25):
        variants = {name: filters(rng) for name in "ab"}
        rail = {
            "query": filters(rng) | {"k": 50, "collapse_duplicates": False},
            "variants": [{"name": n, "share": 0.5, "query": q} for n, q in variants.items()],
            "when": [{"current_tags": ["sensitive"], "query": filters(rng)}],
            "pins": [{"article_id": rng.choice([*articles]), "position": 1}],
        }
        put_rail(paper, **rail)
        for _ in range(8):
            token, open_ = rng.choice(tokens), rng.randrange(2, 40)
            current = rng.choice([None, f"a{open_}", ADDRESS.format(open_)])
            narrowing = filters(rng)
            body = narrowing | given(current=current, language=rng.choice([None, "da"]))
            if token is None and "exclude" not in body and rng.random() < 0.5:
                page = browser.http.get("/public/rails/home", params=body).json()
            else:
                follow = given(authors=some(rng, AUTHORS, 1), tags=some(rng, TAGS, 1))
                cursor = rng.choice([None, forged])
                body |= {"rail": "home", "token": token, "follow": follow, "cursor": cursor}
                page = browser.ask("recommend", **body)
            own = rail["query"] | variants[page["variant"]]
            if current and "sensitive" in articles[f"a{open_}"]["tags"]:
                own |= rail["when"][0]["query"]
            expected = {
                id_
                for id_, article in [*articles.items()][2:38]
                if passes(article, own) and passes(article, narrowing)
            }
            assert set(ids(page)) == expected - {current and f"a{open_}"}, (rail, body)
            sent, shown = sent | body.keys(), shown + len(page["items"])
    assert sent == RailRequest.model_fields.keys()
    assert shown > 1000


def test_a_browser_cannot_send_a_backends_fields(paper):
    for field in ["history", "candidates", "all_tags", "k", "variant", "boosts"]:
        assert Browser(paper).send("recommend", rail="home", **{field: []}).status_code == 422


def test_all_editions_are_in_one_test(paper):
    put_rail(paper, variants=[{"name": name, "share": 0.5} for name in "ab"])
    browser = Browser(paper)
    for edition in ("north", "south"):
        page = browser.rail(browser.member("ada"), tags=[edition], exclude_tags=["premium"])
        seen = {"type": "impression", "request_id": page["request_id"], "article_id": ids(page)[0]}
        assert browser.report(browser.member("ada"), seen) == (1, 0, 0)
    figures = paper.get("/rails/home/report").json()["variants"]
    assert sorted((each["readers"], each["views"]) for each in figures) == [(0, 0), (1, 2)]


def test_the_first_case_that_fits_applies_below_the_requests_own_fields(paper):
    when = [
        {"current_tags": [" SOUTH", "absent"], "query": {"k": 2}},
        {"current_tags": ["north"], "query": {"k": 3}},
    ]
    put_rail(paper, query={"k": 4}, when=when)
    for body, length in [
        ({"current": "a3"}, 2),
        ({"current": "a5"}, 3),
        ({"current": "a4"}, 4),
        ({"current": "a3", "k": 5}, 5),
        ({"history": ["a3"]}, 4),
    ]:
        assert len(post(paper, rail="home", collapse_duplicates=False, **body)["items"]) == length
    assert len(post(paper, draft={"when": when}, current="a3")["items"]) == 2
    assert len(Browser(paper).rail(current="a1")["items"]) == 4  # it is embargoed


def test_a_case_that_could_not_be_served_is_refused(paper):
    for case, fault in [
        ({"current_tags": []}, "at least 1"),
        ({"query": {"k": 0}}, "when.0.query"),
        ({"query": {"follow": {}}}, "only a request can give follow"),
        ({"query": {"recall": "sparse"}}, "cannot depend on the open article"),
    ]:
        when = [{"current_tags": ["north"], "query": {}} | case]
        response = paper.put("/rails/home", json={"when": when})
        assert (response.status_code, fault in response.text) == (422, True)


def test_the_manuals_recipe_keeps_sensitive_stories_and_light_ones_apart(paper):
    (recipe,) = re.findall(r"## Sensitive.*?```python\n(.*?)```", MANUAL.read_text("utf-8"), re.S)

    class Client(Calls):
        def _send(self, call):
            paper.request(call.method, call.path, content=call.body).raise_for_status()

    exec(recipe, {"client": Client()})
    light, grave = (
        [paper.articles[id_] for id_ in ids(Browser(paper).rail(rail="after-article", current=at))]
        for at in (ADDRESS.format(2), ADDRESS.format(9))
    )
    assert light
    assert not any("sensitive" in article["tags"] for article in light)
    assert {article["category"] for article in grave} == {"news"}
