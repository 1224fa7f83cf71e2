import os
import shutil
import subprocess
import sys

import pytest

from model_store.compiled import ROOT, _stamp

SOURCES = {
    "constants": "PLACE = 1\n",
    "callee": "from model_store import constants\nfrom model_store.compiled import compiled\n"
    "PLACE = constants.PLACE\n@compiled\ndef place(): return PLACE * 10\n",
    "loop": "from model_store.callee import place\nfrom model_store.compiled import compiled\n"
    "@compiled\ndef loop(): return place()\n",
}
RUN = "from model_store.loop import loop; print(loop(), len(loop.stats.cache_hits))"
# Root writes anywhere, until it gives up its capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


@pytest.fixture
def package(tmp_path):
    (package := tmp_path / "model_store").mkdir()
    for name in ("__init__.py", "compiled.py"):
        shutil.copy(ROOT / "model_store" / name, package)
    for name, text in SOURCES.items():
        (package / f"{name}.py").write_text(text)
    return package


def run(package, *prefix):
    """The loop's result, whether that came from the cache, and the log."""
    command, env = [*prefix, sys.executable, "-Bc", RUN], {"HOME": str(package)}
    env["PATH"] = os.environ["PATH"]
    done = subprocess.run(
        command, cwd=package.parent, env=env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return *map(int, done.stdout.split()), done.stderr


@pytest.mark.slow
def test_the_cache_follows_every_source_and_keeps_nothing_old(package):
    assert run(package) == (10, False, "")
    kept = len([*package.rglob("*.nb?")])
    (package / "unrelated.py").write_text("PLACE = 3\n")
    assert run(package) == (10, True, "")
    before = (constants := package / "constants.py").stat()
    constants.write_text("PLACE = 2\n")
    os.utime(constants, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(package) == (20, False, "")
    assert len([*package.rglob("*.nb?")]) == kept
    for path in package.rglob("*.nb?"):
        path.write_bytes(b"")  # as after a power cut
    assert run(package)[:2] == (20, False)


def test_two_versions_of_numba_never_share_a_file(monkeypatch):
    source = ROOT / "model_store" / "compiled.py"
    ours = _stamp.__wrapped__(source)
    monkeypatch.setattr("numba.__version__", "0.1")
    assert _stamp.__wrapped__(source) != ours


@pytest.mark.slow
def test_a_read_only_install_with_no_home_runs_and_says_why_it_starts_slowly(package):
    package.chmod(0o555)
    result, _, log = run(package, *UNPRIVILEGED)
    assert (result, log.count("set NUMBA_CACHE_DIR")) == (10, 1)
