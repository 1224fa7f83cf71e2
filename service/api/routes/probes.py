"""The routes for an orchestrator and for Prometheus."""

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse

from gateformer.wire.jobs import Jobs
from gateformer.wire.schemas import Health, Readiness
from service.api.http.access import caller_of
from service.api.http.transport import Route, engine_of
from service.engine.watchdog import STALLED
from service.telemetry.metrics import NO_ADDRESS

router = APIRouter(route_class=Route, tags=["operations"])


@router.get("/healthz")
async def healthz(request: Request) -> Health:
    _check_queue(request)
    return Health()


@router.get("/readyz")
async def readyz(request: Request) -> Readiness:
    """A worker listens only once its model and catalogue are loaded, and then needs no store."""
    _check_queue(request)
    engine = engine_of(request)
    callers = getattr(request.app.state, "callers", None)
    troubles = engine.troubles + [NO_ADDRESS] * bool(callers and callers.bounds.lately_unbounded)
    return Readiness(model_version=engine.version, degraded=troubles)


@router.get("/jobs")
async def jobs(request: Request) -> Jobs:
    """How the jobs of `gateformer run` are going. Under `serve` there are none."""
    jobs = engine_of(request).jobs
    if caller_of(request).role == "editor":  # the reason may quote a row of a click log
        hidden = {"detail": "the service's log has the reason"}
        jobs = [job.model_copy(update=hidden) if job.state == "failed" else job for job in jobs]
    return Jobs(jobs=jobs)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    body = engine_of(request).metrics.render()
    return Response(body, media_type="text/plain; version=0.0.4; charset=utf-8")


def _check_queue(request: Request) -> None:
    if engine_of(request).queue.stalled:
        raise HTTPException(503, STALLED)
