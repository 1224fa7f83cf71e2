"""What an editor may store as a rail, and when that starts a new test."""

import secrets
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from gateformer.errors import describe
from gateformer.wire.article import moment
from gateformer.wire.rails import Rail, RailBody, RailTest, Share, Variant, When
from service.rails import pitfalls
from service.ranking.query import Query

MOST_RAILS, MOST_BYTES, KEPT_TESTS, KEPT_WARNINGS = 1000, 2**18, 50, 20
OF_THE_REQUEST = {
    "history",
    "user_id",
    "candidates",
    "current",
    "follow",
    "cursor",
    "as_of",
    "rail",
    "variant",
}


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    if found := sorted(OF_THE_REQUEST & fields.keys()):
        raise ValueError(f"only a request can give {', '.join(found)}")
    Query.model_validate(fields)
    return fields


class CheckedVariant(Variant):
    _is_a_query = field_validator("query")(_checked)


class CheckedWhen(When):
    @field_validator("query")
    @classmethod
    def _is_a_query(cls, fields: dict[str, Any]) -> dict[str, Any]:
        if found := sorted({"encoder", "recall"} & fields.keys()):
            raise ValueError(f"{' and '.join(found)} cannot depend on the open article")
        return _checked(fields)


class Definition(RailBody):
    variants: list[CheckedVariant] = Field(  # type: ignore[assignment]
        [], max_length=10, description="The first is the control."
    )
    when: list[CheckedWhen] = RailBody.model_fields["when"]  # type: ignore[assignment]
    _is_a_query = field_validator("query")(_checked)

    @model_validator(mode="before")
    @classmethod
    def _takes_back_what_get_gave(cls, given: Any) -> Any:
        added = Rail.model_fields.keys() - cls.model_fields.keys()
        return {k: v for k, v in given.items() if k not in added} if type(given) is dict else given

    @model_validator(mode="after")
    def _can_be_served(self) -> Self:
        if len(self.model_dump_json().encode()) > MOST_BYTES:
            raise ValueError(f"a rail takes at most {MOST_BYTES} bytes as JSON")
        query = Query.model_validate(self.query)
        for variant in self.variants:
            try:
                query.overridden_by(Query.model_validate(variant.query))
            except ValueError as error:
                reason = describe(error)  # type: ignore[arg-type]
                raise ValueError(f"with the rail's query, {variant.name!r}: {reason}") from None
        return self

    def as_rail(self, name: str, before: Rail | None, now: float) -> Rail:
        fields = self.model_dump()
        tests = [test.model_copy(deep=True) for test in before.tests] if before else []
        if before and before.model_dump()["variants"] == fields["variants"]:
            noted = [*tests[-1].warnings, *pitfalls.lasting(before, self, moment(now))]
            tests[-1].warnings = [*dict.fromkeys(noted)][-KEPT_WARNINGS:]
        else:
            if before:  # its report outlasts the queries
                tests[-1].warnings += pitfalls.equal_variants(before)
            shares = [Share(name=variant.name, share=variant.share) for variant in self.variants]
            tests.append(RailTest(id=secrets.token_hex(5), started_at=moment(now), variants=shares))
        test, tests = tests[-1], tests[-KEPT_TESTS:]
        test.measure, warnings = self.measure, [*test.warnings, *pitfalls.equal_variants(self)]
        if before and not isinstance(self, Won):
            warnings += pitfalls.surprises(before, self)
        return Rail(**fields, name=name, test=test.id, tests=tests, warnings=warnings)


class Won(Definition):
    """A rail whose test ends with everyone on one variant."""

    @classmethod
    def by(cls, winner: Variant, rail: Rail) -> Self:
        won = {"query": rail.query | winner.query, "variants": []}
        return cls.model_validate(rail.model_dump() | won)


class RankingRequest(Query):
    draft: Definition | None = Field(
        None, description="For a preview: an unsaved rail to try, in place of `rail`."
    )
