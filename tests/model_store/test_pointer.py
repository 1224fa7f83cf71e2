import json
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from model_store import pointer

NAMES = [f"2026010{day}-000000-abcd" for day in range(1, 8)]


@given(st.lists(st.sampled_from(NAMES), min_size=1, max_size=6), st.integers(1, 8))
def test_pruning_spares_the_newest_the_current_a_rollback_and_other_folders(promotions, keep):
    with tempfile.TemporaryDirectory() as folder:
        models = Path(folder)
        for name in [*NAMES, "baseline"]:
            (models / name).mkdir()
            (models / name / pointer.MANIFEST).write_text(json.dumps({"version": name}))
        for name in promotions:
            pointer.move(models, name)
        before = [name for name in promotions if name != promotions[-1]][-1:]
        removed = pointer.prune(models, keep)
        left = {*NAMES[-keep:], promotions[-1], *before}
        assert {path.name for path in models.glob("*/")} == {*left, "baseline"}
        assert set(removed) == set(NAMES) - left
        assert not before or [pointer.move_back(models, lambda path: None)] == before
