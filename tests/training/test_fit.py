"""The commands, on tiny networks."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from gateformer import cli
from gateformer.errors import InputError, TooFewClicks
from model_store.bundle import WEIGHTS, Bundle
from tests.servers import free_port, post
from training import evaluate, fit, metrics, pipeline
from training.corpus import Corpus, encoded_corpus
from training.data.mind import read_split
from training.data.negatives import simulated
from training.recipe import Recipe


def run(command, capsys, *argv):
    capsys.readouterr()
    command.main(list(map(str, argv)))
    return capsys.readouterr().out


def weights(models):
    return load_file(Bundle.open(models).path / WEIGHTS)


@pytest.fixture(scope="module")
def exports(split, tmp_path_factory):
    """The demo as a publisher's two files, with each history as earlier clicks."""
    data, folder = read_split(split), tmp_path_factory.mktemp("exports")
    (folder / "articles.jsonl").write_bytes(b"\n".join(a.to_json() for a in data.articles))
    lines = ["user_id,article_id,timestamp"]
    for reader, time in enumerate(data.times[:100]):
        read = [*data.histories[reader], *data.slates[reader][data.labels[reader]]]
        lines += [f"{reader},{data.articles[row].id},{time + n}" for n, row in enumerate(read)]
    (folder / "clicks.csv").write_text("\n".join(lines))
    return "--articles", folder / "articles.jsonl", "--clicks", folder / "clicks.csv"


def test_evaluate_prints_the_metrics_with_intervals(either_bundle, split, capsys):
    flags = "--model", either_bundle.path.parent, "--data", split
    figures = json.loads(run(evaluate, capsys, *flags, "--json"))
    assert all(0 < figures[name + kind] < 100 for name in metrics.NAMES for kind in ("", "_ci95"))
    assert f"AUC {figures['auc']:.1f} ±" in run(evaluate, capsys, *flags)


def test_the_kept_checkpoints_are_those_that_validate_best(either_bundle):
    record = either_bundle.manifest.training
    for stage in ("gateformer", "pooled"):
        best = max(record["checkpoints"][stage].values())
        assert record["validation"][stage]["auc"] == pytest.approx(best, abs=0.01)
    assert ("0" in record["checkpoints"]["mft"]) != either_bundle.config.end_to_end
    assert {"mean", "simple", "sections"} < record["validation"].keys()


def with_record(bundle, **changes):
    training = bundle.manifest.training | changes
    return Bundle(bundle.path, bundle.manifest.model_copy(update={"training": training}))


def test_the_summary_names_the_last_of_steps_that_tie_as_training_keeps_it(bundle):
    tied = with_record(bundle, checkpoints={"mft": {"0": 60, "17": 60, "34": 59}, "gate": {}})
    assert "Steps kept: mft 17" in fit.summary(tied, given_validation=False)


def test_only_a_model_that_learned_from_clicks_needs_them_again(bundle, tmp_path):
    def refit(previous):
        data = simulated([*bundle.articles()])
        recipe = Recipe(validation_share=0.9999)  # which stops it before it trains
        pipeline.fit(pipeline.Plan(data, recipe, previous=previous), tmp_path, torch.device("cpu"))

    with pytest.raises(InputError, match="give --clicks"):
        refit(bundle)
    with pytest.raises(TooFewClicks):  # it was validated on a split, and learned from none
        refit(with_record(bundle, data={"negatives": "none"}))


def test_training_learns_more_than_chance(bundle, split, capsys):
    # The closed-form parts beat chance alone. These start at zero, and only steps move them.
    for name in ("gateformer.gate.query", "gateformer.query"):
        assert bundle.weight(name).any()
    assert bundle.weight("gateformer.head.weight")[:, : bundle.config.width].any()
    for encoder in ("gateformer", "pooled"):
        flags = "--model", bundle.path, "--data", split, "--encoder", encoder, "--json"
        figures = json.loads(run(evaluate, capsys, *flags))
        assert figures["auc"] - figures["auc_ci95"] > 52


@pytest.mark.parametrize(
    ("more", "negatives"),
    [(4, "live"), (6, "batch"), (2, "none")],
    ids=["clicks", "in-batch", "no clicks"],
)
def test_own_files_train_a_model_that_serves(
    exports, recipe, tmp_path, capsys, start, more, negatives
):
    flags = (*exports, "--negatives", "batch")[:more]
    assert json.loads(run(fit, capsys, *flags, "--check"))["negatives"] == negatives
    summary = run(fit, capsys, *flags, "--config", recipe, "--out", tmp_path / "models")
    assert "CO₂E: about" in summary
    assert ("AUC" in summary) == (negatives != "none")
    assert f"python -m service --model {tmp_path / 'models'}" in summary
    assert (
        post(start(model=tmp_path / "models"), history=["wine-1"])["items"][0]["source"]
        == "personal"
    )
    figures = json.loads(run(evaluate, capsys, "--model", tmp_path / "models", *exports, "--json"))
    assert figures["auc"] - figures["auc_ci95"] > 50


def test_a_given_split_validates_and_neither_its_articles_nor_its_clicks_are_kept(
    split, recipe, tmp_path, capsys
):
    valid = shutil.copytree(split, tmp_path / "valid")
    for name in ("news.tsv", "behaviors.tsv"):
        (valid / name).write_text(
            (valid / name).read_text("utf-8").replace("wine-", "vin-"), "utf-8"
        )
    run(fit, capsys, "--data", split, "--valid", valid, "--config", recipe, "--out", tmp_path / "m")
    bundle = Bundle.open(tmp_path / "m")
    assert len(list(bundle.articles())) == 400
    corpus = encoded_corpus(bundle, read_split(valid))
    recorded = bundle.manifest.training["validation"]["pooled"]
    assert corpus.report(corpus.pooled, np.arange(300)) == recorded


def test_a_retrain_keeps_the_mft_and_encodes_nothing(
    either_bundle, split, tmp_path, capsys, monkeypatch
):
    models, encoded, encode = (
        shutil.copytree(either_bundle.path.parent, tmp_path / "m"),
        [],
        Corpus.encode,
    )
    monkeypatch.setattr(
        Corpus, "encode", lambda c, rows, **o: encoded.extend(rows) or encode(c, rows, **o)
    )
    summary = run(fit, capsys, "--data", split, "--from", models, "--out", models, "--seed", 1)
    new = Bundle.open(models / summary.split("Wrote ")[1].split()[0])
    assert new.manifest.article_encoder == either_bundle.manifest.article_encoder
    assert encoded == []
    validation = new.manifest.training["validation"]
    # It is judged without the appeal that it learned from its own validation days.
    assert any(either_bundle.manifest.training["late_appeal"])
    assert validation["previous"] == either_bundle.manifest.training["validation"]["gateformer"]
    promoted = Bundle.open(models).manifest.version == new.manifest.version
    assert promoted == (validation["gateformer"]["auc"] >= validation["previous"]["auc"])


def test_only_a_retrain_that_validates_no_worse_is_promoted(
    bundle, split, recipe, tmp_path, capsys, monkeypatch
):
    def turn_round(trainer):
        head = trainer.corpus.model.gateformer.head
        head.weight.data.neg_()
        head.bias.data.neg_()

    models, distil = shutil.copytree(bundle.path.parent, tmp_path / "m"), pipeline.distil
    with monkeypatch.context() as patched:
        patched.setattr(pipeline, "distil", lambda *given: distil(*given) or turn_round(given[0]))
        summary = run(fit, capsys, "--data", split, "--from", models, "--out", models)
    assert "Not promoted: it validates worse" in summary
    assert Bundle.open(models).manifest.version == bundle.manifest.version
    worse = summary.split("Wrote ")[1].split()[0]
    flags = "--from", worse, "--out", models, "--preset", "small", "--config", recipe
    run(fit, capsys, "--data", split, *flags)
    assert Bundle.open(models).path.name not in (bundle.manifest.version, worse.split("/")[-1])


KILLED_AT_STEP_5 = """
import os, signal, sys
from training import fit
from training.runner.run import Run

def save_and_die(run, name, state, save=Run.save):
    save(run, name, state)
    if (name, state.get("step")) == ("fit GateFormer", 5):
        os.kill(os.getpid(), signal.SIGKILL)

*flags, whole, killed = sys.argv[1:]
fit.main([*flags, whole])
Run.save = save_and_die
fit.main([*flags, killed])
"""


def test_a_killed_run_leaves_the_bundle_alone_and_resumes_to_the_same_weights(
    bundle, split, recipe, tmp_path
):
    """None runs in this process: the last bits of a sum depend on the libraries' threads."""
    (config := tmp_path / "recipe.toml").write_text(f"save_seconds = 0{recipe.read_text()}")
    flags = ["--data", split, "--config", config, "--out"]
    models = shutil.copytree(bundle.path.parent, tmp_path / "killed")
    command = [sys.executable, "-c", KILLED_AT_STEP_5, *flags, tmp_path / "whole", models]
    assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
    assert [path.stat().st_mode & 0o777 for path in models.glob(".resume/*/")] == [0o700]
    assert Bundle.open(models).verify().manifest == bundle.manifest
    command = [sys.executable, "-m", "training.fit", *flags, models]
    assert "GateFormer: resuming at step 5 of 12" in subprocess.check_output(command, text=True)
    resumed, whole = weights(models), weights(tmp_path / "whole")
    assert not [name for name in whole if not np.array_equal(resumed[name], whole[name])]
    assert not (models / ".resume").exists()


def test_two_processes_in_mixed_precision_train_one_bundle(bundle, split, recipe, tmp_path):
    launch = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2]
    launch += ["--mixed_precision", "bf16"]
    flags = ["--device", "cpu", "--data", split, "--config", recipe, "--out", tmp_path]
    command = [
        sys.executable,
        *launch,
        "--main_process_port",
        free_port(),
        "-m",
        "training.fit",
        *flags,
    ]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote ") == len(list(tmp_path.glob("2*"))) == 1
    two, one = (b.manifest.training for b in (Bundle.open(tmp_path), bundle))
    assert two["processes"] == 2
    assert two["validation"]["pooled"]["auc"] == pytest.approx(
        one["validation"]["pooled"]["auc"], abs=3
    )


def test_predict_ranks_an_unlabelled_zip_as_evaluate_scores_it(bundle, split, tmp_path, capsys):
    test, data = shutil.copytree(split, tmp_path / "test"), read_split(split)
    rows = [line.rsplit("\t", 1) for line in (test / "behaviors.tsv").read_text().splitlines()]
    (test / "behaviors.tsv").write_text(
        "".join(f"I{a}\t{' '.join(e[:-2] for e in b.split())}\n" for a, b in rows)
    )
    archive, out = shutil.make_archive(test, "zip", test), tmp_path / "prediction.txt"
    run(cli, capsys, "predict", "--model", bundle.path, "--data", archive, "--out", out)
    names, ranks = zip(*(line.split(" ") for line in out.read_text().splitlines()), strict=True)
    assert names == tuple(f"I{row}" for row in range(len(data)))
    ranked = metrics.report((-np.array(json.loads(r)), data.labels[n]) for n, r in enumerate(ranks))
    expected = json.loads(run(evaluate, capsys, "--model", bundle.path, "--data", split, "--json"))
    assert ranked["auc"] == pytest.approx(expected["auc"], abs=0.3)


@pytest.mark.parametrize(
    ("toml", "flags", "message"),
    [
        ("[model]\nkeyword = 3", [], "model.keyword"),
        ("[pooled]\nbatch = 0", [], "pooled.batch"),
        ("[model]\nkeywords = 31", [], "keywords cannot exceed tokens"),
        ("[model]\nhistory = 500", [], "positions"),
        ("[gateformer]\ndistillation = 0", [], "are both 0"),
        ("epochs 3", [], "line 1"),
        ("validation_share = 0.9999", [], "too little data"),
        ("", ["--device", "abacus"], "--device abacus"),
        ("", ["--clicks", "c.csv"], "--clicks goes with --articles"),
        ("", ["--valid", "nowhere"], "nowhere/news.tsv not found"),
    ],
)
def test_bad_input_is_one_line_and_no_bundle(split, backbone, tmp_path, toml, flags, message):
    (config := tmp_path / "bad.toml").write_text(toml)
    argv = [
        "--data",
        split,
        "--backbone",
        backbone,
        "--config",
        config,
        "--out",
        tmp_path / "m",
        *flags,
    ]
    with pytest.raises(SystemExit, match=message) as stop:
        fit.main(list(map(str, argv)))
    assert "\n" not in stop.value.code
    assert not list(tmp_path.glob("m/*"))
