"""The tuned path against its baselines, with no HTTP, on one thread."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import torch

from loadtest.benchmarks.workload import Workload
from loadtest.figures import interleaved
from loadtest.gpu.workload import BERT_BASE
from model_store import flops
from model_store.bundle import Bundle
from model_store.config import Backbone
from model_store.feed.weights import Weights
from model_store.networks.gateformer import Histories
from model_store.networks.networks import Networks
from model_store.tokens import GateInput, encoding_type
from model_store.writer import write_bundle
from service.runtimes.onnx import OnnxRuntime
from training import metrics
from training.recipe import Recipe, load_recipe


@torch.inference_mode()
def against_eager(workload: Workload, readers: int) -> dict[str, float]:
    tuned, network = OnnxRuntime(workload.bundle), workload.corpus.model.gateformer
    tuned.warm_up()
    runs = {
        "tuned_ms": lambda history: tuned.read([history]),
        "eager_ms": lambda history: network(Histories.stack([history])),
    }
    times = interleaved(runs, workload.full_histories(readers))
    return times | {"ratio": round(times["eager_ms"] / times["tuned_ms"], 2)}


def against_ungated(bundle: Bundle, histories: list[GateInput]) -> dict[str, float]:
    """Both sides run the same int8 session. The ungated one gets the faster of two batch sizes,
    and batches articles of one length, so it reads no padding."""
    tuned, config = OnnxRuntime(bundle), bundle.config
    tuned.warm_up()

    def ungated(history: GateInput, most: int) -> None:
        lengths = np.count_nonzero(history.roles, axis=1)
        groups = (history.tokens[lengths == n, :n] for n in np.unique(lengths[lengths > 0]))
        for tokens in (g[n : n + most] for g in groups for n in range(0, len(g), most)):
            inputs = {
                "tokens": tokens,
                "positions": np.indices(tokens.shape, np.int32)[1],
                "categories": np.zeros_like(tokens),
                "beta": np.ones(tokens.shape, np.float32),
            }
            tuned.reader_session.run(["vector"], inputs)

    runs = {
        "gated": lambda history: tuned.read([history]),
        "whole": lambda history: ungated(history, 50),
        "parts": lambda history: ungated(history, 10),
    }
    known = config.backbone.vocabulary
    histories = [dataclasses.replace(each, tokens=each.tokens % known) for each in histories]
    times = interleaved(runs, histories, block=1)
    fastest = min(times["whole"], times["parts"])
    lengths = [np.count_nonzero(history.roles, axis=1).tolist() for history in histories]
    kept = [len(read.keywords.beta) for read in tuned.read(histories) if read.keywords]
    spent = sum(flops.gate(config, len(some), sum(some), folded=True) for some in lengths)
    spent += sum(flops.transformer(config, count) for count in kept)
    return {
        "tokens_an_article": round(float(np.concatenate(lengths).mean()), 1),
        "gated_ms": times["gated"],
        "ungated_ms": fastest,
        "ratio": round(fastest / times["gated"], 2),
        "flops_ratio": round(sum(flops.ungated(config, some) for some in lengths) / spent, 2),
    }


def accuracy(workload: Workload) -> dict[str, float]:
    """AUC in float32 PyTorch and on the tuned path, with the drop's paired interval."""
    corpus, tuned = workload.corpus, OnnxRuntime(workload.bundle)

    def tuned_encoder(histories: Any) -> torch.Tensor:
        results = tuned.read([corpus.gate_input[rows] for rows in histories])
        return torch.from_numpy(np.stack([encoded.vector for encoded in results]))

    impressions = np.flatnonzero(corpus.data.rankable())
    labels = [corpus.data.labels[row] for row in impressions]
    reference, ours = (
        100 * np.array(list(map(metrics.impression_metrics, scores, labels)))[:, 0]
        for scores in (corpus.relevance(e, impressions) for e in (corpus.gateformer, tuned_encoder))
    )
    drop, error = metrics.estimate(reference - ours)
    figures = {"float32_auc": reference.mean(), "tuned_auc": ours.mean()}
    figures |= {"drop": drop, "drop_ci95": error}
    return {name: round(float(value), 3) for name, value in figures.items()}


def stages(workload: Workload, readers: int) -> dict[str, Any]:
    """The article encoder's rate, and the time to encode a reader by their history's length."""
    tuned = OnnxRuntime(workload.bundle)
    tuned.warm_up()
    articles = workload.corpus.data.articles[: 5 * readers]
    fields = list(map(workload.bundle.tokenizer.fields, articles))
    encoding = interleaved({"": tuned.encode_articles}, [fields])[""]
    lengths = {n: workload.full_histories(readers, n) for n in (1, 5, 10, 20, 35, 50)}
    runs = {n: lambda i, some=some: tuned.read([some[i]]) for n, some in lengths.items()}
    return {
        "articles_per_second": round(1000 * len(articles) / encoding),
        "ms_by_history_length": interleaved(runs, range(readers)),
    }


def random_paper_bundle(like: Bundle, folder: Path, backbone: Backbone = BERT_BASE) -> Bundle:
    architecture = dataclasses.asdict(load_recipe(Recipe, "paper", None).model)
    model = Networks(dataclasses.replace(like.config, **architecture, backbone=backbone))
    nothing = np.empty(0, encoding_type(model.config))
    return write_bundle(folder, model, like.tokenizer, [], nothing, Weights(), {})
