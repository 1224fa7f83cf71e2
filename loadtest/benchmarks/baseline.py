"""The checkpoint behind plain FastAPI or LitServe, with no validation, log or metrics."""

import argparse
from pathlib import Path
from typing import Any

import litserve
import orjson
import uvicorn
from fastapi import FastAPI, Request, Response


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--model", type=Path, required=True)
    add("--port", type=int, required=True)
    add("--engine", default="eager", help="or compiled, or an ONNX file")
    add("--batch", type=int, help="use LitServe, with batches up to this size")
    add("--wait", type=float, default=0.0, help="seconds that it waits to fill one")
    add("--fast-queue", action="store_true", help="its option for high rates")
    args = parser.parse_args()
    (behind_litserve if args.batch else behind_fastapi)(args)


def behind_fastapi(args: argparse.Namespace) -> None:
    ranker, app = _ranker(args.model, args.engine), FastAPI()

    @app.post("/recommend")
    async def recommend(request: Request) -> Response:
        """On the event loop, which on one core is quicker than a thread."""
        (answer,) = ranker.rank([orjson.loads(await request.body())])
        return Response(orjson.dumps(answer), media_type="application/json")

    app.get("/readyz")(lambda: "ok")
    uvicorn.run(app, port=args.port, access_log=False, log_level="error", timeout_keep_alive=3600)


def behind_litserve(args: argparse.Namespace) -> None:
    api = Batched(max_batch_size=args.batch, batch_timeout=args.wait, api_path="/recommend")
    api.source = args.model, args.engine
    options = {"fast_queue": args.fast_queue, "timeout": 600, "healthcheck_path": "/readyz"}
    server = litserve.LitServer(api, accelerator="cpu", **options)
    server.run("127.0.0.1", args.port, log_level="error", generate_client_file=False)


class Batched(litserve.LitAPI):  # type: ignore[misc]
    source: tuple[Path, str]

    def setup(self, device: str) -> None:
        self.ranker = _ranker(*self.source)

    def predict(self, x: Any, **_: Any) -> Any:
        return self.ranker.rank([x])[0] if isinstance(x, dict) else self.ranker.rank(x)


def _ranker(model: Path, engine: str) -> Any:
    from loadtest.benchmarks.stock import Ranker  # late, as LitServe's other processes need none

    return Ranker(model, engine)


if __name__ == "__main__":
    main()
