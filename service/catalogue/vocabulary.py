"""The distinct words of some texts, found by any of their forms."""

from array import array
from collections import defaultdict

from model_store.words import folded, unaccented
from service.catalogue.languages import read


class Vocabulary(dict[str, int]):
    """Gives each word, as it is written, a number: its *term*. Term 0 stands between texts."""

    def __init__(self) -> None:
        self._words, self._unaccented = [""], [""]
        self._spelled: defaultdict[str, list[int]] = defaultdict(list)
        self.first_spelling = array("i", [0])
        """By term: the first term that differs from it only in what `folded` leaves out."""
        self._lexicons: dict[str, _Lexicon] = {}

    def __missing__(self, word: str) -> int:
        term = self[word] = len(self._words)
        self._words.append(word)
        self._unaccented.append(unaccented(word))
        (spellings := self._spelled[folded(word)]).append(term)
        self.first_spelling.append(spellings[0])
        return term

    def spellings(self, word: str) -> list[int]:
        return self._spelled.get(folded(word), [])

    def beginning_with(self, letters: str) -> list[int]:
        letters = unaccented(letters)
        return [term for term, word in enumerate(self._unaccented) if word.startswith(letters)]

    def forms(self, word: str, language: str) -> list[int]:
        lexicon, wanted = self._lexicon(language), read(word, language, typed=True)
        terms = set[int]()
        for form in wanted.forms:
            terms.update(self._spelled.get(form, ()), lexicon.forms.get(form, ()))
        for stem in wanted.stems:
            alike = lexicon.stems.get(stem, ())
            terms.update(term for term in alike if not (wanted.known and lexicon.known[term]))
        return sorted(terms)

    def known(self, language: str) -> bytes:
        """By term: whether the language's dictionary has it."""
        return bytes(self._lexicon(language).known)

    def _lexicon(self, language: str) -> "_Lexicon":
        if (lexicon := self._lexicons.get(language)) is None:
            lexicon = self._lexicons[language] = _Lexicon()
        for term in range(len(lexicon.known), len(self._words)):
            word = read(written := self._words[term], language)
            for form in set(word.forms) - {folded(written)}:
                lexicon.forms[form].append(term)
            for stem in word.stems:
                lexicon.stems[stem].append(term)
            lexicon.known.append(word.known)
        return lexicon


class _Lexicon:
    def __init__(self) -> None:
        self.forms: defaultdict[str, list[int]] = defaultdict(list)
        self.stems: defaultdict[str, list[int]] = defaultdict(list)
        self.known = bytearray(1)
