import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from gateformer.scratch import scratch_folder
from model_store.files import written_whole

SCRATCH = "with scratch_folder() as folder:\n (folder / 'clicks').touch()"
WRITING = "with written_whole(Path(sys.argv[1], 'backup')) as file:\n file.write(b'half')"


@pytest.fixture(autouse=True)
def tmpdir_is_the_tests(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)


@contextmanager
def killed_afterwards(block, folder):
    program = (
        "import sys; from pathlib import Path\n"
        "from model_store.files import scratch_folder, written_whole\n"
        f"{block}; print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program, folder], **pipes) as process:
        assert process.stdout.readline()
        yield
        process.kill()


def test_a_scratch_folder_is_private_and_outlives_its_process_only_until_the_next_use(tmp_path):
    (unrelated := tmp_path / "gateformer-notes").mkdir()
    (tmp_path / "gateformer-notes.lock").touch()
    with killed_afterwards(SCRATCH, tmp_path), scratch_folder() as mine, scratch_folder():
        (clicks,) = tmp_path.glob("*/clicks")
        assert mine.stat().st_mode & 0o777 == 0o700
    assert clicks.exists()
    with scratch_folder():
        assert not clicks.exists()
    assert {path.stem for path in tmp_path.iterdir()} == {unrelated.name}


def test_another_users_folder_is_left_alone(tmp_path, monkeypatch):
    with killed_afterwards(SCRATCH, tmp_path):
        pass
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with scratch_folder():
        assert list(tmp_path.glob("*/clicks"))


def test_half_a_file_goes_at_the_next_write_beside_it(tmp_path):
    with killed_afterwards(WRITING, tmp_path):
        pass
    assert list(tmp_path.iterdir())
    with written_whole(tmp_path / "other") as file:
        file.write(b"whole")
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_users_of_one_parent_never_remove_each_others_folders(tmp_path):
    def write(number):
        with written_whole(tmp_path / str(number % 8)) as file:
            file.write(b"whole")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(200)))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"whole"] * 8
