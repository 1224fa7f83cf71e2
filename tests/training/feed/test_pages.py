"""Judging a feed: `evaluate --feed`, the end of `fit`, and what is promoted."""

import json
import shutil

import numpy as np
import pytest

from model_store.bundle import MANIFEST, Bundle
from model_store.feed.weights import FEED, Weights
from training import evaluate, fit, pipeline
from training.feed.pages import verdict


def run(command, capsys, *argv):
    capsys.readouterr()
    command.main(list(map(str, argv)))
    return capsys.readouterr().out


def newest_by_hand(site):
    """hit@10 of the ten newest unread articles, from the log's rows alone."""
    newest_first = sorted(site.articles, key=lambda article: article.published_at, reverse=True)
    read, hits = {}, []
    for event in (event for event in site.events if event["type"] == "click"):
        theirs, at = read.setdefault(event["user_id"], set()), event["timestamp"]
        if not event["request_id"] and event["article_id"] not in theirs:
            live = [a.id for a in newest_first if a.published_at.timestamp() < at]
            hits.append(event["article_id"] in [id_ for id_ in live if id_ not in theirs][:10])
        theirs.add(event["article_id"])
    return len(hits), 100 * np.mean(hits)


def test_evaluate_gives_the_feed_beside_the_boxes(fast_site, unfitted, capsys):
    flags = "--feed", "--model", unfitted.path, *fast_site.flags
    figures = json.loads(run(evaluate, capsys, *flags, "--json"))
    expected = pytest.approx(newest_by_hand(fast_site), abs=0.01)
    assert (figures["impressions"], figures["newest"]["hit10"]) == expected
    feed, newest, box = (figures[name] for name in ("feed", "newest", "most_read"))
    assert newest["hit10"] > box["hit10"]
    assert box["lead"] == pytest.approx(feed["hit10"] - box["hit10"], abs=0.02)
    assert 0 < feed["ndcg10"] < feed["hit10"]
    assert newest["median_age_hours"] < box["median_age_hours"]
    assert newest["shared_with_next_reader"] > feed["shared_with_next_reader"]
    assert feed["interests"] > newest["interests"]
    printed = run(evaluate, capsys, *flags)
    assert f"{feed['hit10']:.1f} ±{feed['hit10_ci95']:.1f}" in printed
    assert printed.endswith(verdict(figures) + "\n")


def test_a_feed_cannot_be_judged_without_clicks(fast_site, bundle):
    with pytest.raises(SystemExit, match="give --clicks"):
        evaluate.main(["--feed", "--model", str(bundle.path), *fast_site.flags[:2]])


@pytest.mark.parametrize(
    ("impressions", "lead", "said"),
    [
        (500, 3, "beat both boxes"),
        (500, 1, "was level with the better box"),
        (500, -1, "was level with the better box"),
        (500, -3, "lost to a box"),
        (20, 30, "was not compared"),
    ],
)
def test_the_verdict_claims_only_what_the_interval_allows(impressions, lead, said):
    figures = {
        "impressions": impressions,
        "dated": True,
        "feed": {"hit10": 40},
        "most_read": {"hit10": 10, "lead": 30, "lead_ci95": 2},
        "newest": {"hit10": 40 - lead, "lead": lead, "lead_ci95": 2},
    }
    assert verdict(figures).startswith(f"The feed {said}")


@pytest.mark.slow
def test_a_model_whose_feed_is_clearly_worse_is_not_promoted(
    fast_site, unfitted, tmp_path, capsys, monkeypatch
):
    models = shutil.copytree(unfitted.path.parent, tmp_path / "models")
    blind = Weights(feed=dict.fromkeys(FEED, 0) | {"relevance": 1})
    by_date = Weights(feed=blind.feed | {"relevance": 0.01, "age": 1})
    manifest = unfitted.manifest.model_copy(update={"weights": by_date})
    (models / unfitted.path.name / MANIFEST).write_text(manifest.model_dump_json())
    monkeypatch.setattr(pipeline, "fit_weights", lambda *_: (blind, blind))
    printed = run(fit, capsys, *fast_site.flags, "--from", models, "--out", models)
    assert "Not promoted: its feed is clearly worse" in printed
    assert printed.splitlines()[-1].startswith("The feed lost to a box")
    assert Bundle.open(models).manifest.version == unfitted.manifest.version
