"""A replay must see the site as the service does."""

import numpy as np
import pytest

from gateformer.wire.article import moment
from model_store.bundle import ENCODINGS
from model_store.feed.ranker import Ranker
from model_store.feed.terms import TERMS
from model_store.feed.weights import Weights
from tests.servers import ids, post, upload
from training.feed.replay import Replay, page_views, spread


def test_training_and_serving_compute_the_same_terms_and_page(
    fast_site, unfitted, start, either_store, clock
):
    data = fast_site.corpus.data
    client = start(model=unfitted.path, runtime="torch", **either_store)
    upload(client, *(article.model_dump(mode="json") for article in fast_site.articles))
    row_of = {article.id: row for row, article in enumerate(data.articles)}
    unsent, used = [*fast_site.events], set()
    replay = Replay(fast_site.corpus, unfitted.array(ENCODINGS)["vector"])
    for then in replay.moments(spread(np.flatnonzero(page_views(data))[100:], 8)):
        clock.now, due = then.clock, []
        while unsent[0]["timestamp"] < then.clock:
            due.append(dict(unsent.pop(0)))
            due[-1]["at"] = moment(due[-1].pop("timestamp")).isoformat()
        post(client, "/events", events=due)
        asked = {"user_id": unsent[0]["user_id"], "collapse_duplicates": False}

        items = post(client, "/explain", **asked, k=1000, variety=0)["items"]
        rows = np.array([row_of[item["id"]] for item in items])
        assert sorted(rows) == np.flatnonzero(then.allowed).tolist()
        ranker = Ranker(Weights())
        values = ranker.scaled[:, None] * ranker.values(then.signals(rows), 0)
        terms = dict(zip(ranker.names[1:-1], values[1:-1], strict=True))
        assert terms.keys() == items[0]["terms"].keys()
        for name, values in terms.items():
            served = [item["terms"][name] for item in items]
            np.testing.assert_allclose(served, values, atol=1e-4, err_msg=name)
            used |= {name} if values.any() else set()
        relevance = [item["relevance"] for item in items]
        assert relevance == pytest.approx(then.relevance[0][rows], abs=1e-3)
        page = then.page(ranker, then.relevance[0], 10)
        assert {*ids(post(client, **asked))} == {data.articles[row].id for row in page}
    assert used == TERMS.keys() - {
        "appeal",
        "pairing",
        "most_read",
    }  # which need pages that this service filled


def test_a_replay_never_sees_the_click_that_it_is_asked_about(fast_site):
    data = fast_site.corpus.data
    asked, firsts = spread(np.flatnonzero(page_views(data))[20:], 40), 0
    counting = [e for e in fast_site.events if e["type"] == "click" or not e.get("request_id")]
    for then in Replay(fast_site.corpus).moments(asked):
        earlier = {e["article_id"] for e in counting if e["timestamp"] < then.clock}
        counted = then.signals(np.arange(len(data.articles))).counts.any(axis=(0, 1))
        assert {data.articles[row].id for row in np.flatnonzero(counted)} == earlier
        firsts += any(data.articles[row].id not in earlier for row in then.clicked)
    assert firsts, "only an article's first click would show in what is compared"
