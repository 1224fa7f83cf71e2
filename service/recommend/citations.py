"""What ties each item of a page to the history: above all, a read article that is really like it.

This needs the reader's keywords, and not the split of relevance among them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from model_store.config import label_key
from model_store.feed.signals import Articles
from model_store.tokens import SELECTABLE, ArticleTokenizer, Floats, Piece
from model_store.words import phrase
from service.catalogue.catalogue import Catalogue
from service.ranking.scoring import Scorer
from service.recommend.job import Job
from service.recommend.likeness import PAIRED, Sample
from service.recommend.muting import muted_characters
from service.recommend.readers import ReaderState
from service.recommend.subjects import CHARACTERS, Subjects, Usage, texts_of
from service.runtimes.index import Rows

TRIED = 5
"""Of the read articles, so many of the nearest to an item."""
SAME_WORDS, SAME_SUBJECT, SAME_SECTION = 2, 0.2, 0.1
ALIKE = 0.52
"""What those and the shared neighbours of a pair must add up to."""
BY_CHANCE = 0.25
"""So much more for an item with an abstract, which some article of a full history will resemble."""
MOST_WORDS = 2


class Ties(NamedTuple):
    """The open article is told apart from those that were read: nobody chose it by its text."""

    citation: dict[str, Any] | None = None
    like_current: bool = False
    in_read_section: bool = False
    in_current_section: bool = False
    is_relevant: bool = False
    """More than the usual article."""
    has_read: bool = False

    @property
    def is_alike(self) -> bool:
        return self.like_current or self.citation is not None


class Citer:
    def __init__(
        self, tokenizer: ArticleTokenizer, vectors_of: Callable[[ReaderState], Floats]
    ) -> None:
        self._tokenizer, self._vectors_of = tokenizer, vectors_of
        self._samples: WeakKeyDictionary[Articles, tuple[Sample, Subjects]] = WeakKeyDictionary()

    def ties(self, job: Job, reader: ReaderState, scorer: Scorer, rows: Rows) -> list[Ties]:
        if scorer.vector is None or not len(rows):
            return [Ties()] * len(rows)
        catalogue, read = scorer.catalogue, reader.history.articles
        if catalogue.articles not in self._samples:
            self._samples[catalogue.articles] = (sample := Sample(catalogue)), Subjects(sample)
        sample, subjects = self._samples[catalogue.articles]
        relevance = catalogue.vectors[np.append(rows, sample.rows[:PAIRED])] @ scorer.vector
        relevant = relevance[: len(rows)] > np.median(relevance[len(rows) :])
        is_open = [a.id is not None and a.id == job.query.current for a in read]
        sections: dict[bool, set[str]] = {True: set(), False: set()}
        for article, opened in zip(read, is_open, strict=True):
            sections[opened] |= {label_key(article.category)} - {""}

        pairs = _Pairs(job, reader, catalogue, self._tokenizer, subjects)
        directions = catalogue.directions_of(self._vectors_of(reader))
        rewarded = relevant | ("similar" in scorer.ranker.names)
        ties = []
        for row, candidates, is_relevant, is_rewarded in zip(
            rows.tolist(),
            pairs.candidates(sample, rows, directions),
            relevant,
            rewarded,
            strict=True,
        ):
            index, words = pairs.best(row, candidates) if is_rewarded else (None, [])
            section, citation = label_key(catalogue.card(row)["category"]), None
            if index is not None and not is_open[index]:
                citation = {"kind": "read_about", "article_id": read[index].id, "words": words}
                citation["headline"] = read[index].title
            like_current = index is not None and is_open[index]
            in_sections = section in sections[False], section in sections[True]
            ties.append(Ties(citation, like_current, *in_sections, is_relevant, not all(is_open)))
        return ties


class _Pairs:
    """Of an item and an article of one request's history."""

    def __init__(
        self,
        job: Job,
        reader: ReaderState,
        catalogue: Catalogue,
        tokenizer: ArticleTokenizer,
        subjects: Subjects,
    ) -> None:
        self._job, self._catalogue, self._subjects = job, catalogue, subjects
        self._tokenizer, self._history = tokenizer, reader.history
        self._read = reader.gate_input or reader.history.gate_input(job.query.mute)
        self._keywords = reader.encoded and reader.encoded.keywords
        self._pieces = cache(lambda index: tokenizer.pieces(reader.history.articles[index]))

    def candidates(
        self, sample: Sample, rows: Rows, directions: Floats
    ) -> list[list[tuple[float, int]]]:
        """For each row, the likeness and index of each read article that may be like it."""
        catalogue, own = self._catalogue, self._catalogue.directions(rows)
        read_rows = np.array([-1 if row is None else row for row in self._history.rows])
        cosines = np.where((rows[:, None] != read_rows) & self._citable(), own @ directions.T, -1)
        nearest = (-cosines).argsort(1, kind="stable")[:, :TRIED]
        items, ranks = sample.nearness(np.take_along_axis(cosines, nearest, 1)).nonzero()
        found: list[list[tuple[float, int]]] = [[] for _ in rows]
        if len(read := nearest[items, ranks]):
            likeness = sample.shared_neighbours(own[items], directions[read])
            words = sample.shared_words(catalogue.gate_input(rows[items]), self._read[read])
            likeness += SAME_WORDS * words
            for item, index, value in zip(items, read.tolist(), likeness.tolist(), strict=True):
                section = label_key(self._history.articles[index].category)
                is_shared = catalogue.section_of.get(section) == catalogue.sections[rows[item]]
                found[item].append((value + SAME_SECTION * is_shared, index))
        return found

    def best(self, row: int, candidates: list[tuple[float, int]]) -> tuple[int | None, list[str]]:
        """The read article that is most like this one, if any is, and the words that name it."""
        best: tuple[int | None, list[str]] = None, []
        fullness = len(self._history) / self._catalogue.config.history
        highest = ALIKE + BY_CHANCE * fullness * bool(self._catalogue.article(row).get("abstract"))
        for likeness, index in sorted(candidates, reverse=True):
            if likeness + SAME_SUBJECT <= highest:
                break
            if self._tokenizer.reads_badly(pieces := self._pieces(index)):
                continue
            shared = self._shared_subjects(row, index, pieces)
            if (likeness := likeness + SAME_SUBJECT * bool(shared)) > highest:
                highest, best = likeness, (index, self._named(index, shared))
        return best

    def _citable(self) -> list[bool]:
        """A reader is not shown what is withdrawn, or what they have asked not to see."""
        live, dismissed = self._catalogue.live(self._job.clock), set(self._job.dismissed)
        last = {row: index for index, row in enumerate(self._history.rows)}
        muted = self._muted_headlines()
        return [
            (row is None or (live[row] and last[row] == index))
            and article.id not in dismissed
            and index not in muted
            for index, (row, article) in enumerate(
                zip(self._history.rows, self._history.articles, strict=True)
            )
        ]

    def _muted_headlines(self) -> set[int]:
        """A subject stands in the item's headline or the cited one, so it is not muted either."""
        if not (mute := self._job.query.mute):
            return set()
        titles = [(article.title, CHARACTERS) for article in self._history.articles]
        found = muted_characters(titles, mute, self._catalogue.languages())
        return {index for index, muted in enumerate(found) if muted.any()}

    def _shared_subjects(self, row: int, index: int, pieces: list[Piece]) -> dict[int, str]:
        """By a token's place in the read article: the name or topic that both are about."""
        item, read = self._catalogue.article(row), self._history.articles[index]
        texts = texts_of(item), texts_of(vars(read))
        usage = Usage.of([*texts[0], *texts[1]])
        both = [phrase(" ".join(each)) for each in texts]
        headlines = phrase(texts[0][0]), phrase(texts[1][0])
        tags = sorted({*item.get("tags", ())} & {*read.tags})
        shared = {}
        for place, piece in enumerate(pieces):
            if self._read.roles[index, place] != SELECTABLE or piece.field == "category":
                continue
            if (word := phrase(piece.word)) not in both[0]:
                continue
            tagged = [tag for tag in tags if word in phrase(tag)]
            for subject in [*self._subjects.around(piece, self._catalogue, usage), *tagged]:
                words = phrase(subject)
                is_shared = all(words in text for text in both) and subject not in usage.openings
                if is_shared and any(words in headline for headline in headlines):
                    shared[place] = subject
                    break
        return shared

    def _named(self, index: int, shared: dict[int, str]) -> list[str]:
        """The subjects that the gate kept a keyword of, the best first."""
        if not self._keywords:
            return []
        places = self._keywords.places[self._keywords.articles == index].tolist()
        words: list[str] = []
        for subject in (shared[place] for place in places if place in shared):
            parts = set(phrase(subject).split())
            if parts.isdisjoint(phrase(" ".join(words)).split()):
                words.append(subject)
        return words[:MOST_WORDS]
