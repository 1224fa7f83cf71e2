"""The routes for rails and their reports."""

import re
from typing import Annotated

import fastapi
import orjson
from fastapi import APIRouter, Depends, HTTPException, Request, Response

from gateformer.wire.rails import RAIL_NAME, Rail, RailList, Report, Winner
from service.api.http.conditions import CONDITIONAL, at_desk, tagged
from service.api.http.transport import Route, admission_of, as_json, engine_of
from service.catalogue.answers import check_size
from service.editing.attempt import Conflict
from service.rails.definition import Definition, Won
from service.rails.serving import Unknown, find
from service.rails.spreadsheet import as_csv
from service.rails.stored import ReportOptions, read_report

router = APIRouter(route_class=Route, tags=["rails"])
Name = Annotated[str, fastapi.Path(pattern=RAIL_NAME, openapi_examples={"home": {"value": "home"}})]
_VARIANTS = [
    {"name": "control", "share": 0.5, "query": {"ranker": "most_read"}},
    {"name": "feed", "share": 0.5},
]
EXAMPLE = fastapi.Body(examples=[{"query": {"k": 6}, "variants": _VARIANTS}])
WINNER = fastapi.Body(examples=[{"variant": "feed"}])
NAME_RULE = (
    "a rail's name is 1 to 64 letters, digits, ., _ and -, and starts with a letter or digit"
)


def _named(name: Name) -> None:
    """Documents the parameter, since a route with a body takes nothing else."""


@router.put("/rails/{name}", response_model=Rail, dependencies=[Depends(_named), CONDITIONAL])
async def put_rail(request: Request, body: Annotated[Definition, EXAMPLE]) -> Response:
    """Add or replace a rail. Changing its variants starts a new test."""
    if not re.fullmatch(RAIL_NAME, name := request.path_params["name"]):
        raise HTTPException(422, f"name: {NAME_RULE}")
    return tagged(await at_desk(request, lambda desk: desk.save_rail(name, lambda _: body)))


@router.post(
    "/rails/{name}/winner", response_model=Rail, dependencies=[Depends(_named), CONDITIONAL]
)
async def choose_winner(request: Request, body: Annotated[Winner, WINNER]) -> Response:
    """End the test with everyone on one variant. All else stays as it is."""
    name = request.path_params["name"]

    def won(rail: Rail) -> Won:
        if body.test not in (None, rail.test):
            raise Conflict(f"the test {body.test} is not running, so nothing was changed")
        if not (winner := next((v for v in rail.variants if v.name == body.variant), None)):
            raise Unknown("variant of this rail", body.variant, [v.name for v in rail.variants])
        return Won.by(winner, rail)

    return tagged(await at_desk(request, lambda desk: desk.change_rail(name, won)))


@router.get("/rails", response_model=RailList)
async def get_rails(request: Request) -> Response:
    headers = await admission_of(request).headers_of_memory()
    rails = RailList(rails=[rail.stored for _, rail in sorted(engine_of(request).rails.items())])
    return as_json(orjson.Fragment(rails.model_dump_json()), headers)  # orjson ends at 64 bits


@router.get("/rails/{name}", response_model=Rail)
async def get_rail(request: Request, name: Name) -> Response:
    headers = await admission_of(request).headers_of_memory()
    return tagged(find(engine_of(request).rails, name).stored, headers)


@router.get(
    "/rails/{name}/report", response_model=Report, responses={200: {"content": {"text/csv": {}}}}
)
async def get_report(
    request: Request, name: Name, options: Annotated[ReportOptions, fastapi.Query()]
) -> Response:
    """The figures of a rail's current test, or of an earlier one."""
    await admission_of(request).headers_of_memory()
    rail, store = find(engine_of(request).rails, name).stored, engine_of(request).store
    accepts_csv = request.headers.get("accept", "").startswith("text/csv")

    def answer() -> Response:
        report = read_report(store, rail, options)
        if options.format == "json" or not (options.format or accepts_csv):
            return as_json(report.model_dump(mode="json"))
        check_size(len(table := as_csv(report)))
        saved = {"Content-Disposition": f'attachment; filename="{name}-{report.test}.csv"'}
        return Response(table, headers=saved, media_type="text/csv")

    return await admission_of(request).use_store("reports", answer)


@router.delete("/rails/{name}", status_code=204, dependencies=[CONDITIONAL])
async def delete_rail(request: Request, name: Name) -> None:
    """Remove a rail, with the reports of all its tests."""
    await at_desk(request, lambda desk: desk.change_rail(name, lambda _: None))
