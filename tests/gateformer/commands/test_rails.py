"""`rails`, and `recommend` through a rail, against the real service."""

import io
import json
import os
import re
import sys

import pytest

from gateformer import cli
from tests.gateformer.test_cli import HOSTILE
from tests.servers import ids, post, served, upload

KEYS = {"GATEFORMER_READ_KEY": "to-read", "GATEFORMER_WRITE_KEY": "to-write"}
VARIANTS = [
    {"name": "control", "share": 0.5, "query": {"ranker": "newest"}},
    {"name": "[red]\x1b[2J", "share": 0.5, "query": {}},
]


@pytest.fixture(scope="module")
def server(bundle, tmp_path_factory):
    flags = ["--model", bundle.path, "--state", tmp_path_factory.mktemp("state"), "--workers", 1]
    with served(*flags, env=os.environ | KEYS) as client:
        client.headers["Authorization"] = "Bearer to-write"
        yield client


@pytest.fixture
def run(server, capsys, monkeypatch):
    monkeypatch.setenv("GATEFORMER_URL", str(server.base_url))
    monkeypatch.setenv("GATEFORMER_WRITE_KEY", "to-write")

    def run(*argv, given=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
        cli.main(list(map(str, argv)))
        return capsys.readouterr()

    return run


@pytest.fixture(scope="module")
def tested(server):
    """The report of a rail whose second test has 40 readers."""
    upload(server, {"id": "odd", "title": f"={HOSTILE}", "published_at": 1e9})
    rail = {"query": {"k": 2}, "pins": [{"article_id": "odd", "position": 1}]}
    for variants in ([], VARIANTS):
        server.put("/rails/tested", json=rail | {"variants": variants}).raise_for_status()
    events = []
    for reader in range(40):
        answer = post(server, rail="tested", user_id=f"r{reader}")
        who = {"user_id": f"r{reader}", "request_id": answer["request_id"]}
        events += [who | {"type": "impression", "article_id": id_} for id_ in ids(answer)]
        if reader % 4:
            events.append(who | {"type": "click", "article_id": "odd"})
            events.append(who | {"type": "goal", "name": "[b]join\x9b"})
    post(server, "/events", events=events)
    return server.get("/rails/tested/report").json()


def rows(printed):
    return [re.split(r"\s{2,}", line.strip()) for line in printed.splitlines()]


def test_a_rail_is_put_shown_edited_listed_and_deleted(run, server, tmp_path):
    rail = {"query": {"k": 3}, "public": True, "variants": [VARIANTS[0] | {"share": 1}]}
    rail["metadata"] = ["image", "minutes"]
    (file := tmp_path / "home.json").write_text(json.dumps(rail), "utf-16")  # as PowerShell does
    said = run("rails", "put", "home", file, "--new").out
    stored = server.get("/rails/home").json()
    assert stored.items() >= rail.items()
    assert f"The test {stored['test']} has started: control 100%." in said

    shown = run("rails", "show", "home").out
    assert json.loads(shown) == stored | {"etag": server.get("/rails/home").headers["ETag"]}
    edited = shown.replace('"k": 3', '"k": 4')
    with pytest.raises(SystemExit, match="answered 412"):
        run("rails", "put", "home", "-", "--new", given=edited)
    assert "goes on" in run("rails", "put", "home", "-", given=edited).out
    assert server.get("/rails/home").json() == stored | {"query": {"k": 4}}
    with pytest.raises(SystemExit, match=r"has changed since you read it.*show it again"):
        run("rails", "put", "home", "-", given=shown)
    assert "Saved the rail copy" in run("rails", "put", "copy", "-", given=shown).out

    since = stored["tests"][0]["started_at"][:10]
    listed = rows(run("rails", "list").out)
    assert ["home", "yes", "0", "0", "control 100%", stored["test"], since] in listed
    assert json.loads(run("rails", "list", "--json").out) == server.get("/rails").json()

    with pytest.raises(SystemExit, match="answered 409"):
        run("rails", "winner", "home", "control", "--test", "another")
    assert f"--test {stored['test']}" in run("rails", "winner", "home", "control").out
    assert server.get("/rails/home").json()["query"] == {"k": 4, "ranker": "newest"}
    same = json.dumps({"variants": [VARIANTS[0], VARIANTS[0] | {"name": "twin"}]})
    assert "have the same settings" in run("rails", "put", "home", "-", given=same).err

    run("rails", "delete", "home")
    with pytest.raises(SystemExit, match="no rail is called 'home'"):
        run("rails", "show", "home")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("", "standard input is not JSON"),
        ("[" * 100_000, "standard input is not JSON"),
        ("[]", "must hold an object"),
        ('{"only_new": true}', "only_new: Extra inputs"),
        ('{"query": {"k": 0}}', r"answered 422.*query\.k"),
        ('{"variants": [{"name": "a", "share": 0.2}]}', "must add up to 1"),
    ],
    ids=["empty", "deep", "list", "unknown", "query", "shares"],
)
def test_a_bad_rail_is_refused_and_the_stored_one_stays(run, server, given, message):
    before = server.put("/rails/kept", json={"query": {"k": 2}}).json()
    with pytest.raises(SystemExit, match=message):
        run("rails", "put", "kept", "-", given=given)
    assert server.get("/rails/kept").json() == before


def test_the_key_that_is_needed_is_named(run, monkeypatch):
    for key, status in [("", 401), ("to-read", 403)]:
        monkeypatch.setenv("GATEFORMER_WRITE_KEY", key)
        with pytest.raises(SystemExit, match=f"answered {status}.*; set GATEFORMER_WRITE_KEY$"):
            run("rails", "list")


def test_the_table_has_the_reports_figures_verdict_and_warnings_as_text(run, tested):
    printed, warned = run("rails", "report", "tested")
    assert tested["summary"] in printed
    assert warned.count("warning: ") == len(tested["warnings"]) > 0
    for variant, name in zip(tested["variants"], ["control", "[red]\ufffd[2J"], strict=True):
        counts = [str(variant[key]) for key in ("readers", "views", "impressions", "clicks")]
        assert [name, *counts, f"{variant['click_rate']:.2%}"] in rows(printed)
        assert ["[b]join\ufffd", name, counts[-1], counts[-1]] in rows(printed)
    for shown, measure in (
        ("clicks (decides)", "clicks"),
        ("goal:[b]join\ufffd", "goal:[b]join\x9b"),
    ):
        lift = variant["lifts"][measure]
        interval = "{low:+.1%} to {high:+.1%}".format(**lift)
        assert [shown, name, f"{lift['value']:+.1%}", interval] in rows(printed)
    assert "[bold red]Wine[/] :smile:" in printed
    assert not set(printed + warned + run("rails", "list").out) & set("\x1b\x9b\u202e\r")


def test_json_and_csv_are_the_services_own_for_any_test_and_days(run, server, tested, monkeypatch):
    today, earlier = tested["days"][0]["day"], server.get("/rails/tested").json()["tests"][0]["id"]
    for asked in [{"from": today, "articles": 1}, {"to": "2020-01-01"}, {"test": earlier}]:
        argv = ["rails", "report", "tested", *(f"--{key}={value}" for key, value in asked.items())]
        answer = server.get("/rails/tested/report", params=asked).json()
        assert json.loads(run(*argv, "--json").out) == answer != tested
        table = server.get("/rails/tested/report", params=asked | {"format": "csv"}).content
        assert run(*argv, "--csv").out.encode() == table
        assert answer["summary"] in run(*argv).out

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    printed = run("rails", "report", "tested", "--csv").out
    assert "'=\ufffd[2J" in printed
    assert not set(printed) & set("\x1b\x9b\u202e\r")
    with pytest.raises(SystemExit, match="2"):
        run("rails", "report", "tested", "--from", "2026")


def test_recommend_and_explain_go_through_a_rail(run, server, tested):
    expected = post(server, rail="tested", variant="control")
    for command in ("recommend", "explain"):
        argv = command, "--rail", "tested", "--variant", "control"
        assert ids(json.loads(run(*argv, "--json").out)) == ids(expected)
        assert "Rail tested, variant control" in run(*argv).out
