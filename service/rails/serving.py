"""A request through a rail: the reader's variant, and the fields that it fills in."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import xxhash

from gateformer.errors import InputError
from gateformer.wire.rails import Rail, When
from gateformer.wire.schemas import Pin
from model_store.config import label_key
from model_store.events.kinds import Event
from model_store.events.reports import NO_VARIANT, Arm, arm_of, view_of
from service.rails.definition import RankingRequest
from service.rails.pitfalls import defaults_of
from service.ranking.query import Case, Query

_VIEW = re.compile("[0-9a-f]{16}")


class Unknown(InputError):
    """No rail, variant or test has the name. The message lists those that exist."""

    def __init__(self, kind: str, name: str, known: Sequence[str]) -> None:
        others = f"there are {', '.join(known)}" if known else "there are none"
        super().__init__(f"no {kind} is called {name!r}; {others}")


class Resolved(NamedTuple):
    query: Query
    request_id: str
    pins: Sequence[Pin] = ()
    when: Sequence[Case] = ()


class ServedRail:
    """Its queries are checked once, so that a request only lays its own fields over one."""

    def __init__(self, stored: Rail) -> None:
        self.stored, self.public = stored, stored.public
        self.test = key_of_test(stored.name, stored.test)
        self._names = [variant.name for variant in stored.variants]
        self._ends = list(accumulate(variant.share for variant in stored.variants))
        query = Query.model_validate(defaults_of(stored))
        variants = (Query(variant=v.name, **v.query) for v in stored.variants)
        self._queries = [*map(query.overridden_by, variants), query]
        self._when = [*map(_case, stored.when)]

    def draw(
        self, request_id: str, user_id: str | None = None, cursor: str | None = None
    ) -> tuple[str | None, str]:
        """The reader's variant, and the request's id with its mark."""
        if not self._names:
            return None, Arm(self.test, NO_VARIANT).mark(request_id)
        view = _view_of(cursor, request_id) if user_id is None else None
        drawn = (xxhash.xxh3_64_intdigest(f"{self.test}~{view or user_id}".encode()) >> 12) / 2**52
        index = bisect_right(self._ends, drawn * self._ends[-1], hi=len(self._ends) - 1)
        return self._names[index], Arm(self.test, str(index)).mark(request_id, view)

    def resolve(self, query: Query, request_id: str) -> Resolved:
        if (variant := query.variant) is None:  # a preview gets no mark, and so reaches no report
            variant, request_id = self.draw(request_id, query.user_id, query.cursor)
        elif variant not in self._names:
            raise Unknown("variant of this rail", variant, self._names)
        defaults = self._queries[-1 if variant is None else self._names.index(variant)]
        when = [
            Case(tags, {name: fields[name] for name in fields.keys() - query.model_fields_set})
            for tags, fields in self._when
        ]
        merged = defaults.overridden_by(query, variant=variant)
        return Resolved(merged, request_id, self.stored.pins, when)

    def name_of(self, arm: Arm) -> str | None:
        """The variant's, if the arm is of the current test. Empty if the rail has none."""
        names = {str(index): name for index, name in enumerate(self._names)} | {NO_VARIANT: ""}
        return names.get(arm.variant) if arm.test == self.test else None


def _case(when: When) -> Case:
    query = Query.model_validate(when.query)
    fields = {name: getattr(query, name) for name in query.model_fields_set}
    return Case(frozenset(map(label_key, when.current_tags)), fields)


def _view_of(cursor: str | None, request_id: str) -> str:
    """A passer-by's page view begins with its first request, and goes on in the cursor."""
    carried = (cursor or "").partition("~")[2]
    return carried if _VIEW.fullmatch(carried) else xxhash.xxh3_64_hexdigest(request_id.encode())


def finish(answer: dict[str, Any], query: Query) -> None:
    """Add what a rail says of its page."""
    answer["rail"], answer["variant"] = query.rail, query.variant
    answer["next_cursor"] = with_view(answer["next_cursor"], answer["request_id"])


def with_view(cursor: str | None, request_id: str) -> str | None:
    """So that a passer-by's next page belongs to the same view."""
    return (
        f"{cursor.partition('~')[0]}~{view}" if cursor and (view := view_of(request_id)) else cursor
    )


def key_of_test(rail: str, test: str) -> str:
    return f"{rail}~{test}"


def served(bodies: Mapping[str, bytes]) -> dict[str, ServedRail]:
    return {name: ServedRail(Rail.model_validate_json(body)) for name, body in bodies.items()}


def find(rails: Mapping[str, ServedRail], name: str) -> ServedRail:
    if name not in rails:
        raise Unknown("rail", name, sorted(rails))
    return rails[name]


def by_variant(
    rails: Mapping[str, ServedRail], events: Iterable[Event]
) -> Counter[tuple[str, str, str]]:
    """The events of current tests, by rail, variant and type."""
    counts: Counter[tuple[str, str, str]] = Counter()
    for (request_id, type_), count in Counter((e.request_id, e.type) for e in events).items():
        arm = arm_of(request_id)
        rail = arm and rails.get(arm.test.partition("~")[0])
        if arm and rail and (variant := rail.name_of(arm)) is not None:
            counts[rail.stored.name, variant, type_] += count
    return counts


def resolve(rails: Mapping[str, ServedRail], query: Query, request_id: str) -> Resolved:
    if isinstance(query, RankingRequest) and query.draft:
        draft = ServedRail(query.draft.as_rail("draft", None, 0))
        named = query.model_copy(update={"rail": query.rail or "draft"})
        return draft.resolve(named, request_id)._replace(request_id=request_id)
    if query.rail is not None:
        return find(rails, query.rail).resolve(query, request_id)
    if query.variant is not None:
        raise Unknown("variant without a rail", query.variant, [])
    return Resolved(query, request_id)
