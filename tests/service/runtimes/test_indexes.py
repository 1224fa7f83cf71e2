import math

import numpy as np
import pytest

from model_store.tokens import CONTEXT, PADDING, SELECTABLE
from service.catalogue import keywords
from service.runtimes.sign_index import EXACT_UP_TO, SignIndex


@pytest.mark.parametrize("width", [100, 384])
def test_the_sign_index_finds_the_exact_scans_best_under_filters_and_live_terms(width):
    rng, size = np.random.default_rng(0), 2 * EXACT_UP_TO
    topics, origin = rng.normal(size=(100, width)), np.full(width, 3, np.float32)
    vectors = (rng.choice(topics, size) + rng.normal(size=(size, width)) + origin).astype(
        np.float32
    )
    index = SignIndex(origin)
    index.update(vectors[:100], np.arange(100))
    index.update(vectors, np.arange(100, size))
    found = 0
    for topic in topics[:30]:
        query = (topic / width).astype(np.float32)
        bias = rng.normal(0, 0.3, size).astype(np.float32)
        bias[rng.random(size) < 0.5] = -np.inf
        rows = index.search(query, bias, 10)
        assert np.isfinite(bias[rows]).all()
        found += np.isin(np.argsort(vectors @ query + bias)[-10:], rows).sum()
    assert found >= 0.98 * 300

    bias[3:] = -np.inf
    bias[:3] = 0
    assert sorted(index.search(query, bias, 10)) == [0, 1, 2]


def test_bm25_equals_its_formula_through_any_changes(monkeypatch):
    monkeypatch.setattr(keywords, "MOST_RECENT_ROWS", 12)
    rng = np.random.default_rng(0)
    tokens, roles = np.zeros((40, 6), np.int32), np.full((40, 6), PADDING, np.uint8)
    index, texts = keywords.KeywordIndex(tokens, roles), {}
    for turn in range(30):
        size = min(10 + 2 * turn, 40)
        rows = np.unique([size - 1, *rng.integers(size, size=3)])
        for row in rows:
            texts[row] = text = rng.integers(12, size=rng.integers(7)).tolist()
            tokens[row], roles[row] = 0, PADDING
            tokens[row, : len(text)] = text
            roles[row, : len(text)] = [
                CONTEXT if t in text[:n] else SELECTABLE for n, t in enumerate(text)
            ]
        index.update(tokens, roles, rows)

        query, weights = rng.integers(12, size=4), rng.random(4)
        held, expected = [text for text in texts.values() if text], np.zeros(size)
        for token, weight in zip(query, weights, strict=True):
            holders = sum(token in text for text in held)
            rarity = math.log(1 + (len(held) - holders + 0.5) / (holders + 0.5))
            for row, text in texts.items():
                count, length = text.count(token), len(text) / np.mean([*map(len, held)])
                expected[row] += (
                    weight * rarity * count * 2.2 / (count + 1.2 * (0.25 + 0.75 * length))
                )
        assert index.scores(query, weights, size) == pytest.approx(expected)
