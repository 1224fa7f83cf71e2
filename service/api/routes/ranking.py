"""The routes that rank."""

from typing import Annotated, Any

import fastapi
from fastapi import APIRouter, HTTPException, Request, Response

from gateformer.wire.schemas import Explanation, Recommendations
from service.api.http.access import admit_query
from service.api.http.transport import Route, admission_of, as_json, engine_of
from service.api.routes import examples
from service.rails.definition import RankingRequest
from service.ranking.query import Filters, Query
from service.recommend.job import Answer
from service.telemetry.logs import REQUEST_ID

router = APIRouter(route_class=Route, tags=["ranking"])


@router.post("/recommend", response_model=Recommendations)
async def recommend(request: Request, body: Annotated[RankingRequest, examples.QUERY]) -> Response:
    """Rank the catalogue, or the given candidates, for one reader."""
    return as_json(await ranked(request, body, trusted=admit_query(request, body)))


@router.post("/explain", response_model=Explanation)
async def explain(request: Request, body: Annotated[RankingRequest, examples.QUERY]) -> Response:
    """As `/recommend`, with the history's keywords and what each adds to each score."""
    trusted = admit_query(request, body, explain=True)
    return as_json(await ranked(request, body, trusted=trusted, explain=True))


@router.get("/related/{id:any}", response_model=Recommendations)
async def related(
    request: Request,
    id: Annotated[str, examples.ARTICLE],
    filters: Annotated[Filters, fastapi.Query()],
) -> Response:
    """The articles whose text is nearest to this one's."""
    query, admission = Query.model_construct(**dict(filters)), admission_of(request)
    trusted = admit_query(request, query)
    job = await admission.job(query, REQUEST_ID.get() or "", trusted=trusted, explain=False)
    answer = await admission.queued(request, lambda: engine_of(request).related(id, job))
    if answer is None:
        raise HTTPException(404, f"no article has the id {id!r}")
    return as_json(answer)


async def ranked(
    request: Request, query: Query, *, trusted: bool, explain: bool = False, **more: Any
) -> Answer:
    """`more` are fields of the `Job`."""
    admission = admission_of(request)
    job = await admission.job(query, REQUEST_ID.get() or "", trusted=trusted, explain=explain)
    vars(job).update(more)
    admission.lighten(job)
    return await admission.queued(request, lambda: engine_of(request).submit(job))
