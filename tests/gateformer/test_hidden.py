"""A user's own `service`, `training` or `model_store`, beside ours."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def python(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("own", "command"),
    [("service.py", "serve"), ("training/__init__.py", "fit"), ("model_store.py", "models")],
)
def test_a_command_names_the_file_that_hides_its_package_and_does_not_run_it(
    tmp_path, own, command
):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("print('it ran')")
    done = python(tmp_path, "-m", "gateformer", command)
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"error: {tmp_path / own} hides GateFormer's own package")
    assert (done.returncode, done.stdout) == (1, "")


@pytest.mark.parametrize("before", ["", "import service"])
def test_load_names_it_too(tmp_path, before):
    (tmp_path / "service.py").touch()
    done = python(tmp_path, "-c", f"{before}\nimport gateformer; gateformer.load('models')")
    assert f"InputError: {tmp_path / 'service.py'} hides" in done.stderr.splitlines()[-1]


def test_what_hides_nothing_that_is_needed_stops_nothing(bundle, tmp_path):
    (tmp_path / "training.py").touch()
    (tmp_path / "service").mkdir()  # with no __init__.py, it yields to a package
    done = python(tmp_path, "-m", "gateformer", "recommend", "--model", bundle.path, "--json")
    assert '"items": [{' in done.stdout, done.stderr
