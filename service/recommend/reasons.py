"""Why an article is on the page, in words that a reader can be shown."""

from typing import Any

from model_store.words import phrase

READ_WITHIN = {
    "30m": "in the last hour",
    "2h": "in the last few hours",
    "8h": "today",
    "1d": "in the last day or two",
    "3d": "this week",
}
PHRASES = {
    **{f"readers_{name}": f"widely read {when}" for name, when in READ_WITHIN.items()},
    **{f"most_read_{name}": f"widely read {when}" for name, when in READ_WITHIN.items()},
    "featured": "featured on the site now",
    "read_next": "often read next",
    "click_rate": "often chosen by other readers",
    "trend": "trending now",
}
MINOR = 0.25
"""A reason under this share of the largest is left out."""
WORDS = 2
JUST_PUBLISHED, RECENT = 3600, 24 * 3600


def reason(item: dict[str, Any], age: float, readers: float) -> str:
    """At most two reasons, the larger first. `readers` is the article's recent count."""
    if item["source"] == "pinned":
        return "chosen by the editors"
    terms = item["terms"]
    reasons = {_words(item["contributions"]): item["relevance"] + terms.get("similar", 0)}
    named = {name: value for name, value in terms.items() if name in PHRASES and value > 0}
    if readers < 2:  # one reader makes nothing widely read
        named = {name: value for name, value in named.items() if name in ("featured", "read_next")}
    if named:
        reasons[PHRASES[max(named, key=named.__getitem__)]] = sum(named.values())
    if age < RECENT:
        new = terms["freshness"] + terms.get("new_article", 0) + terms.get("age", 0) / 2
        reasons["just published" if age < JUST_PUBLISHED else "new today"] = new
    reasons.pop("", None)
    if not (
        ranked := [text for text in sorted(reasons, key=lambda t: -reasons[t]) if reasons[text] > 0]
    ):
        return "among the latest articles" if item["source"] == "fresh" else "something different"
    return "; ".join(text for text in ranked[:2] if reasons[text] >= MINOR * reasons[ranked[0]])


def _words(contributions: list[dict[str, Any]]) -> str:
    """A word that was read in several articles is one reason."""
    spelled: dict[str, str] = {}
    sums: dict[str, float] = {}
    for part in contributions:
        if part["word"] is None:
            return "like articles that you read"
        key = phrase(part["word"])
        spelled.setdefault(key, part["word"])
        sums[key] = sums.get(key, 0) + part["value"]
    keys = sorted(sums, key=lambda key: -sums[key])[:WORDS]
    words = [spelled[key] for key in keys if sums[key] > max(MINOR * sums[keys[0]], 0)]
    return f"because you read about {' and '.join(words)}" if words else ""
