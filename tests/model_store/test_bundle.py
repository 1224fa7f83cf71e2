import os
import re

import pytest

from model_store.bundle import CURRENT, WEIGHTS, new_version


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    def fail():
        with new_version(tmp_path, promote=True) as (folder, _):
            (folder / WEIGHTS).write_text("half")
            raise OSError("the disk is full")

    with pytest.raises(OSError, match="full"):
        fail()
    assert list(tmp_path.iterdir()) == []


def test_a_service_that_runs_as_another_user_can_read_a_new_version(tmp_path):
    umask = os.umask(0o022)
    try:
        with new_version(tmp_path, promote=True) as (folder, version):
            (folder / WEIGHTS).touch(0o600)
    finally:
        os.umask(umask)
    paths = tmp_path / CURRENT, tmp_path / version, tmp_path / version / WEIGHTS
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o644, 0o755, 0o644]


def test_a_bundle_names_no_reader(bundle, split):
    reader = re.compile(rb"\bU[12]\d\d\b")
    assert len({*reader.findall((split / "behaviors.tsv").read_bytes())}) == 200
    for path in bundle.path.iterdir():
        chance = 0 if path.suffix in (".json", ".jsonl") else 10  # numbers may spell an id
        assert len({*reader.findall(path.read_bytes())}) <= chance, path.name
