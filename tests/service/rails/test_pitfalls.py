import pytest

from gateformer.wire.rails import Rail
from service.rails.definition import Definition
from tests.service.rails.test_reports import report_of
from tests.service.rails.test_serving import HALVES, put

PIN = {"article_id": "a", "position": 1}


def halves(*queries):
    return [{"name": n, "share": 0.5, "query": q} for n, q in zip("ab", queries, strict=True)]


def warnings_after(*bodies):
    rail: Rail | None = None
    for body in bodies:
        rail = Definition(**body).as_rail("home", rail, 0)
    return " ".join(rail.warnings)


@pytest.mark.parametrize(
    ("rail", "one", "other", "equal"),
    [
        ({}, {}, {"ranker": "feed", "k": 10, "variety": 0.5, "pins": True, "language": "en"}, True),
        ({"query": {"k": 4}}, {"k": 4}, {}, True),
        ({}, {"tags": ["A", "b"]}, {"tags": ["b", "a"]}, True),
        ({"query": {"ranker": "newest"}}, {"encoder": "pooled"}, {"variety": 0}, True),
        ({"measure": "reading"}, {"rank_for": "reading"}, {}, True),
        ({"measure": "reading"}, {"rank_for": "clicks"}, {}, False),
        ({"query": {"k": 4}}, {"k": 10}, {}, False),
        ({}, {"pins": False}, {}, False),
        ({}, {"boosts": [{"tags": ["a"], "weight": 1}]}, {}, False),
    ],
)
def test_variants_that_are_equal_in_effect_are_pointed_out(rail, one, other, equal):
    assert ("same settings" in warnings_after(rail | {"variants": halves(one, other)})) == equal


@pytest.mark.parametrize(
    ("own", "change", "warning"),
    [
        ({"k": 3}, {"query": {"k": 6}}, "the number of items did not reach “a”"),
        ({"pins": False}, {"pins": [PIN]}, "pins did not reach “a”"),
        ({"ranker": "newest"}, {"measure": "reading"}, "ranks for did not reach “a”"),
        ({"k": 3}, {"measure": "goal:join"}, "the measure changed from clicks to goal:join"),
        ({"k": 3}, {"query": {"k": 10}}, ""),
        ({"k": 3}, {"query": {"ranker": "newest"}, "pins": [PIN], "public": True}, ""),
    ],
)
def test_a_change_that_spoils_a_test_is_pointed_out_until_the_next(own, change, warning):
    tested = {"variants": halves(own, {})}
    found = warnings_after(tested, tested | change, tested | change)
    assert warning in found if warning else not found
    assert not warnings_after(tested, tested | change, change | {"variants": halves({}, own)})


def test_a_change_that_every_variant_overrules_is_pointed_out_once():
    tested = {"variants": halves({"k": 3}, {"k": 4})}
    changed = tested | {"query": {"k": 6}}
    assert "Nobody sees the change to the number of items" in warnings_after(tested, changed)
    assert not warnings_after(tested, changed, changed)


def test_removing_the_variants_says_whose_settings_go_with_them():
    tested = {"variants": halves({}, {"k": 4})}
    assert "nobody those of “b”" in warnings_after(tested, {})
    assert not warnings_after(tested, {"query": {"k": 4}})


def test_a_report_repeats_the_warnings_of_its_own_test(client):
    variants = halves({"k": 3}, {})
    put(client, variants=variants)
    rail = put(client, variants=variants, query={"k": 3})
    assert len(rail["warnings"]) == 2
    assert client.get("/rails/home").json() == rail
    assert report_of(client)["warnings"][:2] == rail["warnings"]
    assert put(client, variants=HALVES)["warnings"] == []
    assert report_of(client, test=rail["test"])["warnings"][:2] == rail["warnings"]
    assert set(report_of(client)["warnings"]).isdisjoint(rail["warnings"])
