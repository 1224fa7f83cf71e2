"""What a word is, for keywords, explanations and muting."""

import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import regex

# Scripts that are written without spaces count one character as one word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUN = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+"
_PLAIN = regex.compile(rf"(?V1)[{_UNSPACED}]\p{{M}}*|{_RUN}")
_WHOLE = regex.compile(rf"(?V1)[{_UNSPACED}]\p{{M}}*|{_RUN}(?:(?:['’.\xad]|(?<=\d),(?=\d)){_RUN})*")


def whole_word(text: str, start: int, end: int) -> tuple[int, int]:
    """The span of the word around a token: all of "O'Neill's", "3.5" or "12,000"."""
    return next(whole_words(text, [(start, end)])) or (start, end)


def whole_words(text: str, tokens: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int] | None]:
    """`whole_word` for tokens in the text's order, and None for one that is part of no word."""
    starts, ends = [], []
    for match in _WHOLE.finditer(text) if tokens else ():
        if match.start() >= tokens[-1][1]:
            break
        starts.append(match.start())
        ends.append(match.end())
    for start, end in tokens:
        first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
        yield (starts[first], ends[last]) if first <= last else None


def phrase(text: str) -> str:
    """Words in one case, with a space on each side, so that `in` matches whole words only."""
    return f" {' '.join(_PLAIN.findall(unicodedata.normalize('NFKC', text).casefold()))} "


def phrase_spans(text: str, phrases: Sequence[str]) -> list[tuple[int, int]]:
    """Where any of the phrases stands in the text."""
    matches = list(_PLAIN.finditer(text))
    words = [phrase(match[0]).strip() for match in matches]
    return [
        (matches[first].start(), matches[first + len(wanted) - 1].end())
        for wanted in map(str.split, phrases)
        for first in range(len(words))
        if words[first : first + len(wanted)] == wanted
    ]
