"""The checkpoint behind LitServe, a general model server. By default PyTorch runs it eagerly."""

import argparse
from pathlib import Path
from typing import Any

import litserve

from loadtest.benchmarks.stock import EAGER, Ranker


class Baseline(litserve.LitAPI):  # type: ignore[misc]
    def __init__(self, model: Path, batch: int, wait: float, engine: str = EAGER) -> None:
        super().__init__(max_batch_size=batch, batch_timeout=wait, api_path="/recommend")
        self.path, self.engine = model, engine

    def setup(self, device: str) -> None:
        self.ranker = Ranker(self.path, self.engine)

    def predict(self, x: Any, **_: Any) -> Any:
        return self.ranker.rank([x])[0] if isinstance(x, dict) else self.ranker.rank(x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, kind in {"--model": Path, "--port": int, "--batch": int, "--wait": float}.items():
        parser.add_argument(flag, type=kind, required=True)
    parser.add_argument("--engine", default=EAGER, help="or compiled, or an ONNX file")
    parser.add_argument(
        "--fast-queue", action="store_true", help="LitServe's option for high rates"
    )
    args = parser.parse_args()
    api = Baseline(args.model, args.batch, args.wait, args.engine)
    server = litserve.LitServer(api, accelerator="cpu", fast_queue=args.fast_queue, timeout=600)
    server.run("127.0.0.1", args.port, log_level="error", generate_client_file=False)


if __name__ == "__main__":
    main()
