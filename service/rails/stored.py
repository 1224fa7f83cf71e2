"""Rails and reports as the store holds them."""

from datetime import datetime
from typing import Literal, Self

import orjson
from pydantic import Field, model_validator

from gateformer.wire.article import Label, Moment
from gateformer.wire.rails import Rail, Report
from gateformer.wire.schemas import Strict
from model_store.feed.counts import DAY
from service.rails.report import report_of
from service.rails.serving import Unknown, key_of_test
from service.stores.base import RAILS, Store
from service.stores.events import Events


class ReportOptions(Strict):
    first: Moment | None = Field(None, alias="from", description="The first day, in UTC.")
    last: Moment | None = Field(None, alias="to", description="The last day, which is included.")
    test: Label | None = Field(None, description="An earlier test's id.")
    articles: int = Field(1000, ge=0, le=10_000, description="The most rows of articles.")
    format: Literal["json", "csv"] | None = Field(None, description="Or ask by `Accept`.")

    @model_validator(mode="after")
    def _are_in_order(self) -> Self:
        if _day(self.first, 1) > _day(self.last, 2**31):
            raise ValueError("from is after to")
        return self


def live_tests(store: Store) -> list[str]:
    """Those whose reports a rail still offers."""
    rails = map(Rail.model_validate_json, store.documents(RAILS).values())
    return [key_of_test(rail.name, test.id) for rail in rails for test in rail.tests]


def read_report(store: Store, rail: Rail, options: ReportOptions) -> Report:
    tests = {test.id: test for test in rail.tests}
    if (test := tests.get(options.test or rail.test)) is None:
        raise Unknown("test of this rail", options.test or "", list(tests))

    def titles_of(ids: list[str]) -> dict[str, str]:
        return {found.id: orjson.loads(found.body)["title"] for found in store.articles(ids, "")}

    first = _day(options.first, 1)
    days = Events(store).figures(key_of_test(rail.name, test.id), first, _day(options.last, 2**31))
    return report_of(rail, test, days, first, options.articles, titles_of)


def _day(time: datetime | None, default: int) -> int:
    return max(int(time.timestamp() // DAY), 1) if time else default
