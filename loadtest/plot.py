"""Draw a full benchmark's figures: `python -m loadtest.plot FIGURES.json PICTURE.png`."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

OURS, THEIRS = "#0b6e99", "#9aa5ad"


def draw(figures: dict[str, Any]) -> Figure:
    picture = Figure(figsize=(12, 6.4), layout="constrained")
    (views, rates), (lengths, sizes) = picture.subplots(2, 2)

    found = figures["page_views"]
    costs = {kind.replace("_", " "): cost["cpu_ms"] for kind, cost in found["kinds"].items()}
    _bars(views, costs | {"FastAPI doing nothing": found["floor_cpu_ms"]}, len(costs), " %.2f")
    title = f"A page view: {found['per_second']:.0f} a second on one core, p99 < 100 ms"
    views.set(title=title, xlabel="ms of processor time")

    theirs = {name: server["rps"] for name, server in figures["throughput"]["servers"].items()}
    ours = {"gateformer": theirs.pop("gateformer")}
    _bars(rates, ours | dict(sorted(theirs.items(), key=lambda pair: -pair[1])), 1, " %.0f")
    rates.set(title="Slates a second, p99 < 100 ms")

    by_length = figures["stages"]["ms_by_history_length"]
    lengths.plot([*map(int, by_length)], [*by_length.values()], "o-", color=OURS)
    lengths.set(title="Gate and transformer", xlabel="articles of 30 tokens", ylabel="ms")

    catalogues = figures["catalogues"].values()
    for key, label, colour in [
        ("dense_ms", "whole catalogue", OURS),
        ("50_candidates_ms", "50 candidates", THEIRS),
    ]:
        points = [(entry["articles"], entry[key]) for entry in catalogues]
        sizes.plot(*zip(*points, strict=True), "o-", color=colour, label=label)
    sizes.set(title="One request", xlabel="articles in the catalogue", ylabel="ms", xscale="log")
    sizes.legend(frameon=False)
    for axes in (lengths, sizes):
        axes.set_ylim(bottom=0)
    for axes in picture.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return picture


def _bars(axes: Any, values: dict[str, float], ours: int, form: str) -> None:
    colours = [OURS] * ours + [THEIRS] * (len(values) - ours)
    axes.bar_label(axes.barh([*values], [*values.values()], color=colours), fmt=form)
    axes.invert_yaxis()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    draw(json.loads(args.figures.read_bytes())).savefig(args.picture, dpi=110)
