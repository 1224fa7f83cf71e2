"""What a word is, for explanations and for muting."""

import unicodedata
from collections.abc import Sequence

import regex

# Scripts that are written without spaces count one character as one word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_RUN = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+"
_PLAIN = regex.compile(rf"(?V1)[{_UNSPACED}]\p{{M}}*|{_RUN}")
_WHOLE = regex.compile(rf"(?V1)[{_UNSPACED}]\p{{M}}*|{_RUN}(?:(?:['’.\xad]|(?<=\d),(?=\d)){_RUN})*")


def whole_word(text: str, start: int, end: int) -> tuple[int, int]:
    """The span of the word around a token: all of "O'Neill's", "3.5" or "12,000"."""
    touched = [m.span() for m in _WHOLE.finditer(text) if m.start() < end and start < m.end()]
    return (touched[0][0], touched[-1][1]) if touched else (start, end)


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
