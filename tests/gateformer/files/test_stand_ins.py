import pytest

from gateformer.files.tables import FileOptions
from tests.gateformer.files.test_click_rows import HEADER, START, clicks, write


def readers_of(folder, rows_by_reader):
    ids = [id_ for id_, rows in rows_by_reader.items() for _ in range(rows)]
    path = write(folder / "c.csv", HEADER, *((id_, "a", START + n) for n, id_ in enumerate(ids)))
    found = clicks(path, options=(options := FileOptions()))
    return {user_id for user_id, *_ in found}, options.skipped["rows of anonymous visitors"]


@pytest.mark.parametrize("stand_in", ["0", "-1", "Guest", "anonymous_user", "0" * 32])
def test_a_stand_in_is_no_reader(tmp_path, capsys, stand_in):
    assert readers_of(tmp_path, {"4711": 3, stand_in: 2, "guest-7": 3}) == ({"4711", "guest-7"}, 2)
    assert f"line 5: user_id: {stand_in} stands for any visitor" in capsys.readouterr().err


def test_zero_is_a_reader_among_numbered_readers_unless_it_dwarfs_them(tmp_path, capsys):
    assert readers_of(tmp_path, {"0": 9, "1": 9, "2": 4}) == ({"0", "1", "2"}, 0)
    assert not capsys.readouterr().err
    assert readers_of(tmp_path, {"0": 60, "1": 9, "2": 4}) == ({"1", "2"}, 60)


@pytest.mark.parametrize(("suspect", "rows"), [("0", 20), ("gast", 60)])
def test_a_reader_who_may_be_a_stand_in_is_kept_and_named(tmp_path, capsys, suspect, rows):
    assert readers_of(tmp_path, {suspect: rows, "1": 9}) == ({suspect, "1"}, 0)
    assert f"the reader {suspect!r} has {rows} rows" in capsys.readouterr().err
