"""`gateformer.load`."""

import tempfile

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import gateformer
from tests.servers import post, report, upload

HISTORY = ["wine-1", {"title": "A comet over the derby"}, "gone"]


def test_it_answers_as_the_service_does(bundle, client):
    with gateformer.load(str(bundle.path.parent)) as model:
        for route in ("recommend", "explain"):
            ours = getattr(model, route)(HISTORY, k=4, mute=["comet"]).model_dump(mode="json")
            theirs = post(client, f"/{route}", history=HISTORY, k=4, mute=["comet"])
            for answer in (ours, theirs):
                del answer["request_id"]
                answer.get("cost", {}).pop("ms", None)
            assert ours == theirs
        with pytest.raises(gateformer.InputError, match="k: Input should be greater"):
            model.recommend(k=0)
        for unwritable in ("\udcff", object()):
            with pytest.raises(gateformer.InputError, match="cannot be written as JSON"):
                model.recommend([unwritable])
    with pytest.raises(gateformer.InputError, match="closed"):
        model.recommend()


def test_it_leaves_no_trace_in_the_process_or_on_disk(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("GATEFORMER_STATE", str(tmp_path / "live"))
    monkeypatch.setenv("GATEFORMER_NO_SEED", "1")
    with threadpool_limits(2):
        before = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
        with gateformer.load(bundle.path) as model:
            assert model.put_articles([{"id": "mine", "title": "My own story"}]).encoded == 1
            assert len(model.recommend(["wine-1"], candidates=["mine", "wine-2"]).items) == 2
        after = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    assert after.items() >= before.items()
    for wrong, message in [
        ({}, "holds no bundle"),
        ({"state": tmp_path / "x"}, "holds no store"),
        ({"device": "gpu"}, "device: Input should be"),
    ]:
        with pytest.raises(gateformer.InputError, match=message):
            gateformer.load(tmp_path, **wrong)
    assert list(tmp_path.iterdir()) == []


def test_it_follows_a_services_store(bundle, start, either_store):
    service, url = start(**either_store), either_store["redis"]
    with gateformer.load(bundle.path, **{"redis": url} if url else either_store) as model:
        upload(service, {"id": "late", "title": "Late news"})
        report(service, "click", "late", user_id="ada")
        assert [article.id for article in model.explain(user_id="ada").history] == ["late"]
