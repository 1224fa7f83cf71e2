"""Every error is an RFC 9457 problem."""

import logging
from collections.abc import Mapping, Sequence
from http.client import responses
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from service.catalogue.answers import AnswerTooLarge
from service.editing.attempt import Conflict, Stale
from service.rails.serving import Unknown
from service.stores.base import StoreError
from service.telemetry.logs import REQUEST_ID

MEDIA_TYPE = "application/problem+json"
MOST_FINDINGS = 20
STATUSES: dict[type[Exception], int] = {
    Unknown: 404,
    Conflict: 409,
    Stale: 412,
    AnswerTooLarge: 422,
}


class Finding(BaseModel):
    field: str
    message: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[Finding] = Field([], description="The first faults in the request, by field.")


def problem(
    status: int,
    detail: str,
    errors: Sequence[Finding] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    body = Problem(
        title=responses.get(status, "Refused"), status=status, detail=detail, errors=[*errors]
    )
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)


def documented() -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": "A problem", "content": content} for status in ("4XX", "5XX")}


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        return problem(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        findings = [
            Finding(field=".".join(map(str, found["loc"]))[:200] or "body", message=found["msg"])
            for found in error.errors()[:MOST_FINDINGS]
        ]
        return problem(422, "; ".join(f"{f.field}: {f.message}" for f in findings), findings)

    async def by_kind(_: Request, error: Exception) -> Response:
        return problem(STATUSES[type(error)], str(error))

    for kind in STATUSES:
        app.add_exception_handler(kind, by_kind)

    @app.exception_handler(Exception)
    async def failed(_: Request, error: Exception) -> Response:
        return problem(500, f"the service failed; its log has the cause, under {REQUEST_ID.get()}")

    @app.exception_handler(StoreError)
    async def unavailable(_: Request, error: StoreError) -> Response:
        logging.getLogger("gateformer").error("%s", error)
        return problem(503, f"the store is unavailable: {error}", headers={"Retry-After": "1"})
