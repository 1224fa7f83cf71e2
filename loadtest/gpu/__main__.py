"""Check the CUDA path against the CPU, and time it."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from gateformer.errors import InputError, one_line_errors
from gateformer.scratch import scratch_folder
from service.runtimes.cuda.requirements import require_triton


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m loadtest.gpu", description=__doc__)
    parser.add_argument("--preset", choices=["small", "paper"], default="small")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="with MIND's train and dev in it: check both presets, then train, serve and score",
    )
    kind.add_argument(
        "--smoke", action="store_true", help="run a tiny model on the CPU and report no times"
    )
    parser.add_argument(
        "--backbone", metavar="NAME", help="with --data: as for fit. A folder needs no network"
    )
    flags = parser.parse_args(arguments)
    if flags.backbone and not flags.data:
        parser.error("--backbone needs --data, since the presets alone have random weights")
    if flags.smoke:
        os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it on import
    else:
        try:
            require_triton()
        except InputError as error:
            sys.exit(f"error: {error} (here, --smoke runs without a GPU)")
    from loadtest.gpu.report import ON_GPU, SMOKE, describe, measure

    with redirect_stdout(sys.stderr):  # ONNX Runtime prints its warnings
        if flags.data:
            with one_line_errors():
                report, lines = everything(flags.data, ON_GPU, flags.backbone)
        else:
            report = measure(flags.preset, SMOKE if flags.smoke else ON_GPU)
            lines = [*describe(report)]
    summary = "; ".join(f"{check}: {verdict}" for check, verdict in report["verdicts"].items())
    print(json.dumps(report) if flags.json else "\n".join([*lines, "", summary]))
    if "failed" in report["verdicts"].values():
        sys.exit(1)


def everything(data: Path, scale: Any, backbone: str | None) -> tuple[dict[str, Any], list[str]]:
    """Only the runtimes that keep parity go on to serve."""
    from loadtest.gpu import report, served

    presets = {name: report.measure(name, scale) for name in ("small", "paper")}
    lines = [line for preset in presets.values() for line in (*report.describe(preset), "")]
    parity = presets["small"]["verdicts"]
    runtimes = [name for name, verdict in parity.items() if verdict == "passed"]
    with scratch_folder() as folder:
        bundle = served.fitted(data / "train", folder / "fitted", scale.device, backbone)
        whole = served.against_the_cpu(bundle, data / "dev", folder, scale.device, runtimes)
    parts = presets | {"served": whole}
    verdicts = {
        f"{part} {runtime}": found["verdicts"].get(runtime, "skipped")
        for part, found in parts.items()
        for runtime in parity
    }
    return parts | {"verdicts": verdicts}, [*lines, *served.describe(whole)]


if __name__ == "__main__":
    main()
