"""The tour, the commands that print a feed, and what is said of a missing extra."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

import gateformer
from gateformer import cli, errors
from gateformer.commands import tables
from tests.servers import free_port, post, served

HOSTILE = "\x1b[2J\x9b31m[bold red]Wine[/] :smile: \u202ederby\r\n\\"


def run(capsys, *argv):
    cli.main([str(part) for part in argv])
    return capsys.readouterr()


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


def test_the_tour_names_every_command_and_imports_nothing_heavy():
    done = python(
        "import sys; before = set(sys.modules)\n"
        "from gateformer.cli import main; main([])\n"
        "print({m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert re.findall(r"^  (\w+)  ", done.stdout, re.M) == list(cli.COMMANDS)
    assert done.stdout.endswith("{'gateformer'}\n")
    assert all(getattr(gateformer, name).__name__ == name for name in gateformer.__all__)


def test_a_mistyped_command_gets_a_suggestion(capsys):
    with pytest.raises(SystemExit):
        cli.main(["explian"])
    assert "did you mean explain?" in capsys.readouterr().err


def test_the_commands_ask_a_service_with_the_key_that_they_are_given(
    bundle, tmp_path, capsys, monkeypatch
):
    flags = ["--model", bundle.path, "--state", tmp_path, "--workers", 1]
    with served(*flags, env=os.environ | {"GATEFORMER_READ_KEY": "to-read"}) as http:
        monkeypatch.setenv("GATEFORMER_URL", str(http.base_url))
        with pytest.raises(SystemExit, match=r"answered 401.*GATEFORMER_READ_KEY"):
            cli.main(["recommend"])
        monkeypatch.setenv("GATEFORMER_READ_KEY", "to-read")
        http.headers["Authorization"] = "Bearer to-read"

        argv = [
            "wine-1",
            "-k",
            2,
            "gone",
            "--category",
            "food",
            "--query",
            '{"k": 9, "pins": true}',
        ]
        query = {"history": ["wine-1", "gone"], "k": 2, "categories": ["food"]}
        answer = post(http, "/explain", **query)
        assert json.loads(run(capsys, "explain", *argv, "--json").out)["items"] == answer["items"]
        table, warnings = run(capsys, "recommend", *argv)
        assert re.findall(r"^ +(\w+-\d+)", table, re.M) == [item["id"] for item in answer["items"]]
        why = " ".join(line[table.index("Why") :].strip() for line in table.splitlines())
        assert all(item["reason"] in why for item in answer["items"])
        assert warnings == "warning: unknown ids were skipped: gone\n"

        table, warnings = run(capsys, "recommend", "--user", "ada")
        assert "fresh" in table
        assert "needs the write key" in warnings
    with pytest.raises(SystemExit, match="start it with gateformer serve"):
        cli.main(["explain", "--url", f"http://127.0.0.1:{free_port()}"])


def test_the_options_and_filters_are_sent_only_when_given(monkeypatch):
    asked = []
    monkeypatch.setattr(gateformer.Client, "_send", lambda _, call: sys.exit(asked.append(call)))
    filters = "--exclude-category b --tag c --tag d --require-tag e --exclude-tag f"
    for flags in ("", "--ranker newest --current 7 --variety 0 --language da", filters):
        with pytest.raises(SystemExit):
            cli.main(["recommend", "a", *flags.split()])
    assert [json.loads(call.body) for call in asked] == [
        {"history": ["a"]},
        {"history": ["a"], "ranker": "newest", "current": "7", "variety": 0, "language": "da"},
        {"history": ["a"], "exclude_categories": ["b"], "tags": ["c", "d"]}
        | {"all_tags": ["e"], "exclude_tags": ["f"]},
    ]


@pytest.fixture(scope="module")
def model(bundle):
    with gateformer.load(bundle.path) as model:
        model.put_articles([{"id": HOSTILE, "title": HOSTILE}])
        yield model


@pytest.mark.parametrize("encoder", ["gateformer", "pooled"])
def test_the_printed_parts_add_up_to_the_score(model, capsys, encoder):
    history = [*(f"wine-{n}" for n in range(1, 7)), {"title": "🚀🚀 comet derby"}]
    answer = model.explain(history, k=1, encoder=encoder)
    tables.print_explanation(answer)
    printed = capsys.readouterr().out
    (item,) = answer.items
    parts = [float(part) for part in re.findall(r" ([+-]\d+\.\d\d) ", printed)]
    assert len(parts) >= 5
    assert sum(parts) == pytest.approx(item.score, abs=0.005 * (6 + len(item.terms)))
    assert item.reason in printed
    assert ("🚀🚀 [comet] [derby]" if encoder == "gateformer" else "“") in printed


def test_whole_articles_do_not_crowd_out_the_keywords(model, capsys):
    answer = model.explain([f"wine-{n}" for n in range(1, 7)], k=1)
    (item,) = answer.items
    item.terms, word = {}, next(part for part in item.contributions if part.word)
    item.contributions += [
        word.model_copy(update={"word": None, "article_id": article.id, "value": 100})
        for article in answer.history
    ]
    tables.print_explanation(answer)
    feed = capsys.readouterr().out.split("Relevance")[1]
    assert (feed.count("“"), len(re.findall(r" [+-]\d\.\d\d (?!baseline)[^\d]", feed))) == (1, 3)


def test_a_word_that_was_kept_twice_is_listed_once(model, capsys):
    answer = model.explain([{"title": "Comet"}], k=1)
    (kept,) = answer.history[0].keywords
    halves = [kept.model_copy(update={"word": word, "weight": 0.5}) for word in ("Comet", "COMET")]
    answer.history[0].keywords = halves
    tables.print_explanation(answer)
    assert re.findall(r"(\d+)% comet", capsys.readouterr().out, re.I) == ["100"]


@pytest.mark.parametrize("show", [tables.print_feed, tables.print_explanation])
@pytest.mark.parametrize("encoder", ["gateformer", "pooled"])
def test_text_stays_text_in_a_terminal(model, capsys, monkeypatch, show, encoder):
    monkeypatch.delenv("NO_COLOR", raising=False)
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    show(model.explain([HOSTILE, f"{HOSTILE}?"], candidates=[HOSTILE], encoder=encoder))
    printed = "".join(capsys.readouterr())
    plain = re.sub(r"\x1b\[[\d;]*m", "", printed)
    assert plain != printed
    assert "[bold red]Wine[/] :smile:" in plain
    assert not set(plain) & set("\x1b\x9b\u202e\r")


@pytest.mark.parametrize(
    ("origin", "arguments"),
    [
        (
            {"url": "file:///my%20clone", "dir_info": {"editable": True}},
            ["--editable", "/my clone[train]"],
        ),
        ({"url": "file:///g.whl", "archive_info": {}}, ["/g.whl[train]"]),
        (
            {"url": "file:///clone", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            ["gateformer[train] @ git+file://localhost/clone@abc"],
        ),
    ],
)
def test_the_install_command_fits_how_this_copy_was_installed(
    tmp_path, monkeypatch, origin, arguments
):
    (record := tmp_path / "gateformer-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: gateformer\nVersion: 1\n")
    (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(gateformer.InputError) as refusal, errors.naming_the_extra():
        raise ModuleNotFoundError(name="torch")
    assert shlex.split(str(refusal.value).split("run: ")[1]) == ["pip", "install", *arguments]
