import os
import re

import numpy as np
import pytest

from model_store.bundle import CURRENT, ENCODINGS, SKIP_WORDS, WEIGHTS, WORDS, Bundle, new_version
from model_store.networks.networks import Networks
from tests.fixtures.regenerate import MODELS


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


def test_a_token_takes_two_rows_of_half_precision_and_none_of_the_folded_gate(bundle):
    vocabulary, width = bundle.config.backbone.vocabulary, bundle.config.width
    assert sum(bundle.weight(name).nbytes for name in (WORDS, SKIP_WORDS)) == 4 * vocabulary * width
    assert [path.name for path in bundle.path.glob("*.npy")] == [ENCODINGS]


@pytest.mark.parametrize("released", [False, True])
def test_the_gate_is_folded_for_every_word_and_a_copy_holds_it_for_all_workers(
    bundle, released, tmp_path, monkeypatch
):
    monkeypatch.setattr("model_store.bundle.FOLDED_AT_ONCE", 7)
    source = Bundle.open(MODELS if released else bundle.path)
    model = Networks.load(source.config, source.path / WEIGHTS)
    expected = model.gateformer.gate.fold(model.mft.words.weight).numpy()
    source.copy(tmp_path)
    held = source.held_from(tmp_path)
    for tables in (source.gate_tables, held.gate_tables):
        np.testing.assert_allclose(tables, expected, atol=1e-6)
    assert not held.gate_tables.flags.writeable  # it is mapped


def test_a_bundle_names_no_reader(bundle, split):
    reader = re.compile(rb"\bU[12]\d\d\b")
    assert len({*reader.findall((split / "behaviors.tsv").read_bytes())}) == 200
    for path in bundle.path.iterdir():
        chance = 0 if path.suffix in (".json", ".jsonl") else 10  # numbers may spell an id
        assert len({*reader.findall(path.read_bytes())}) <= chance, path.name
