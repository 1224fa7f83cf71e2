"""Which languages a catalogue is written in, and which words are forms of one word in each.

A dictionary (Simplemma) decides where it knows both words, since stems join "Ware" with "war".
Stems (Snowball) decide for the rest: names, compounds and new words.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache, lru_cache
from typing import NamedTuple

import Stemmer
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from simplemma.strategies.dictionaries import LOW_MEMORY_DICTIONARY_FACTORY
from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

from model_store.words import folded, spelled, unaccented

SAMPLE, SAMPLED_CHARACTERS = 1000, 200
LONGEST_WORD = 64
OTHER = ""
"""Any language that has neither a dictionary nor stems. Its accents count, as in Vietnamese."""
DICTIONARIES = {code: code for code in SUPPORTED_LANGUAGES} | {"no": "nb"}
DICTIONARIES |= dict.fromkeys(("bs", "hr", "sr"), "hbs")
STEMMED_AS = {"nn": "no", "bs": "sr", "hr": "sr", "ms": "id"}
PLAIN_NAMES, LONGEST_NAME = {"ca", "da", "en", "es", "fr", "it", "nl", "nn", "no", "pt", "sv"}, 8
"""Here a name takes no ending but s, and stems would join "Federer" with "federal"."""
ATTACHED = {"ar": ("[وف]", "[بكل]", "ال"), "he": ("ו", "כש|ש", "[בכלמ]", "ה")}
"""What may be written on to the front of a word, in order. The last is the article."""
PARTICLES = re.compile(
    "([가-힣])(?:[은는을를에]|에[서게]|으로)"
    "|([가-힣]{2,}?)[들님씨시측]?(?:에게서?|에서|한테|께서?|으?로[서써]?|이?라[고는]|[에와과]|이랑)?"
    "(?:부터|까지|처럼|보다|마저|조차|마다|밖에)?(?:[이가은는을를의도만]|이다|였다|이었다)?"
)
"""Korean. After one syllable, only those that end few other words."""

Guess = dict[str, float]


class Word(NamedTuple):
    forms: tuple[str, ...]
    """Itself, and what it is a form of. Words that share one are the same."""
    stems: tuple[str, ...]
    """Unaccented. Words that share one are the same, unless both are `known`."""
    known: bool


def guess(text: str) -> Guess:
    """The likeliest languages, with their chances."""
    return dict(_identifier().rank(spelled(text[:SAMPLED_CHARACTERS]).lower())[:3])


def spoken(guesses: Collection[Guess], articles: int) -> tuple[str, ...]:
    """Commonest first, by a sample of so many articles. Each costs a dictionary in memory."""
    overall = _evidence(guesses)
    ordered = sorted(overall, key=lambda code: (-overall[code], code))
    # Danish often looks Norwegian. All that may be in the main language counts as one article.
    main = [each for each in guesses if each.get(ordered[0], 0) >= 0.1]
    doubts = _evidence(main)
    least = min(max(articles / SAMPLE, 0.01), SAMPLE / 100)
    others = [
        c for c in ordered[1:] if overall[c] - doubts[c] * (1 - 1 / (len(main) or 1)) >= least
    ]
    return (*ordered[:1], *others) or (OTHER,)


def _evidence(guesses: Iterable[Guess]) -> dict[str, float]:
    evidence = defaultdict[str, float](float)
    for code, chance in (each for guessed in guesses for each in guessed.items()):
        readable = code in DICTIONARIES or _stemmer(code)
        evidence[code if readable else OTHER] += chance**2  # many doubts make no certainty
    return evidence


def read(word: str, language: str, typed: bool = False) -> Word:
    """A word of an article or, if `typed`, one that is looked for, whose case means little."""
    if len(word) > LONGEST_WORD:
        return Word((folded(word),), (), False)
    return _read(word, language, typed)


@lru_cache(2**15)
def _read(word: str, language: str, typed: bool) -> Word:
    lemmas = _lemmas(word := spelled(word), language, typed)
    forms = {word, _lower(word, language), *lemmas}
    for rest in _detached(word, language, typed, bool(lemmas)):
        forms |= {rest, *(found := _lemmas(rest, language, typed))}
        if lemmas := lemmas or found:
            break
    if not typed and (korean := PARTICLES.fullmatch(word)):
        shortest = len(korean[1] or korean[2])  # 고양이가 is of 고양이, though 고양이 is of 고양
        forms |= {word[:length] for length in range(shortest, len(word))}
    if language == "de" and word.istitle() and len(word) > 6:
        forms.add(word.removesuffix("s"))  # the dictionary has "Russlands" as a word of its own
    stems, plain = {word, *lemmas}, language in PLAIN_NAMES
    if plain and not lemmas and len(word) > 4:
        stems.add(word.lower().removesuffix("s"))
    may_be_a_name = len(word) <= LONGEST_NAME and (typed or lemmas or not word.islower())
    if (stemmer := _stemmer(language)) and not (plain and may_be_a_name):
        stems.update(stemmer.stemWords([_lower(each, language) for each in (word, *lemmas)]))
    # English has "café" beside "cafe".
    known = language == OTHER or (bool(lemmas) and (language != "en" or word.isascii()))
    return Word((*{*map(folded, forms)},), (*{*map(unaccented, stems)},), known)


def _lemmas(word: str, language: str, typed: bool) -> list[str]:
    """What the dictionary makes of it. Case tells "Paris" from "paris", which are bets."""
    dictionary, lower = _dictionary(language), _lower(word, language)
    capital = word[:1].upper() + lower[1:]
    if typed and language in ("de", "fr"):
        choices = [[capital], [lower]]
    elif word != capital and (typed or word.isupper()):
        choices = [[word] if word.isupper() else [], [lower, capital]]
    elif language == "en" and not typed:  # a headline may give every word a capital
        choices = [[word, lower], [capital]]
    else:
        choices = [[word], [lower], [capital]]
    for spellings in choices:
        if found := [lemma for each in {*spellings} if (lemma := dictionary.get(each))]:
            # Whoever mutes German "war" does not mean "ist".
            first = unaccented(word[:1])
            return [w if language in ATTACHED or unaccented(w[0]) == first else word for w in found]
    return []


def _detached(word: str, language: str, typed: bool, known: bool) -> Iterable[str]:
    """Without each particle in turn. What is typed or known keeps all but its article."""
    if not (particles := ATTACHED.get(language)):
        return
    if typed or known:
        particles = () if known and language == "he" else particles[-1:]
    for particle in particles:
        if found := re.match(particle, word):
            word = f"ا{word[1:]}" if word.startswith("لل") else word[found.end() :]
            if len(word) > 2 or word in _dictionary(language):
                yield word


def _lower(word: str, language: str) -> str:
    return (word.replace("I", "ı") if language == "tr" else word).replace("İ", "i").lower()


@cache
def _dictionary(language: str) -> Mapping[str, str]:
    code = DICTIONARIES.get(language)
    return LOW_MEMORY_DICTIONARY_FACTORY.get_dictionary(code) if code else {}


@cache
def _stemmer(language: str) -> Stemmer.Stemmer | None:
    """Arabic's is left out: it takes the first letters of names for particles."""
    try:
        return (
            None if language in ATTACHED else Stemmer.Stemmer(STEMMED_AS.get(language, language), 0)
        )
    except KeyError:
        return None


@cache
def _identifier() -> LanguageIdentifier:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # The others are mostly dialects and creoles, which take headlines from their neighbours.
    identifier.set_languages([code for code in identifier.labels if len(code) == 2])
    return identifier
