import pytest

from model_store.bundle import WEIGHTS, new_version


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    def fail():
        with new_version(tmp_path, promote=True) as (folder, _):
            (folder / WEIGHTS).write_text("half")
            raise OSError("the disk is full")

    with pytest.raises(OSError, match="full"):
        fail()
    assert list(tmp_path.iterdir()) == []
