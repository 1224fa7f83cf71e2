"""The same application as replicas of a Ray Serve deployment.

serve run service.ray_serve:build model=/models redis=redis://redis:6379 max_replicas=16
"""

import gc
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, Field
from ray import serve

from gateformer.errors import InputError
from service.settings import Settings
from service.telemetry.logs import log_as_json

UVICORNS_OWN = {"host", "port", "workers", "linger_seconds"}


class Placement(BaseModel):
    min_replicas: int = Field(2, ge=1)
    max_replicas: int = Field(8, ge=1)
    target_ongoing_requests: float = Field(2, gt=0)
    upscale_delay_s: float = Field(10, ge=0)
    gpus: float | None = Field(None, gt=0, le=1)
    """The share of one GPU that a replica takes."""
    accelerator_type: str | None = None


def build(args: dict[str, Any]) -> serve.Application:
    """`args` are the fields of `Placement`, and the service's settings in place of variables."""
    placement = Placement.model_validate(args)
    given = {name: value for name, value in args.items() if name not in Placement.model_fields}
    if ignored := ", ".join(sorted(UVICORNS_OWN & given.keys())):
        raise InputError(f"{ignored}: under Ray these belong to Serve's own configuration")
    if placement.gpus:
        given.setdefault("device", "cuda")
    settings = Settings(**given)
    if not settings.redis:
        raise InputError("replicas share their store: give redis=URL, or set GATEFORMER_REDIS")
    if not settings.keys and not settings.no_auth:
        raise InputError("Ray's proxy may be open to all: set GATEFORMER_WRITE_KEY, or no_auth=1")
    folders = {"model": settings.model.absolute(), "state": settings.state.absolute()}
    settings = settings.model_copy(update=folders)

    def application() -> FastAPI:
        return _replica(settings)

    resources = {"num_cpus": 1, "num_gpus": placement.gpus or int(settings.device == "cuda")}
    deployment = serve.deployment(
        name="gateformer",
        ray_actor_options=resources | placement.model_dump(include={"accelerator_type"}),
        autoscaling_config=placement.model_dump(exclude={"gpus", "accelerator_type"}),
        # Ray must hold nothing back, or its own queue would grow where the service would refuse.
        max_ongoing_requests=10_000,
        logging_config={"enable_access_log": False},  # its lines hold paths, and so readers' ids
    )
    return deployment(serve.ingress(application)()).bind()


def _replica(settings: Settings) -> FastAPI:
    from service.api.app import create_app
    from service.engine.engine import Engine
    from service.engine.watchdog import Watchdog

    log_as_json()
    engine = Engine(settings)
    engine.metrics.replica = serve.get_replica_context().replica_id.unique_id
    engine.run_upkeep(settings.retention)
    engine.upkeep.repeat(1, Watchdog(engine.queue))
    app = create_app(engine, settings)
    gc.freeze()
    return app
