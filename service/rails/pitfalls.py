"""Where a test is not what its names say, in an editor's words."""

from collections.abc import Iterator
from datetime import datetime
from itertools import combinations
from typing import Any

from gateformer.wire.rails import RailBody
from model_store.config import label_key
from model_store.feed import variety
from service.ranking.query import Labels, Query

SWITCHES = "collapse_duplicates", "exclude_read", "pins"
IN_WORDS = {"k": "the number of items", "rank_for": "what the feed ranks for"}
Settings = dict[str, Any]


def defaults_of(rail: RailBody) -> Settings:
    """The fields that a variant's are laid over."""
    return ({"rank_for": "reading"} if rail.measure == "reading" else {}) | rail.query


def equal_variants(rail: RailBody) -> Iterator[str]:
    for (one, ours), (other, theirs) in combinations(_by_variant(rail).items(), 2):
        if ours == theirs:
            yield f"“{one}” and “{other}” have the same settings, so only chance can part them."


def lasting(before: RailBody, rail: RailBody, when: datetime) -> Iterator[str]:
    """The changes that spoil a test which goes on."""
    tested = len(_by_variant(rail))
    if tested > 1 and before.measure != rail.measure:
        yield (
            f"On {when:%F} the measure changed from {before.measure} to {rail.measure}. If it was"
            " chosen after seeing the figures, the leader may be there by chance."
        )
    for change, missed in _missed(before, rail):
        if len(missed) < tested:
            yield (
                f"On {when:%F} {change} did not reach {_quoted(missed)}, since a variant's own"
                " settings come first. The test now mixes two comparisons, so consider a new one."
            )


def surprises(before: RailBody, rail: RailBody) -> Iterator[str]:
    """Where readers do not get what whoever saved it would expect."""
    variants, own = _by_variant(before), _in_effect(rail, {})
    if [*map(dict, before.variants)] == [*map(dict, rail.variants)]:
        for change, missed in _missed(before, rail):
            if len(missed) == len(variants):
                yield f"Nobody sees {change}, since every variant's own settings come first."
    lost = [name for name, settings in variants.items() if settings != own]
    if lost and not rail.variants and _in_effect(before, {}) == own:
        yield (
            f"Everyone now gets the rail's own settings, and nobody those of {_quoted(lost)}."
            " To keep a variant's, put it back and make it the winner."
        )


def _missed(before: RailBody, rail: RailBody) -> Iterator[tuple[str, list[str]]]:
    """Each field of the rail that has changed in effect, with the variants in which it has not."""
    then, now = _by_variant(before), _by_variant(rail)
    own_then, own_now = _in_effect(before, {}), _in_effect(rail, {})
    for field in own_now:
        if field == "pins" or defaults_of(before).get(field) != defaults_of(rail).get(field):
            missed = [name for name in now if then[name][field] == now[name][field]]
            if missed and (len(missed) < len(now) or own_then[field] != own_now[field]):
                yield f"the change to {IN_WORDS.get(field, field.replace('_', ' '))}", missed


def _quoted(names: list[str]) -> str:
    return " or ".join(f"“{name}”" for name in names)


def _by_variant(rail: RailBody) -> dict[str, Settings]:
    return {each.name: _in_effect(rail, each.query) for each in rail.variants if each.share}


def _in_effect(rail: RailBody, fields: Settings) -> Settings:
    """With every default filled in, and alike for all ways of saying one thing."""
    query = Query.model_validate(defaults_of(rail) | fields)
    found: Settings = dict(query)
    found |= {name: query.applies(found[name]) for name in SWITCHES}
    for name in (*Labels.model_fields, "all_tags", "mute"):
        found[name] = set(map(label_key, found[name]))
    found["exclude"], found["language"] = set(query.exclude), (query.language or "en").lower()
    found["pins"] = found["pins"] and rail.pins
    found["boosts"] = sorted(boost.model_dump_json() for boost in query.boosts if boost.weight)
    if query.variety is None:
        found["variety"] = variety.DEFAULT * (query.ranker == "feed")
    unused = ["rank_for"] * (query.ranker != "feed") + ["encoder", "recall"] * (
        not query.is_personal
    )
    return found | dict.fromkeys(unused)
