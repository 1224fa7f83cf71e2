"""The routes that rank."""

from typing import Annotated

import fastapi
from fastapi import APIRouter, HTTPException, Request, Response

from gateformer.wire.schemas import Explanation, Recommendations
from service.api import examples
from service.api.access import forbidden
from service.api.transport import Route, admission_of, as_json, engine_of, is_trusted
from service.ranking.query import Filters, Query
from service.recommend.job import Job
from service.telemetry.logs import REQUEST_ID

router = APIRouter(route_class=Route, tags=["ranking"])


@router.post("/recommend", response_model=Recommendations)
async def recommend(request: Request, body: Annotated[Query, examples.QUERY]) -> Response:
    """Rank the catalogue, or the given candidates, for one reader."""
    return await _ranked(request, await _job(request, body))


@router.post("/explain", response_model=Explanation)
async def explain(request: Request, body: Annotated[Query, examples.QUERY]) -> Response:
    """As `/recommend`, with the history's keywords and what each adds to each score."""
    return await _ranked(request, await _job(request, body, explain=True))


@router.get("/related/{id:any}", response_model=Recommendations)
async def related(
    request: Request,
    id: Annotated[str, examples.ARTICLE],
    filters: Annotated[Filters, fastapi.Query()],
) -> Response:
    """The articles whose text is nearest to this one's."""
    job = await _job(request, Query.model_construct(**dict(filters)))
    answer = await admission_of(request).queued(
        request, lambda: engine_of(request).related(id, job)
    )
    if answer is None:
        raise HTTPException(404, f"no article has the id {id!r}")
    return as_json(answer)


async def _job(request: Request, query: Query, *, explain: bool = False) -> Job:
    trusted = is_trusted(request)
    if not trusted and query.as_of is not None:
        raise forbidden("as_of")
    if not trusted and explain and query.user_id is not None:
        raise forbidden("/explain with user_id")
    request_id = REQUEST_ID.get() or ""
    return await admission_of(request).job(query, request_id, trusted=trusted, explain=explain)


async def _ranked(request: Request, job: Job) -> Response:
    admission = admission_of(request)
    admission.lighten(job)
    return as_json(await admission.queued(request, lambda: engine_of(request).submit(job)))
