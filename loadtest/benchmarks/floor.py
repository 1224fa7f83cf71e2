"""The floor: a bare FastAPI application that takes a page view's calls, and does nothing."""

import sys

import orjson
import uvicorn
from fastapi import FastAPI, Request, Response

ANSWER = orjson.dumps({"request_id": "r", "items": [{"id": "a"}] * 6, "refused": 0})
app = FastAPI()


@app.post("/public/{route}")
async def answer(request: Request) -> Response:
    await request.json()
    return Response(ANSWER, media_type="application/json")


if __name__ == "__main__":
    app.get("/readyz")(lambda: "ok")
    uvicorn.run(app, port=int(sys.argv[-1]), access_log=False, timeout_keep_alive=3600)
