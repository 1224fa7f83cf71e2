"""Check the CUDA path against the CPU, and time it."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from gateformer.errors import InputError
from loadtest.figures import as_lines
from service.runtimes.cuda.requirements import require_triton


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m loadtest.gpu", description=__doc__)
    add, either = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("--preset", choices=["small", "paper"], default="small")
    add("--json", action="store_true", help="print one JSON object")
    either("--smoke", action="store_true", help="run a tiny model on the CPU, and report no times")
    either("--data", type=Path, metavar="DIR", help="MIND's train and dev: also fit and serve")
    add("--backbone", metavar="NAME", help="with --data: as for fit. A folder needs no network")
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
    from loadtest.gpu import report

    with redirect_stdout(sys.stderr):  # ONNX Runtime prints its warnings
        if flags.data:
            found = report.with_data(flags.data, flags.backbone, report.ON_GPU)
        else:
            found = report.of_preset(flags.preset, report.SMOKE if flags.smoke else report.ON_GPU)
    summary = "; ".join(f"{check}: {verdict}" for check, verdict in found["verdicts"].items())
    print(json.dumps(found) if flags.json else "\n".join([*as_lines(found), "", summary]))
    if "failed" in found["verdicts"].values():
        sys.exit(1)


if __name__ == "__main__":
    main()
