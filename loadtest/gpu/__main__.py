"""Check the CUDA path against the float32 networks and time it, on random weights."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from gateformer.errors import InputError
from service.runtimes.cuda.requirements import require_triton


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m loadtest.gpu", description=__doc__)
    parser.add_argument("--preset", choices=["small", "paper"], default="small")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--smoke", action="store_true", help="run a tiny model on the CPU and report no times"
    )
    flags = parser.parse_args(arguments)
    if flags.smoke:
        os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it on import
    else:
        try:
            require_triton()
        except InputError as error:
            sys.exit(f"error: {error} (here, --smoke runs without a GPU)")
    from loadtest.gpu.report import ON_GPU, SMOKE, describe, measure

    with redirect_stdout(sys.stderr):  # ONNX Runtime prints its warnings
        report = measure(flags.preset, SMOKE if flags.smoke else ON_GPU)
    print(json.dumps(report) if flags.json else "\n".join(describe(report)))
    if not report["passed"]:
        sys.exit(1)


if __name__ == "__main__":
    main()
