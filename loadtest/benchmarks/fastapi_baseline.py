"""The checkpoint behind plain FastAPI, with no validation, log or metrics."""

import argparse
from pathlib import Path

import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

from loadtest.benchmarks.stock import EAGER, Ranker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--engine", default=EAGER, help="or compiled, or an ONNX file")
    args = parser.parse_args()
    ranker, app = Ranker(args.model, args.engine), FastAPI()

    @app.post("/recommend")
    async def recommend(request: Request) -> Response:
        """On the event loop, which on one core is quicker than a thread."""
        (answer,) = ranker.rank([orjson.loads(await request.body())])
        return Response(orjson.dumps(answer), media_type="application/json")

    app.get("/health")(lambda: "ok")
    uvicorn.run(app, port=args.port, access_log=False, log_level="error", timeout_keep_alive=3600)


if __name__ == "__main__":
    main()
