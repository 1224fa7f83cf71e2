"""What a report's figures say, in plain words: which variant leads, and what may be wrong."""

from collections.abc import Sequence

from gateformer.wire.rails import VariantFigures
from service.rails.statistics import is_split_off

LEAST_READERS, LEAST_CLICKS = 100, 10
"""In each variant. The interval rests on sums being near normal, which takes some data."""
UNSEEN_SHARE = 0.02
"""Of views. A few always lack impressions: a quick reader clicks before one is reported."""


def conclusion(variants: Sequence[VariantFigures]) -> tuple[str | None, str]:
    """The leader, if there is one, and a sentence."""
    control, *others = variants
    if not others:
        counts = (control.clicks, "click"), (control.impressions, "impression")
        earned = " from ".join(f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in counts)
        return None, f"This rail earned {earned}, and has no variants to compare."
    if _is_unfair(variants):
        return None, "No variant can be said to lead, since the readers are not split as planned."
    if _too_small(variants):
        return None, "It is too early to say: there is too little data."
    lifts = [
        (lift.value, lift.low, lift.high, variant.name)
        for variant in others
        if (lift := variant.lift) and lift.value is not None
        if lift.low is not None and lift.high is not None
    ]
    if not lifts:
        return None, "It is too early to say: there is nothing to compare."
    value, low, high, name = max(lifts, key=lambda lift: (lift[1] > 0, lift[0]))
    change = f"{value:+.1%} against {control.name} (between {low:+.1%} and {high:+.1%})"
    if low > 0:
        return name, f"{name} leads: its click rate is {change}."
    if all(lift[2] < 0 for lift in lifts):
        return control.name, f"{control.name} leads: the click rate of {name} is {change}."
    return None, f"It is too early to say: the click rate of {name} is {change}."


def warnings(variants: Sequence[VariantFigures], unseen: int) -> list[str]:
    """`unseen` views had a click and no impression."""
    found = []
    if _is_unfair(variants):
        split = ", ".join(
            f"{v.name} has {v.readers:,} for a share of {v.share:g}" for v in variants
        )
        found.append(
            f"The split of readers is off its shares: {split}. See that every variant's events"
            " are reported, with the user_id of their request or, as it did, with none."
        )
    if small := _too_small(variants):
        found.append(
            f"There is too little data in {', '.join(small)}. A variant needs {LEAST_READERS}"
            f" readers and {LEAST_CLICKS} clicks."
        )
    if unseen > UNSEEN_SHARE * sum(variant.views for variant in variants):
        found.append(
            f"In {unseen:,} views, clicks came with no impressions, so the click rate is too high."
            " Report each impression with its request_id."
        )
    return found


def _is_unfair(variants: Sequence[VariantFigures]) -> bool:
    return is_split_off([v.readers for v in variants], [v.share for v in variants])


def _too_small(variants: Sequence[VariantFigures]) -> list[str]:
    return [
        v.name
        for v in variants
        if v.share and (v.readers < LEAST_READERS or v.clicks < LEAST_CLICKS)
    ]
