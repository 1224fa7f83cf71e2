"""Where muted phrases stand in the texts of a history."""

from collections.abc import Sequence

import numpy as np

from model_store.words import PART, parts
from service.catalogue.concordance import INFLECTED, Concordance, muted_words
from service.runtimes.index import Mask


def muted_characters(
    texts: Sequence[tuple[str, int]], mute: Sequence[str], languages: Sequence[str]
) -> list[Mask]:
    """Each text comes with the place before which a phrase must begin to be of interest."""
    phrases = [*map(muted_words, mute)]
    muted = [np.zeros(len(text), bool) for text, _ in texts]
    short = [words for words in phrases if len(words) <= INFLECTED]
    long = [words for words in phrases if len(words) > INFLECTED]
    # Apart, so that no dictionary reads the many words that only a long phrase could reach.
    for some, read_in in ((short, languages), (long, ())):
        if not any(some):
            continue
        concordance, longest = Concordance(), max(map(len, some))
        spans = [_spans(text, before, longest) for text, before in texts]
        for row, (text, _) in enumerate(texts):
            concordance.write(row, *parts(text[: spans[row][-1][1] if spans[row] else 0]))
        concordance.choose_among(read_in)
        lengths = np.zeros((len(texts), max(map(len, spans), default=0)), int)
        for words in sorted(some, key=len):
            lengths[concordance.holding(words)] = len(words)
        for row, first in np.argwhere(lengths).tolist():
            found = spans[row][first : first + lengths[row, first]]
            muted[row][found[0][0] : found[-1][1]] = True
    return muted


def _spans(text: str, before: int, more: int) -> list[tuple[int, int]]:
    """Of the parts that begin before a place, and of so many more."""
    spans = []
    for match in PART.finditer(text):
        spans.append(match.span())
        if match.start() >= before and not (more := more - 1):
            break
    return spans
