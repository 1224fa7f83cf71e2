"""What a word is in any script, and which spellings are one word."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

import regex
from icu4py.breakers import WordBreaker

BEGINS, GOES_ON, SUFFIX = 0, 1, 2
"""What a character of an unspaced script does in its word. 上海 is still a word in 上海市."""

_UNSPACED = (
    r"[[\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{N}]]"
)
_MARK = r"[\p{M}\uff9e\uff9f]"
_UNSEEN = r"[\p{Cf}\u0640]"  # soft hyphens, joiners, marks of direction and Arabic's tatweel
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_UNSPACED}--{_UNSEEN}]"
_CLINGING = r"[\p{Hangul}\p{Arabic}\p{Hebrew}]"  # their particles are written on to foreign names


def _run(letter: str) -> str:
    return rf"{letter}[{letter}{_MARK}]*(?:{_UNSEEN}+[{letter}{_MARK}]+)*"


_RUNS = "|".join(_run(f"[{_LETTER}{operator}{_CLINGING}]") for operator in ("--", "&&"))
PART = regex.compile(rf"(?V1){_RUNS}|{_UNSPACED}{_MARK}*")
"""What phrases are made of: a word, or one character of a script that has no spaces."""
_WHOLE = regex.compile(rf"(?V1){_run(_LETTER)}(?:(?:['’.]|(?<=\d),(?=\d)){_run(_LETTER)})*")
_UNSPACED_RUN = regex.compile(rf"(?V1){_run(_UNSPACED)}")
_HAS_SUFFIX = regex.compile(r".{2,}\p{Han}|.{3,}ー")
_ASCII_WORDS = bytes(c if chr(c).isalnum() else ord(" ") for c in range(256))
_is_plain = re.compile(r"[\0-\xac\xae-\u02af\u0386-\u0482\u2010-\u2027]*").fullmatch
"""Latin, Greek and Cyrillic with no separate marks, which simpler and quicker patterns can read."""
_PLAIN_WORD = re.compile(r"[^\W_]+")

_SURPLUS_MARKS = regex.compile(rf"({_MARK}{{30}}){_MARK}+")
_LIGATURE = r"[\u3200-\u33ff\ufdf0-\ufdfc]"
"""Signs that stand for up to eighteen characters. A text has only its first 30 spelled out."""
_FIRST_LIGATURES = re.compile(rf"(?>.*?{_LIGATURE}){{30}}", re.DOTALL)
_LIGATURES = re.compile(f"{_LIGATURE}+")
_SPLIT_VOWEL = re.compile("([\u0e4d\u0ecd]) ?[\u0e32\u0eb2]")
_OPTIONAL = regex.compile(
    rf"(?V1)[{_UNSEEN}\p{{Default_Ignorable_Code_Point}}"
    r"[\p{Mn}&&[\u0591-\u06ff]--[\u0653-\u0655]]]"  # the vowels of Hebrew and Arabic
    r"|[\u0300\u0301](?<=\p{Cyrillic}.)"  # stress
    r"|\u093c(?<![डढ].)"  # Hindi's dot for a foreign sound
)
_LATIN, _GREEK = [*range(0xC0, 0x250), *range(0x1E00, 0x1F00)], range(0x386, 0x3CF)


def _bare(codes: Sequence[int]) -> dict[str, str]:
    parts = {chr(code): unicodedata.normalize("NFD", chr(code)) for code in codes}
    return {letter: each[0] for letter, each in parts.items() if len(each) > 1}


_ONE_LETTER = (
    _bare(_GREEK)  # capitals have no accents
    | dict(zip("ёşţأإآٱىیکةۀँ", "еșțاااايي" + "كههं", strict=True))
    | {"œ": "oe", "\u0307": ""}  # the dot that İ leaves
    | {chr(code): chr(code + 0x60) for code in range(0x3041, 0x3097)}  # hiragana as katakana
    | {chr(zero + n): str(n) for zero in (0x660, 0x6F0, 0x966, 0x9E6, 0xE50) for n in range(10)}
)
_UNACCENTED = (
    _bare(_LATIN)
    | dict(zip("øǿłđħı", "ooldhi", strict=True))  # Unicode does not take a stroke for an accent
    | dict.fromkeys(map(chr, range(0x300, 0x370)), "")
)


def whole_word(text: str, start: int, end: int) -> tuple[int, int]:
    """The span of the word around a token: all of "O'Neill's", "3.5", "12,000" or "東京"."""
    return next(whole_words(text, [(start, end)])) or (start, end)


def whole_words(text: str, tokens: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int] | None]:
    """`whole_word` for tokens in the text's order, and None for one that is part of no word."""
    reach = tokens[-1][1] if tokens else 0
    spans = [*_before(_WHOLE, text, reach)]
    if not _is_plain(text):
        spans = sorted([*spans, *_unspaced_words(text[: reach + 32])])
    starts, ends = [start for start, _ in spans], [end for _, end in spans]
    for start, end in tokens:
        first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
        yield (starts[first], ends[last]) if first <= last else None


def parts(text: str) -> tuple[list[str], bytes]:
    """Each `PART` as it is written, and whether it begins a word, goes on or is a suffix."""
    if not _is_plain(text) and (words := [*_unspaced_words(text)]):
        roles = bytearray(len(text))
        for start, end in words:
            roles[start + 1 : end] = [GOES_ON] * (end - start - 1)
            if _HAS_SUFFIX.fullmatch(text, start, end):
                roles[end - 1] = SUFFIX
        matches = [*PART.finditer(text)]
        return [match[0] for match in matches], bytes(roles[match.start()] for match in matches)
    return (found := split(text)), bytes(len(found))


def split(text: str) -> list[str]:
    """Each `PART`."""
    if text.isascii():  # the same, several times faster
        return text.encode().translate(_ASCII_WORDS).decode().split()
    return (_PLAIN_WORD if _is_plain(text) else PART).findall(text)


def phrase(text: str) -> str:
    """The same for texts that differ only in punctuation and in what `folded` leaves out."""
    return f" {' '.join(split(folded(text).replace('ı', 'i')))} "  # I is the capital of both


def spelled(text: str) -> str:
    """As a dictionary has it: in one width, without what is invisible or is seldom written."""
    if text.isascii():
        return text
    if not unicodedata.is_normalized("NFKC", text):
        if first := _FIRST_LIGATURES.match(text):
            text = first[0] + _LIGATURES.sub(" ", text[first.end() :])
        # Ordering a letter's marks takes quadratic time. No language needs over 30 (UAX #15).
        text = unicodedata.normalize("NFKC", _SURPLUS_MARKS.sub(r"\1", text))
    if _is_plain(text):
        return text
    # NFKC takes a vowel of Thai and of Lao apart, and ICU then knows no word that has it.
    text = _SPLIT_VOWEL.sub(lambda match: chr(ord(match[1]) - 0x1A), text)
    return _OPTIONAL.sub("", text)


def folded(text: str) -> str:
    """`spelled`, in one case, and with one letter for those that writers use for each other."""
    return text.lower() if text.isascii() else _replaced(spelled(text).casefold(), _ONE_LETTER)


def unaccented(text: str) -> str:
    """`folded`, with no accent on a Latin letter. Other scripts spell with their marks."""
    return text.lower() if text.isascii() else _replaced(folded(text), _UNACCENTED)


def _replaced(text: str, letters: dict[str, str]) -> str:
    for letter in letters.keys() & set(text):
        text = text.replace(letter, letters[letter])
    return text


def _before(pattern: regex.Pattern[str], text: str, place: int) -> Iterator[tuple[int, int]]:
    for match in pattern.finditer(text):
        if match.start() >= place:
            return
        yield match.span()


def _unspaced_words(text: str) -> Iterator[tuple[int, int]]:
    """By ICU's dictionaries."""
    for run in _UNSPACED_RUN.finditer(text):
        for start, end in WordBreaker(run[0], "und").segments():
            yield run.start() + start, run.start() + end
