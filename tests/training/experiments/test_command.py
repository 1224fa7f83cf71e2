"""`gateformer experiment`, from its flags to its files."""

import json
import shutil

import duckdb
import numpy as np
import pytest
from filelock import FileLock

from gateformer import cli
from gateformer.demo.newspaper import stories
from training.experiments.rows import PAPERS


def results(folder, paper):
    return json.loads((folder / f"{paper}.json").read_text()), (folder / f"{paper}.md").read_text(
        "utf-8"
    )


def trial(folder, row, seed):
    return json.loads((folder / "rows" / row / f"{seed}.json").read_text())


@pytest.mark.parametrize(
    ("paper", "plots", "published"),
    [("gateformer", ["keywords", "places"], "[70.97]"), ("oleo", ["width"], "[62.95]")],
)
def test_every_row_trains_and_is_reported(experiment, weights, tmp_path, paper, plots, published):
    experiment(paper, tmp_path, *weights)
    summary, text = results(tmp_path, paper)
    assert [*summary["rows"]] == [*PAPERS[paper]]
    for name, row in summary["rows"].items():
        assert row["seeds"] == [0], name
        assert 0 < row["tests"]["dev"]["auc"][0] < 100, name
        assert min(row["ms"], row["mb"], row["grams"]) > 0, name
        assert ("paired" in row["tests"]["dev"]) == (name != row["versus"])
    scores = {tuple(trial(tmp_path, name, 0)["tests"]["dev"]["auc"]) for name in summary["rows"]}
    assert len(scores) > 0.6 * len(summary["rows"])
    assert published in text
    assert "not run" not in text
    assert all((tmp_path / f"{paper}-{plot}.png").stat().st_size > 5000 for plot in plots)
    if paper == "gateformer":
        rows = summary["rows"]
        order = ["no-transformer", "gateformer", "gateformer-k10"]
        assert sorted(order, key=lambda name: rows[name]["gflops"]) == order
        assert rows["first"]["gflops"] < rows["gateformer"]["gflops"] < rows["ebnr"]["gflops"]
        assert sum(rows["first-k1"]["places"][:2]) == pytest.approx(1)
        assert all(word in rows["bm25"]["article"] for word in rows["first"]["keywords"])


def test_a_run_goes_on_where_it_stopped_and_pairs_shared_seeds(experiment, tmp_path, capsys):
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    experiment("gateformer", whole, "--rows", "gateformer,random", "--seeds", 2)
    experiment("gateformer", parts, "--rows", "random")
    experiment("gateformer", parts, "--rows", "gateformer", "--seeds", 2)
    summary, text = results(parts, "gateformer")
    ours, theirs = (trial(parts, row, 0)["tests"]["dev"]["auc"] for row in ("random", "gateformer"))
    gap = np.subtract(ours, theirs)
    expected = [gap.mean(), 1.96 * gap.std(ddof=1) / np.sqrt(len(gap))]
    assert summary["rows"]["random"]["tests"]["dev"]["paired"] == pytest.approx(expected)
    assert "| `first` | not run |" in text

    capsys.readouterr()
    experiment("gateformer", parts, "--rows", "gateformer", "random", "--seeds", 2)
    assert capsys.readouterr().out.count("Row ") == 1
    for row in ("gateformer", "random"):
        assert trial(parts, row, 1)["tests"] == trial(whole, row, 1)["tests"]
        assert trial(parts, row, 1)["tests"] != trial(parts, row, 0)["tests"]


def test_a_row_that_another_process_is_running_is_left_to_it(experiment, tmp_path, capsys):
    with FileLock(tmp_path / "progress" / "mean-0.lock"):
        experiment("gateformer", tmp_path, "--rows", "mean", "--seeds", 2)
    assert "mean, seed 0: left to the process" in capsys.readouterr().out
    assert results(tmp_path, "gateformer")[0]["rows"]["mean"]["seeds"] == [1]


def test_a_row_with_no_weights_gives_its_cost_until_it_has_some_and_then_keeps_those(
    experiment, backbone, tmp_path
):
    experiment("gateformer", tmp_path, "--rows", "synthesizer")
    summary, text = results(tmp_path, "gateformer")
    assert summary["rows"]["synthesizer"]["seeds"] == []
    assert summary["rows"]["synthesizer"]["gflops"] > 1
    assert "`synthesizer` | cost alone: no pretrained weights" in text

    flags = "gateformer", tmp_path, "--rows=synthesizer", "--seeds=0"
    experiment(*flags, f"--weights=synthesizer={backbone}")
    row = results(tmp_path, "gateformer")[0]["rows"]["synthesizer"]
    assert (row["obstacle"], row["gflops"] < 1) == (None, True)
    with pytest.raises(SystemExit, match="holds results for another --weights synthesizer"):
        experiment(*flags, "--weights=synthesizer=other")


def test_a_run_that_cannot_start_leaves_its_folder_free(splits, tmp_path):
    (tmp_path / "typo.toml").write_text("backbone = '/no/such/folder'")
    flags = ["experiment", "oleo", "--data", splits[0], "--config", tmp_path / "typo.toml"]
    with pytest.raises(SystemExit, match="cannot load"):
        cli.main([*map(str, flags), f"--out={tmp_path}"])
    assert not (tmp_path / "settings.json").exists()


def test_the_paper_preset_trains_each_gated_row_end_to_end(experiment, tmp_path):
    with pytest.raises(SystemExit, match="no-transformer: a model that is trained end to end"):
        experiment(
            "gateformer", tmp_path, "--preset=paper", "--rows=no-transformer,first,ttw,pooled"
        )
    rows = results(tmp_path, "gateformer")[0]["rows"]
    assert [name for name, row in rows.items() if row["seeds"]] == ["pooled", "first", "ttw"]


def test_minds_entity_columns_choose_the_keywords(experiment, splits, tmp_path):
    train, names = shutil.copytree(splits[0], tmp_path / "train"), {}
    with (train / "news.tsv").open("w", encoding="utf-8") as news:
        for s in stories():
            names[f"{s.title} {s.abstract}"] = name = s.title.split()[3]
            entities = json.dumps([{"SurfaceForms": [name]}])
            print(s.id, s.section, "", s.title, s.abstract, "", entities, "[]", sep="\t", file=news)
    experiment("gateformer", tmp_path, "--rows", "entity", "first", data=("--data", train))
    entity, first = (trial(tmp_path, row, 0) for row in ("entity", "first"))
    assert entity["keywords"][-1] in names[entity["article"]]
    assert sum(entity["places"][3:]) > sum(first["places"][3:]) + 0.2


def test_a_citation_dump_becomes_table_3(experiment, tmp_path, capsys):
    papers, rng = stories()[:120], np.random.default_rng(0)
    dump = [
        {"id": n, "title": s.title, "year": 2020, "references": [*rng.choice(120, 4).tolist(), 999]}
        for n, s in enumerate(papers)
    ]
    lines = map(json.dumps, [*dump, {"id": 500, "title": " "}, dump[0]])
    (tmp_path / "dblp.json").write_text("[\n" + "\n,".join(lines) + "\n]")
    cli.main(
        ["experiment", "dblp", str(tmp_path / "dblp.json"), f"--out={tmp_path}", "--citing=40"]
    )
    assert "Of 122 entries, 2 were left out" in capsys.readouterr().out
    clicks = duckdb.read_parquet(str(tmp_path / "clicks.parquet")).fetchall()
    readers = dict.fromkeys(reader for reader, _ in clicks)
    assert len(readers) == 40
    for reader in readers:
        own, *cited = (int(article) for who, article in clicks if who == reader)
        assert (own, sorted(cited)) == (
            int(reader),
            sorted({*dump[own]["references"]} - {own, 999}),
        )

    files = [f"--{name}={tmp_path / name}.parquet" for name in ("articles", "clicks")]
    experiment("gateformer", tmp_path, "--rows", "first", data=[*files, "--negatives=batch"])
    figures = results(tmp_path, "gateformer")[0]["rows"]["first"]["tests"]["latest"]
    assert figures["p1"][0] < figures["mrr"][0] < figures["ndcg"][0]
    assert figures["p1"][0] < figures["p5"][0]


@pytest.fixture(scope="module")
def claimed(experiment, tmp_path_factory):
    experiment(
        "gateformer", folder := tmp_path_factory.mktemp("claimed"), "--rows=nrms", "--seeds=0"
    )
    return folder


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rows", "frist"], "--rows frist: the rows are mean, pooled"),
        (["--weights", "first=x"], "ROW one of entity"),
        (["--rows=funnel", "--weights=funnel=/no/such/folder"], "cannot load /no/such/folder"),
        (["--preset=paper"], "holds results for another model"),
    ],
)
def test_bad_input_is_refused_by_name(experiment, claimed, tmp_path, flags, message):
    shutil.copytree(claimed, tmp_path, dirs_exist_ok=True)
    with pytest.raises(SystemExit, match=message):
        experiment("gateformer", tmp_path, *flags)


def test_a_test_split_keeps_the_name_that_its_results_go_by(experiment, claimed, splits, tmp_path):
    renamed = shutil.copytree(splits[1], tmp_path / "renamed")
    with pytest.raises(SystemExit, match="holds results for another --test;"):
        experiment("gateformer", claimed, data=("--data", splits[0], "--test", renamed))
