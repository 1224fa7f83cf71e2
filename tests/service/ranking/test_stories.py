import numpy as np
import pytest

from service.ranking import page
from service.ranking.stories import CHUNK, Stories
from tests.servers import ids, post, report, upload


def units(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize("similarity", [0.5, 0.9, 0.99])
def test_sketches_rule_out_no_pair_that_is_alike(similarity):
    rng = np.random.default_rng(0)
    told = units(rng.normal(size=(2 * CHUNK + 50, 64)))
    noise = rng.normal(size=(500, 64)) * rng.random((500, 1)) ** 3
    asked = units(rng.choice(told, 500) + noise)
    cosines = asked @ told.T
    expected = np.where(cosines.max(1) >= similarity, cosines.argmax(1), -1)
    assert 50 < (expected >= 0).sum() < 450
    assert (Stories(np.arange(len(told)), told, similarity).nearest(asked) == expected).all()


def test_a_language_that_the_model_cannot_read_is_not_all_one_story(start):
    client = start(no_seed=True)
    titles = ["Πλημμύρα έκλεισε γέφυρα", "Κομήτης φάνηκε απόψε", "Εκλογές προκηρύχθηκαν πρόωρα"]
    upload(client, *({"id": str(n), "title": title} for n, title in enumerate(titles)))
    client.engine.follower.poll()
    vectors = units(client.engine.inspect(lambda catalogue: catalogue.vectors[:3]).result())
    assert (vectors @ vectors.T).min() > 0.9
    assert len(ids(post(client))) == 3
    upload(client, {"id": "copy", "title": "Πλημμύρα έκλεισε γέφυρες"})
    assert sorted(ids(post(client, history=["0"]))) == ["1", "2"]
    report(client, "dismiss", "0", user_id="ada")
    assert sorted(ids(post(client, user_id="ada"))) == ["1", "2"]


def test_a_page_that_meets_too_many_duplicates_ends_early_and_says_so(start, monkeypatch):
    client = start(no_seed=True, duplicate_similarity=0.999)
    upload(client, *({"id": f"copy-{n}", "title": "ferry"} for n in range(100)))
    upload(client, {"id": "other", "title": "comet wine"})
    asked = {"boosts": [{"ids": ["other"], "weight": -99}]}
    assert len(ids(whole := post(client, **asked))) == 2
    monkeypatch.setattr(page, "MOST_COMPARED", 20 * page.LEAST_PER_ARTICLE)
    assert len(ids(cut := post(client, **asked))) == 1
    assert (whole["degraded"], cut["degraded"]) == ([], ["too_many_duplicates"])
