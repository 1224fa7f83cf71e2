"""A summary as Markdown, with the paper's figures in brackets beside ours."""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from training.experiments.measures import DEPTHS

Results = Mapping[str, dict[str, Any]]

ACCURACY = {"auc": "AUC", "paired": "ΔAUC, paired", "mrr": "MRR", "ndcg5": "nDCG@5"}
TABLES = {
    "gateformer": {
        "Table 1: accuracy and cost": ACCURACY
        | {"ndcg10": "nDCG@10", "ms": "ms", "mb": "MB", "gflops": "GFLOPs"},
        "Table 2: recall": {
            f"{kind}{depth}": f"{kind}@{depth}"
            for kind in ("dense", "sparse", "hybrid")
            for depth in DEPTHS
        },
        "Table 3: the citation task's metrics; the paper's are on DBLP": {
            "p1": "P@1",
            "p5": "P@5",
            "citation_mrr": "MRR",
            "ndcg": "nDCG",
        },
        "The lead of a reader's own interest over another's, in choosing keywords": {
            "own_auc": "AUC",
            **{f"own_sparse{depth}": f"sparse@{depth}" for depth in DEPTHS},
            "agreement": "readers who get an article's commonest keywords, %",
        },
        "Fall in the top article's relevance when a keyword is muted": {
            "fall_largest": "the one that contributes most",
            "fall_random": "a random one",
            "fall_gap": "difference, paired",
        },
    },
    "oleo": {"Tables 3 and 4: accuracy and carbon": ACCURACY | {"grams": "CO₂E, g", "apc": "ApC"}},
}


def markdown(summary: dict[str, Any]) -> str:
    rows: Results = summary["rows"]
    lines = [
        f"# The {summary['paper']} experiment",
        "",
        "Intervals are 95%, over impressions. ΔAUC is against `gateformer`, or the same head on"
        " `mft`; for `unseen-*` it is against `unseen`, and for `end-to-end` against `ebnr`. In"
        " brackets are the paper's figures, from other data and hardware.",
    ]
    tests = dict.fromkeys(test for row in rows.values() for test in row.get("tests", ()))
    for test in tests or ["no split"]:
        for number, (title, columns) in enumerate(TABLES[summary["paper"]].items()):
            table = _table(rows, test, columns, every_row=number == 0)
            lines += ["", f"## {title} ({_text(test)})", "", *table]
    if examples := {name: row for name, row in rows.items() if "keywords" in row}:
        article = next(iter(examples.values()))["article"]
        lines += ["", "## Figure 2: each row's keywords", "", f"> {_text(article)}", ""]
        lines += [f"- `{n}`: {_text(', '.join(r['keywords']))}" for n, r in examples.items()]
    if summary["pretraining"]:
        lines += ["", "## CO₂E of the frozen vectors, which no row includes", ""]
        lines += [f"- `{kind}`: {cost['basis']}" for kind, cost in summary["pretraining"].items()]
    return "\n".join(lines) + "\n"


def _table(rows: Results, test: str, columns: dict[str, str], every_row: bool) -> Iterator[str]:
    yield _line(["Row", "Seeds", *columns.values()])
    yield _line(["---"] * (2 + len(columns)))
    for name, row in rows.items():
        ours = row | row.get("tests", {}).get(test, {})
        ours["citation_mrr"] = ours.get("mrr")
        if every_row or ours.get(next(iter(columns))):
            idle = f"cost alone: {row['obstacle']}" if row.get("obstacle") else "not run"
            cells = (_cell(key, ours.get(key), row["paper"].get(key)) for key in columns)
            yield _line([f"`{name}`", str(len(row["seeds"]) or _text(idle)), *cells])


def _cell(key: str, ours: Any, theirs: float | None) -> str:
    if isinstance(ours, tuple | list):
        paired = key.startswith(("paired", "own"))
        digits = 3 if key.startswith("fall") else 2 if paired else 1
        text = f"{ours[0]:{'+' * paired}.{digits}f} ±{ours[1]:.{digits}f}"
    else:
        text = "" if ours is None else f"{ours:,.0f}" if abs(ours) >= 100 else f"{ours:.3g}"
    return text if theirs is None else f"{text} [{theirs:g}]".strip()


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    """As Markdown that shows just this."""
    return html.escape(re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", " ".join(text.split())), quote=False)
