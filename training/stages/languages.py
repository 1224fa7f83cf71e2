"""The languages of a catalogue, judged by how often each language uses an article's words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import regex
import wordfreq
from numpy.typing import NDArray

from gateformer.wire.article import Article
from training.corpus import thinned

ENGLISH, OTHER = "en", "und"
SAMPLE, CHARACTERS = 2000, 300
WORD = regex.compile(r"[\p{Han}\p{Hiragana}]|[\p{L}\p{M}]+")

UNLISTED, ANY_WORD = 2.0, 3.0
"""A word's Zipf frequency, the log₁₀ of its uses in 10⁹ words: in a language whose list lacks it,
and in a language that has no list."""
ENGLISH_LEAD = 3.0
"""So that a foreign name or two do not decide. It applies as far as the words are in ASCII."""
PLAINLY_ENGLISH = 4.3
"""The mean frequency in English from which no other language is tried."""
SHARE, FEWEST = 0.1, 3
"""Of the articles, from which a language matters. Half of a tiny catalogue does too."""
EVERYDAY = 150


def languages(articles: Sequence[Article]) -> dict[str, float]:
    """Each language that matters, with its share of the articles, the largest first.

    Those that matter only together, or have no list of words, count as `OTHER`.
    """
    sample = thinned(articles, SAMPLE)
    texts = [WORD.findall(f"{a.title} {a.abstract}"[:CHARACTERS].casefold()) for a in sample]
    if not (texts := [words for words in texts if words]):
        return {}
    enough = max(SHARE * len(texts), min(FEWEST, len(texts) / 2))
    means = zip(texts, _mean_frequencies(texts, ENGLISH), strict=True)
    doubtful = [words for words, mean in means if mean < PLAINLY_ENGLISH]
    found = _likeliest(doubtful) if len(doubtful) >= enough else []
    counts = Counter(n if n == ENGLISH or found.count(n) >= enough else OTHER for n in found)
    counts[ENGLISH] += len(texts) - len(found)
    return {name: count / len(texts) for name, count in counts.most_common() if count >= enough}


def everyday_words(articles: Sequence[Article]) -> set[str]:
    """The most frequent words of the articles' languages, case-folded, with either apostrophe."""
    named = languages(articles).keys() - {OTHER}
    words = {word for name in named for word in wordfreq.top_n_list(name, EVERYDAY, "small")}
    return words | {word.replace("'", "’") for word in words}


def _likeliest(texts: list[list[str]]) -> list[str]:
    names = sorted(wordfreq.available_languages("small"))
    means = {name: _mean_frequencies(texts, name) for name in names}
    means[OTHER] = np.full(len(texts), ANY_WORD)
    means[ENGLISH] += [ENGLISH_LEAD * sum(map(str.isascii, t)) / len(t) ** 2 for t in texts]
    return np.array([*means])[np.argmax([*means.values()], axis=0)].tolist()


def _mean_frequencies(texts: list[list[str]], language: str) -> NDArray[np.float64]:
    # The library's own look-ups would keep every list, and so 250 MB, for the rest of the fit.
    centibels = wordfreq.read_cBpack(wordfreq.available_languages("small")[language])
    used = {word for words in texts for word in words}
    zipf = {w: 9 - n / 100 for n, words in enumerate(centibels) for w in used.intersection(words)}
    return np.array([sum(zipf.get(word, UNLISTED) for word in t) / len(t) for t in texts])
