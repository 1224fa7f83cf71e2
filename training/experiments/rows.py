"""The rows of each paper's experiment, roughly the cheapest first."""

from functools import partial
from typing import Any

from model_store.networks.transformer import Transformer
from training.experiments import filters, gates
from training.experiments.backbones import BACKBONES
from training.experiments.baselines import HEADS, Baseline
from training.experiments.gated import Absent, Gated, WholeArticles
from training.experiments.trial import Row

KEYWORD_COUNTS = (1, 2, 5, 10)
OLEO_INPUTS: dict[str, Any] = {name: name for name in ("id", "plm", "mft", "mtp", "text")}
OLEO_INPUTS["tuned"] = BACKBONES[0]
SWEPT_HEADS, WIDTHS = ("naml", "lstur", "din"), {"": 64, "-w16": 16, "-w256": 256}

GATEFORMER: dict[str, Row] = {
    "mean": partial(WholeArticles, pooled=False),
    "pooled": partial(WholeArticles, pooled=True),
    "gateformer": partial(Gated, explained=True),
    "no-transformer": partial(Gated, transformer=(Absent, 0)),
    "no-layers": partial(Gated, transformer=(Transformer, 0)),
    "first": partial(Gated, filter=filters.first),
    "unseen": partial(Gated, unseen=True),
    "unseen-no-transformer": partial(Gated, unseen=True, transformer=(Absent, 0)),
    "unseen-first": partial(Gated, unseen=True, filter=filters.first),
    "random": partial(Gated, filter=filters.random),
    "bm25": partial(Gated, filter=filters.rarest),
    "keybert": partial(Gated, filter=filters.keybert),
    **{h: partial(Baseline, head=h, input="text", width=128) for h in ("naml", "lstur", "nrms")},
    "trans": partial(Gated, gate=gates.Trans),
    "attn": partial(Gated, gate=gates.Attn),
    "global": partial(Gated, gate=gates.Global),
    "ttw": partial(Gated, two_tower=True),
    **{
        f"{name}-k{count}": partial(Gated, keywords=count, filter=rule)
        for count in KEYWORD_COUNTS
        for name, rule in (("gateformer", None), ("first", filters.first))
    },
    "entity": partial(Gated, filter=filters.entity),
    "end-to-end": partial(Gated, end_to_end=True),
    **{b.name: partial(Baseline, head="naml", input=b, width=256) for b in BACKBONES},
}
OLEO: dict[str, Row] = {
    f"{kind}-{head}{suffix}": partial(Baseline, head=head, input=source, width=width)
    for kind, source in OLEO_INPUTS.items()
    for head in (("nrms", "dcn") if kind == "mtp" else HEADS)
    for suffix, width in WIDTHS.items()
    if head in SWEPT_HEADS or not suffix
}
PAPERS = {"gateformer": GATEFORMER, "oleo": OLEO}


def versus(name: str) -> str:
    """The row that this one's paired interval compares it with."""
    if name in OLEO:
        return f"mft-{name.partition('-')[2]}"
    if name.startswith("unseen-"):
        return "unseen"
    return "ebnr" if name == "end-to-end" else "gateformer"
