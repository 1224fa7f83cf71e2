"""Why an article is on the page, in words that a reader can be shown.

A reason must be true, whatever the weights are. The terms only choose among the true ones.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from model_store.feed.counts import CLICKS, DAY, HALF_LIVES, HOUR, OWN_CLICKS, Array
from model_store.feed.terms import LABELS, similar
from model_store.words import phrase
from service.ranking.scoring import Scorer
from service.runtimes.index import Mask, Rows

WINDOWS = {"hour": HOUR, "few hours": 5 * HOUR, "day": DAY, "week": 7 * DAY}
SEVERAL = 2.5
"""Three readers, each of whom has faded a little."""
WIDE_SHARE = 0.015
"""Of all the site's reading."""
CLOSE_SHARE, SAMPLE = 0.05, 400
"""A close match is among this share of the closest, in a sample of the catalogue."""
MINOR = 0.3
"""A word that adds under this share of the first is left out."""
NAMED = "read_next", "pairing", "appeal"
"""Their labels are reasons as they stand."""
POPULARITY = [n for n, (_, group) in LABELS.items() if group == "readers" and n not in NAMED]
NEWNESS = [name for name, (_, group) in LABELS.items() if group == "newness"]


class Facts(NamedTuple):
    """What is known of one article, apart from its terms."""

    age: float = np.inf
    close: bool = False
    widely_read_in: str = ""
    """The shortest of the `WINDOWS` in which it was, if any."""
    readers: float = 0
    chosen: float = 0
    """Of its readers, those who came from our own pages."""
    read_next: float = 0
    paired: float = 0


def facts_of(scorer: Scorer, rows: Rows) -> Iterator[Facts]:
    signals = scorer.signals(rows)
    readers, site = (of[CLICKS] + of[OWN_CLICKS] for of in (signals.counts, signals.totals))
    windows = np.full(len(rows), "", object)
    for name, seconds in reversed(WINDOWS.items()):
        pace = max(i for i, half_life in enumerate(HALF_LIVES.values()) if half_life < seconds)
        wide = readers[pace] >= WIDE_SHARE * site[pace]
        windows[wide & (_at_least_within(seconds, readers) >= SEVERAL)] = name
    chosen, followed = signals.counts[OWN_CLICKS, -1], signals.looked_up(signals.reader.read_next)
    close, paired = _are_close(scorer, rows), signals.pairs[0]
    return map(Facts, signals.age, close, windows, readers[-1], chosen, followed, paired)


def _are_close(scorer: Scorer, rows: Rows) -> Mask:
    """To the whole history, or to one article of it, which a varied history would drown."""
    present = np.flatnonzero(scorer.state.articles.present)
    both = np.append(rows, present[:: 1 + len(present) // (SAMPLE + 1)])
    close = np.zeros(len(rows), bool)
    for values in (scorer.relevance(both), similar(scorer.signals(both))):
        own, sample = values[: len(rows), None], values[len(rows) :]
        close |= (sample >= own).sum(1) <= max(CLOSE_SHARE * len(sample), 1)
    return close


def _at_least_within(seconds: float, counts: Array) -> Array:
    """A lower bound on the events of the last `seconds`, from counts by half-life.

    A count alone cannot tell three readers now from thousands last night. Two can: an event that
    is older than the window adds less to the faster count than `ratio` times what it adds to the
    slower one, and no event adds more than 1 - `ratio` to their difference.
    """
    faded = -seconds / np.array([*HALF_LIVES.values()])[:, None]
    ratio = np.exp2(faded[:-1] - faded[1:])
    return ((counts[:-1] - ratio * counts[1:]) / (1 - ratio)).max(0)


def reason(item: dict[str, Any], facts: Facts, match: str) -> str:
    """At most two strong reasons or, failing those, one weak one."""
    if item["source"] == "pinned":
        return "chosen by the editors"

    def adds(*names: str) -> bool:
        return sum(item["terms"].get(name, 0) for name in names) > 0

    def label(name: str) -> str:
        return LABELS[name][0] if adds(name) else ""

    window = facts.widely_read_in
    topic = "a section" if item["category"] else "a topic"
    strong = [
        label("boost"),
        facts.read_next >= SEVERAL and label("read_next"),
        facts.paired >= SEVERAL and label("pairing"),
        (facts.close and match) or (adds("interest", "variety") and f"from {topic} that you read"),
        window and adds(*POPULARITY) and f"widely read in the last {window}",
        facts.chosen >= SEVERAL and label("appeal"),
        facts.age < HOUR and adds(*NEWNESS) and "just published",
    ]
    weak = [
        facts.age < DAY and adds(*NEWNESS) and "new in the last day",
        facts.readers >= SEVERAL and adds(*POPULARITY) and "read by others lately",
        match,
        facts.readers >= 0.5 and adds(*POPULARITY) and "read by someone lately",
        facts.age < np.inf and adds(*NEWNESS) and _published(facts.age),
        "something different",
    ]
    return "; ".join([text for text in strong if text][:2]) or next(text for text in weak if text)


def _published(age: float) -> str:
    return f"published {age // DAY:.0f} {'day' if age < 2 * DAY else 'days'} ago"


def matches(words: list[str | None], ids: list[str | None], values: Array) -> Iterator[str]:
    """How each item suits the history, from what each word of each article adds: [items, words].

    It names the word that adds most, and the next from the same article, so that they are of a
    piece. It is empty where the history adds nothing.
    """
    stems, articles = _numbered([_stem(word or "") for word in words]), _numbered(ids)
    is_word = np.array(list(map(bool, words)))
    for added in values:
        sums = np.bincount(stems, added * is_word)
        if added.sum() <= 0:
            yield ""
        elif sums.max() <= 0:
            yield "like articles that you read"
        else:
            first = np.where(stems == sums.argmax(), added, -np.inf).argmax()
            beside = stems[(articles == articles[first]) & (stems != stems[first])]
            named = [words[first]]
            if len(beside) and sums[second := beside[sums[beside].argmax()]] >= MINOR * sums.max():
                named.append(words[np.where(stems == second, added, -np.inf).argmax()])
            yield f"because you read about {' and '.join(map(str, named))}"


def _stem(word: str) -> str:
    """So that "Comets" and "comet's" are one word."""
    return phrase(word).rstrip().removesuffix("s").strip()


def _numbered(names: Sequence[str | None]) -> Rows:
    numbers: dict[str | None, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])
