"""The papers' figures, from a summary. AUC is that of the first test split."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from training.experiments.rows import OLEO_INPUTS, SWEPT_HEADS, WIDTHS

PLACES_OF = ("gateformer", "first", "bm25", "keybert", "entity")


def figures(summary: dict[str, Any]) -> Iterator[tuple[str, Figure]]:
    """Those for which some row has run, each with its file's name."""
    trained = {name: row for name, row in summary["rows"].items() if row["seeds"]}
    rows = {name: row | next(iter(row["tests"].values())) for name, row in trained.items()}
    drawn = {"width": _width(rows)}
    if summary["paper"] == "gateformer":
        drawn = {"keywords": _keywords(rows, summary["settings"]), "places": _places(rows)}
    for name, figure in drawn.items():
        if used := [axes for axes in figure.axes if axes.has_data()]:
            for axes in used:
                axes.spines[["top", "right"]].set_visible(False)
                axes.legend(frameon=False)
            yield name, figure


def _keywords(rows: dict[str, Any], settings: dict[str, Any]) -> Figure:
    """Figure 3."""
    figure, (axes,) = _panels(1)
    for kind in ("gateformer", "first"):
        if sweep := _sweep(rows, kind, "k", settings["model"]["keywords"]):
            points = [(row["gflops"], row["auc"][0]) for row in sweep.values()]
            axes.plot(*zip(*points, strict=True), "o-", label=kind)
            for count, point in zip(sweep, points, strict=True):
                axes.annotate(f"K={count}", point, (4, -12), textcoords="offset points")
    axes.set(title="Accuracy against cost", xlabel="GFLOPs per reader", ylabel="AUC")
    axes.margins(0.12)
    return figure


def _places(rows: dict[str, Any]) -> Figure:
    """Figure 4."""
    figure, (axes,) = _panels(1)
    for name in PLACES_OF:
        if shares := rows.get(name, {}).get("places"):
            axes.plot(range(1, len(shares) + 1), shares, ".-", label=name)
    axes.set(title="Where keywords stand", xlabel="token of the article", ylabel="share")
    return figure


def _width(rows: dict[str, Any]) -> Figure:
    """OLEO's Figure 5."""
    figure, panels = _panels(len(SWEPT_HEADS))
    for head, axes in zip(SWEPT_HEADS, panels, strict=True):
        for colour, kind in enumerate(OLEO_INPUTS):
            if sweep := _sweep(rows, f"{kind}-{head}", "w", WIDTHS[""]):
                values = [row["apc"] for row in sweep.values()]
                axes.plot([*map(str, sweep)], values, f"C{colour}o-", label=kind)
        axes.set(title=head.upper(), xlabel="embedding width", ylabel="ApC")
    return figure


def _sweep(rows: dict[str, Any], name: str, letter: str, default: int) -> dict[int, Any]:
    """Rows such as `first-k5` and the plain `first`, by their number."""
    prefix = f"{name}-{letter}"
    found = {int(n.removeprefix(prefix)): row for n, row in rows.items() if n.startswith(prefix)}
    return dict(sorted((found | ({default: rows[name]} if name in rows else {})).items()))


def _panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(1.5 + 4 * count, 3.6), layout="constrained")
    return figure, [figure.add_subplot(1, count, number + 1) for number in range(count)]
