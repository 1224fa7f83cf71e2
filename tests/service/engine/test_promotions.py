import errno
import json
import os
import shutil
import weakref
from contextlib import closing

import psutil
import pytest

from gateformer import cli
from gateformer.wire.article import Article
from loadtest.processes import eventually
from model_store import bundle as files
from model_store import pointer
from model_store.bundle import MANIFEST, WEIGHTS, Bundle
from service.engine.engine import Engine
from service.engine.served_model import ServedModel
from service.settings import EngineSettings
from tests.servers import ids, post, report, served, upload

FERRY = {"id": "ferry", "title": "Night ferry returns"}


@pytest.fixture
def models(tmp_path, bundle, paper_bundle):
    """`b` has the article encoder of `a`; `c` and `d` each have another."""
    folder = tmp_path / "models"
    for name, source in {"a": bundle, "b": bundle, "c": paper_bundle, "d": bundle}.items():
        path = shutil.copytree(source.path, folder / name) / MANIFEST
        changes = {"version": name} | ({"article_encoder": "d"} if name == "d" else {})
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    pointer.move(folder, "a")
    return folder


def command(models, *arguments):
    cli.main(["models", *arguments, "--model", str(models)])


def follow(client):
    client.engine.promotions.follow()
    return post(client, history=["ferry", "wine-1"])


def test_rollbacks_retrace_the_promotions(models, capsys):
    for version in ("c", "c", "b", "latest"):
        command(models, "promote", version)
    shutil.rmtree(models / "b")
    capsys.readouterr()
    command(models, "list")
    lines = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert [line[:2] for line in lines[1:]] == [["c", "previous"], ["d", "current"]]
    auc = Bundle.open(models / "a").manifest.training["validation"]["gateformer"]["auc"]
    assert float(lines[0][-1]) == auc
    for version in "ca":
        command(models, "rollback")
        assert Bundle.open(models).manifest.version == version
    with pytest.raises(SystemExit, match="no earlier version"):
        command(models, "rollback")
    with pytest.raises(SystemExit, match="it has a, c, d"):
        command(models, "promote", "../models/c")


def test_only_a_new_mft_encodes_and_two_encoders_vectors_are_kept(start, either_store, models):
    client = start(model=models, **either_store)
    engine, text = client.engine, Article(**FERRY).text_hash
    upload(client, FERRY)
    report(client, "click", "wine-2", 5)
    client.put("/pins", json={"pins": [{"article_id": "tennis-1", "position": 2}]})
    encoders = {name: Bundle.open(models / name).manifest.article_encoder for name in "acd"}
    first, retired = follow(client), weakref.ref(engine.model.runtime)
    for version, encoded, kept in [("b", 1, "a"), ("c", 2, "ac"), ("a", 2, "ac"), ("d", 3, "ad")]:
        command(models, "promote", version)
        answer = follow(client)
        assert answer["model_version"] == version
        assert (answer["items"] == first["items"]) == (version != "c")
        assert f"gateformer_vector_cache_misses_total {encoded}.0" in client.get("/metrics").text
        held = [name for name, id_ in encoders.items() if engine.store.encodings(id_, [text])]
        assert held == list(kept)
    assert retired() is None


def test_what_is_written_while_a_version_loads_is_in_it(start, either_store, models, monkeypatch):
    client, fill = start(model=models, **either_store), ServedModel.catalogues

    def fill_and_then_write(model, share):
        yield from fill(model, share=share)
        upload(client, FERRY)
        assert ids(post(client, candidates=["ferry"])) == ["ferry"]
        client.delete("/articles/wine-2")

    with monkeypatch.context() as patched:
        patched.setattr(ServedModel, "catalogues", fill_and_then_write)
        command(models, "promote", "c")
        answer = follow(client)
    assert client.get("/articles/wine-2").status_code == 404
    assert answer["items"] == follow(start(model=models, **either_store))["items"]


def test_a_write_in_the_last_moment_of_a_switch_is_in_the_new_version(start, models, monkeypatch):
    client, read, late = start(model=models), ServedModel.read_articles, [FERRY]
    old = client.engine.model

    def read_and_then_write(model, wanted):
        found = read(model, wanted)
        if model is not old and late:
            upload(client, late.pop())
        return found

    monkeypatch.setattr(ServedModel, "read_articles", read_and_then_write)
    command(models, "promote", "c")
    answer = follow(client)
    assert (answer["model_version"], answer["unknown_ids"], late) == ("c", [], [])


def test_a_version_that_cannot_load_leaves_the_old_one_serving_and_says_so(start, models, caplog):
    client = start(model=models)
    command(models, "promote", "c")
    weights = (models / "c" / WEIGHTS).rename(models / "aside")
    for _ in range(2):
        answer = follow(client)
        assert (answer["model_version"], answer["degraded"]) == ("a", ["stale_model"])
    assert caplog.text.count(f"{WEIGHTS} is missing") == 1
    assert 'model_switches_total{result="refused"} 1.0' in client.get("/metrics").text
    weights.rename(models / "c" / WEIGHTS)
    command(models, "promote", "c")
    answer = follow(client)
    assert (answer["model_version"], answer["degraded"]) == ("c", [])


def test_a_renamed_version_keeps_its_place_in_time_and_in_the_rollbacks(models):
    command(models, "promote", "b")
    (models / "a").rename(models / "keep-january")
    (models / "b").rename(models / "keep-february")
    assert Bundle.open(models).manifest.version == "b"
    command(models, "promote", "latest")
    assert pointer.current(models) == "d"
    for folder in ("keep-february", "keep-january"):
        command(models, "rollback")
        assert pointer.current(models) == folder


def settled(client):
    """Files that have changed are tried once they have stood still from one look to the next."""
    follow(client)
    return follow(client)


@pytest.mark.parametrize("named", ["", "a"])
def test_a_bundle_copied_over_the_served_one_changes_nothing_until_whole(start, models, named):
    client = start(model=models / named)
    first = follow(client)
    *parts, last = sorted((models / "c").iterdir())
    for part in parts:
        shutil.copyfile(part, models / "a" / part.name)
        answer = settled(client)
        assert (answer["model_version"], answer["items"]) == ("a", first["items"])
    assert answer["degraded"] == ["stale_model"]
    shutil.copyfile(last, models / "a" / last.name)
    answer, expected = settled(client), follow(start(model=models / "c"))
    assert (answer["model_version"], answer["degraded"]) == ("c", [])
    assert answer["items"] == expected["items"]


def test_nothing_is_read_from_the_models_folder_once_a_version_is_loaded(start, models, bundle):
    client, other = start(model=models), start(model=models / "c")
    upload(other, FERRY, next(bundle.articles()).model_dump(mode="json") | {"id": "again"})
    shutil.rmtree(models)
    settled(client)
    client.engine.follower.poll()
    answer, expected = (post(c, "/explain", history=["ferry", "again"]) for c in (client, start()))
    assert (answer["items"], answer["degraded"]) == (expected["items"], [])


def test_a_version_that_arrives_after_current_is_loaded_and_not_hashed_meanwhile(
    start, models, monkeypatch
):
    client, hashed, checksum = start(model=models), [], files.checksum
    monkeypatch.setattr(files, "checksum", lambda path: hashed.append(path.name) or checksum(path))
    source = (models / "c").rename(models.parent / "c")
    pointer.move(models, "c")
    assert settled(client)["degraded"] == ["stale_model"]
    shutil.copytree(source, models / "c")
    for size in range(3):
        os.truncate(models / "c" / WEIGHTS, size)
        follow(client)
    assert hashed == []
    for _ in range(3):
        assert follow(client)["model_version"] == "a"
    assert hashed.count(WEIGHTS) == 1
    shutil.copy2(source / WEIGHTS, models / "c")
    answer = settled(client)
    assert (answer["model_version"], answer["degraded"]) == ("c", [])


@pytest.mark.slow
def test_workers_map_one_copy_outlive_a_cp_and_leave_nothing_after_kill_9(models, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    flags = "--model", models, "--state", tmp_path / "state"
    env = os.environ | {"TMPDIR": str(scratch)}
    del env["ORT_DISABLE_TELEMETRY"]  # which importing the service has set here
    others = set(psutil.Process().children(recursive=True))
    with served(*flags, "--workers", 2, env=env) as client:
        processes = set(psutil.Process().children(recursive=True)) - others

        def mapped():
            maps = (part.path for process in processes for part in process.memory_maps())
            return [path for path in maps if WEIGHTS in path]

        eventually(lambda: len(mapped()) == 2)
        assert len(set(mapped())) == 1
        first = post(client, history=["wine-1"])["items"]
        for path in (models / "a").iterdir():
            os.truncate(path, 0)
        assert post(client, history=["wine-1"])["items"] == first
        upload(client, FERRY)
        shutil.copytree(models / "c", models / "a", dirs_exist_ok=True)
        eventually(lambda: post(client, history=["ferry"])["model_version"] == "c")
        assert all(process.status() != psutil.STATUS_ZOMBIE for process in processes)
        for process in processes:
            process.kill()
    assert list(scratch.glob("gateformer-*/"))
    with served(*flags, "--workers", 1, env=env):
        pass
    assert list(scratch.iterdir()) == []


def test_a_worker_is_replaced_while_the_current_version_is_half_copied(models, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    settings = EngineSettings(model=models, state=tmp_path / "state")
    Engine(settings, shared, workers=2).close()
    pointer.move(models, "c")
    os.truncate(models / "c" / WEIGHTS, 5)
    with closing(Engine(settings, shared, workers=2)) as engine:
        engine.promotions.follow()
        assert (engine.version, engine.degraded) == ("a", ["stale_model"])


def test_with_no_room_for_its_copy_a_version_is_refused_with_advice(
    start, models, monkeypatch, caplog
):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    client = start(model=models)
    monkeypatch.setattr(shutil, "copyfile", no_room)
    command(models, "promote", "c")
    assert follow(client)["degraded"] == ["stale_model"]
    assert "set TMPDIR" in caplog.text
