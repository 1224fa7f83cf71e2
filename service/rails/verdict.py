"""What a report's figures say, in plain words: which variant leads, and what may be wrong."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, product

from gateformer.wire.rails import GOAL, Lift, VariantFigures
from service.rails.statistics import is_split_off

LEAST_READERS, LEAST_CLICKS, LEAST_READINGS = 100, 10, 30
"""In each variant. Two of the intervals rest on sums being near normal, which takes some data."""
UNSEEN_SHARE = 0.02
"""Of views. A few always lack impressions: a quick reader clicks before one is reported."""
TIMED_SHARE, PASSING_SHARE = 0.7, 0.1
"""Of clicks, under which too few have a dwell, and of views, over which passers-by matter."""
MOST_OBJECTIONS = 3
SUBJECTS = {"clicks": "click rate", "reading": "reading time per reader"}
Variants = Sequence[VariantFigures]


def conclusion(variants: Variants, measure: str) -> tuple[str | None, str]:
    """The leader, if there is one, and a few sentences."""
    control, *others = variants
    if not others:
        counts = (control.clicks, "click"), (control.impressions, "impression")
        earned = " from ".join(f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in counts)
        return None, f"This rail earned {earned}, and has no variants to compare."
    if _is_unfair(variants):
        return None, "No variant can be said to lead, since the readers are not split as planned."
    leader, sentence = _standing(variants, measure)
    objections = _objections(variants, [leader] if leader else variants, measure)
    return leader.name if leader else None, " ".join(
        [sentence, *islice(objections, MOST_OBJECTIONS)]
    )


def _standing(variants: Variants, measure: str) -> tuple[VariantFigures | None, str]:
    control, *others = variants
    if _too_small(variants, measure):
        return None, "It is too early to say: there is too little data."
    if not (lifts := [(v.lifts[measure], v) for v in others if v.lifts[measure].low is not None]):
        return None, "It is too early to say: there is nothing to compare."
    lift, best = max(lifts, key=lambda each: (_ends(each[0])[0] > 0, _or(each[0].value, math.inf)))
    subject, change = _subject(measure), _change(lift, control)
    if _ends(lift)[0] > 0:
        return best, f"{best.name} leads: its {subject} is {change}."
    if all(_ends(each)[1] < 0 for each, _ in lifts):
        return control, f"{control.name} leads: {best.name}'s {subject} is {change}."
    return None, f"It is too early to say: {best.name}'s {subject} is {change}."


def _objections(variants: Variants, contenders: Variants, decisive: str) -> Iterator[str]:
    """For each other measure in which a contender is clearly behind another variant."""
    control, level = variants[0], Lift(low=0, high=0)
    for measure in variants[1].lifts:
        if measure == decisive or _too_small(variants, measure):
            continue
        ends = {each.name: _ends(each.lifts.get(measure, level)) for each in variants}
        for behind, ahead in product(contenders, variants):
            if ends[behind.name][1] < ends[ahead.name][0]:
                shown = behind if ahead is control else ahead
                yield (
                    f"But {ahead.name} is clearly ahead of {behind.name} in {_subject(measure)}:"
                    f" that of {shown.name} is {_change(shown.lifts[measure], control)}."
                )
                break


def _subject(measure: str) -> str:
    return SUBJECTS.get(measure) or f"rate of “{measure.removeprefix(GOAL)}”"


def _change(lift: Lift, control: VariantFigures) -> str:
    if lift.value is None:
        return f"at least {lift.low:+.1%} against {control.name}, which has none"
    return (
        f"{lift.value:+.1%} against {control.name} (between {lift.low:+.1%} and {lift.high:+.1%})"
    )


def _ends(lift: Lift) -> tuple[float, float]:
    return _or(lift.low, -math.inf), _or(lift.high, math.inf)


def _or(value: float | None, otherwise: float) -> float:
    return otherwise if value is None else value


def warnings(variants: Variants, measure: str, unseen: int, passing: int) -> Iterator[str]:
    """`unseen` views had a click and no impression, and `passing` ones were by passers-by."""
    views, goal = sum(v.views for v in variants), measure.removeprefix(GOAL)
    if _is_unfair(variants):
        split = ", ".join(
            f"{v.name} has {v.readers:,} for a share of {v.share:g}" for v in variants
        )
        yield (
            f"The split of readers is off its shares: {split}. See that every variant's events"
            " are reported, with the user_id of their request or, as it did, with none."
        )
    if small := _too_small(variants, measure):
        needs = {
            "clicks": f" and {LEAST_CLICKS} clicks",
            "reading": f" and {LEAST_READINGS} dwells",
        }
        yield (
            f"There is too little data in {', '.join(small)}. A variant needs {LEAST_READERS}"
            f" readers{needs.get(measure, '')}."
        )
    if unseen > UNSEEN_SHARE * views:
        yield (
            f"In {unseen:,} views, clicks came with no impressions, so the click rate is too high."
            " Report each impression with its request_id."
        )
    if measure == "reading" and any(v.dwells < TIMED_SHARE * v.clicks for v in variants):
        timed = ", ".join(f"{v.dwells:,} of {v.clicks:,} in {v.name}" for v in variants)
        yield (
            f"Only some clicks have a reading time: {timed}. The lift leaves out the others. The"
            " widget cannot follow a passer-by to the next page."
        )
    if measure.startswith(GOAL) and passing > PASSING_SHARE * views:
        yield (
            f"{passing / views:.0%} of the views are by passers-by. The widget cannot follow them"
            " to the next page, so their goals count only for the page on which they happen."
        )
    if measure.startswith(GOAL) and any(goal in v.goals.keys() - v.goal_readers for v in variants):
        yield f"An earlier release did not count who reached “{goal}”. Choose the days since then."


def _is_unfair(variants: Variants) -> bool:
    return is_split_off([v.readers for v in variants], [v.share for v in variants])


def _too_small(variants: Variants, measure: str) -> list[str]:
    def is_small(v: VariantFigures) -> bool:
        few = {"clicks": v.clicks < LEAST_CLICKS, "reading": v.dwells < LEAST_READINGS}
        return v.readers < LEAST_READERS or few.get(measure, False)

    return [v.name for v in variants if v.share and is_small(v)]
