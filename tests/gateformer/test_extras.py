"""What works with each set of extras, and what is said where one is missing.

An install is imitated by hiding every module that pyproject.toml would not have brought.
"""

import re
import shlex
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gateformer import cli
from gateformer.extras import MODULES

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]


def brought(name, extra, found):
    """Add to `found` each distribution that `name[extra]` installs, with its extra."""
    if (name, extra) not in found:
        found.add((name, extra))
        own = PROJECT["optional-dependencies"].get(extra, PROJECT["dependencies"])
        lines = own if name == "gateformer" else metadata.requires(name) or []
        for needed in map(Requirement, lines):
            if not needed.marker or needed.marker.evaluate({"extra": extra}):
                for wanted in {"", *needed.extras}:
                    brought(canonicalize_name(needed.name), wanted, found)
    return found


def python(extra, code, folder, installed=()):
    installed = installed or brought("gateformer", extra, brought("gateformer", "", set()))
    names = {name for name, _ in installed}
    absent = [
        module
        for module, owners in metadata.packages_distributions().items()
        if not names & set(map(canonicalize_name, owners))
    ]
    start = f"import sys; sys.modules |= dict.fromkeys(set({absent}) - sys.modules.keys())"
    run = "from gateformer import cli; run = lambda line: cli.main(line.split())"
    command = [sys.executable, "-c", f"{start}\n{run}\n{code}"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_with_no_extra_each_command_that_runs_no_network_works(
    bundle, split, start, redis_url, tmp_path, monkeypatch
):
    monkeypatch.delenv("GATEFORMER_STATE")
    start(state=tmp_path / "state")
    code = f"""
import contextlib
from gateformer import *
for command in {list(cli.COMMANDS)}:
    with contextlib.suppress(SystemExit):
        run(command + " --help")
run("models list --model {bundle.path.parent}")
run("fit --check --data {split}")
run("backup --out backup.gz")
run("restore backup.gz --redis {redis_url}")
run("export --redis {redis_url} --out export")
run("fit --check --articles export/articles.jsonl")
"""
    done = python("", code, tmp_path)
    assert done.returncode == 0, done.stderr
    helped = re.findall(r"^usage: gateformer (\w+)", done.stdout, re.M)
    assert set(cli.COMMANDS) - set(helped) <= {"predict"}  # which starts by importing torch
    assert done.stdout.count('"articles": 400') == 2


def test_each_package_of_an_extra_is_known_by_a_module():
    owners = metadata.packages_distributions()
    modules = " ".join(MODULES.values()).split()
    known = {canonicalize_name(owner) for module in modules for owner in owners.get(module, ())}
    for extra in MODULES:
        names = {Requirement(line).name for line in PROJECT["optional-dependencies"][extra]}
        assert names - known <= {"gateformer"}


def test_the_manuals_few_packages_are_enough_for_a_client(tmp_path):
    page = (CHECKOUT / "docs" / "python.md").read_text("utf-8")
    installed = {("gateformer", "")}
    for needed in map(
        Requirement, shlex.split(page.split("--no-deps .\npip install")[1].split("`")[0])
    ):
        for extra in {"", *needed.extras}:
            brought(needed.name, extra, installed)
    done = python("", "from gateformer import Client; Client().close()", tmp_path, installed)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("extra", "runtime"), [("cpu", "onnx"), ("train", "torch")])
def test_either_runtimes_extra_is_enough_to_serve(bundle, tmp_path, extra, runtime):
    code = f"""
import gateformer, service.api.app, service.api.http.protocol
with gateformer.load("{bundle.path}", runtime="{runtime}") as model:
    print(len(model.explain(["wine-1"]).items))
"""
    done = python(extra, code, tmp_path)
    assert done.stdout == "10\n", done.stderr


@pytest.mark.parametrize(
    ("have", "code", "wanted"),
    [
        ("", "run('demo')", "cpu,train"),
        ("", "run('serve --model {}')", "cpu"),
        ("", "run('batch --model {} --out out')", "cpu"),
        ("", "run('explain --model {}')", "cpu"),
        ("", "import service.server as s; s.main(['--model', '{}'])", "cpu"),
        ("serve", "run('explain --model {}')", "cpu"),
        ("cpu", "run('predict --model {0} --data {1}')", "train"),
    ],
)
def test_a_missing_extra_is_one_line_with_the_install_command(
    bundle, split, tmp_path, have, code, wanted
):
    said = python(have, code.format(bundle.path, split), tmp_path).stderr
    assert re.fullmatch(rf"error: cannot import .*; run: pip install .*\[{wanted}\]'\n", said)
