"""The rows of each paper's experiment, roughly the cheapest first."""

from typing import Any

from model_store.networks.transformer import Transformer
from training.experiments import filters, gates
from training.experiments.backbones import BACKBONES
from training.experiments.baselines import HEADS, Baseline
from training.experiments.contender import Row
from training.experiments.gated import Absent, Gated, WholeArticles

KEYWORD_COUNTS = (1, 2, 5, 10)
WIDTHS = (16, 256)
OLEO_INPUTS: tuple[Any, ...] = ("id", "plm", "mft", "mtp", "text", "tuned")
SWEPT_HEADS = ("naml", "lstur", "din")

GATEFORMER: dict[str, Row] = {
    "mean": WholeArticles(encoder="mean"),
    "pooled": WholeArticles(encoder="pooled"),
    "gateformer": Gated(explained=True),
    "no-transformer": Gated(transformer=(Absent, 0)),
    "no-layers": Gated(transformer=(Transformer, 0)),
    "first": Gated(filter=filters.first),
    "unseen": Gated(unseen=True),
    "unseen-no-transformer": Gated(unseen=True, transformer=(Absent, 0), versus="unseen"),
    "unseen-first": Gated(unseen=True, filter=filters.first, versus="unseen"),
    "random": Gated(filter=filters.random),
    "bm25": Gated(filter=filters.rarest),
    "keybert": Gated(filter=filters.keybert),
    **{head: Baseline(head=head, input="text", width=128) for head in ("naml", "lstur", "nrms")},
    "trans": Gated(gate=gates.Trans),
    "attn": Gated(gate=gates.Attn),
    "global": Gated(gate=gates.Global),
    "ttw": Gated(two_tower=True),
    **{
        f"{name}-k{count}": Gated(keywords=count, filter=rule)
        for count in KEYWORD_COUNTS
        for name, rule in (("gateformer", None), ("first", filters.first))
    },
    "entity": Gated(filter=filters.entity),
    "end-to-end": Gated(end_to_end=True, versus="ebnr"),
    **{b.name: Baseline(head="naml", input=b, width=256) for b in BACKBONES},
}


def _oleo() -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for kind in OLEO_INPUTS:
        source = BACKBONES[0] if kind == "tuned" else kind
        for head in ("nrms", "dcn") if kind == "mtp" else HEADS:
            rows[f"{kind}-{head}"] = Baseline(head=head, input=source, versus=f"mft-{head}")
            for width in WIDTHS if head in SWEPT_HEADS else ():
                rows[f"{kind}-{head}-w{width}"] = Baseline(
                    head=head, input=source, width=width, versus=f"mft-{head}-w{width}"
                )
    return rows


PAPERS = {"gateformer": GATEFORMER, "oleo": _oleo()}
