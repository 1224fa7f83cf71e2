"""How `make` prepares its environment. The torch is a stand-in, on an index in a folder."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pip
import pytest

from tests.servers import need

CHECKOUT = Path(__file__).parents[1]


@pytest.fixture
def make(tmp_path):
    need("make")
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("PIP", "MAKE"))
    }
    env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": (tmp_path / "usual").as_uri()}
    env |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_CACHE_DIR": "1"}
    given = [
        f"PYTHON={quick_python(tmp_path / 'python3')}",
        "TORCH=torch==1",
        f"TORCH_INDEX={(tmp_path / 'cpu').as_uri()}",
    ]

    def make(*arguments):
        command = ["make", "-f", CHECKOUT / "Makefile", "environment", *given, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return make


def quick_python(path):
    """Its virtual environments borrow our pip, which takes longer to install than all the rest."""
    path.write_text(
        f"""#!/bin/sh
        [ "$2" = venv ] || exec '{sys.executable}' "$@"
        '{sys.executable}' "$@" --without-pip && ln -s '{pip.__path__[0]}' .venv/lib/*/site-packages
        """
    )
    path.chmod(0o755)
    return path


def offer(index, version):
    (folder := index / "torch").mkdir(parents=True)
    with zipfile.ZipFile(wheel := folder / f"torch-{version}-py3-none-any.whl", "w") as members:
        info = f"torch-{version}.dist-info"
        members.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
        )
        members.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        members.writestr(f"{info}/RECORD", "")
    (folder / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')


def old_python(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    code = "import sys; sys.version_info = (3, 9, 18); exec(sys.argv[2])"
    path.write_text(f"#!{sys.executable}\n{code}\n")
    path.chmod(0o755)
    return path


def test_an_old_python_is_refused_before_anything_is_made(make, tmp_path):
    done = make(f"PYTHON={old_python(tmp_path / 'python3.9')}")
    assert done.returncode
    assert "needs Python 3.11 or later" in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has two builds")
def test_an_old_environment_is_replaced_and_gets_the_build_that_fits(make, tmp_path):
    def installed(*arguments):
        done = make(*arguments)
        (record,) = tmp_path.glob(".venv/lib/*/site-packages/torch-*")
        subprocess.run(["rm", "-r", record], check=True)
        return record.stem, "warning:" in done.stderr

    old_python(tmp_path / ".venv" / "bin" / "python")
    assert "pip found no torch==1 for this Python and system" in make().stderr
    offer(tmp_path / "usual", "1")
    assert installed() == ("torch-1", True)
    offer(tmp_path / "cpu", "1+cpu")
    assert installed() == ("torch-1+cpu", False)
    assert installed("DEVICE=cuda") == ("torch-1", False)
