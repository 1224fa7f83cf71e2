"""What ties each item of a page to the history: above all, a read article that is really like it.

This needs the reader's keywords, and not the split of relevance among them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from gateformer.wire.article import Article
from model_store.feed.signals import Articles
from model_store.tokens import SELECTABLE, ArticleTokenizer, Floats
from model_store.words import phrase
from service.catalogue.catalogue import NO_SECTION, Catalogue
from service.ranking.scoring import Scorer
from service.recommend.history import History
from service.recommend.job import Job
from service.recommend.likeness import Sample, Traits
from service.recommend.muting import muted_characters
from service.recommend.readers import ReaderState
from service.recommend.subjects import CHARACTERS, Subjects, Texts
from service.runtimes.base import Keywords
from service.runtimes.index import Rows

TRIED = 5
"""Of the read articles, so many of the nearest to an item."""
SAME_WORDS, SAME_SUBJECT, SAME_SECTION = 2, 0.2, 0.1
ALIKE = 0.52
"""What those and the shared neighbours of a pair must add up to."""
BY_CHANCE = 0.25
"""So much more for an item with an abstract, which some article of a full history will resemble."""
MOST_WORDS = 2
KEPT_TRAITS = 8192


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
        self._texts, self._vectors_of = Texts(tokenizer), vectors_of
        self._judges: WeakKeyDictionary[Articles, Judge] = WeakKeyDictionary()

    def ties(self, job: Job, reader: ReaderState, scorer: Scorer, rows: Rows) -> list[Ties]:
        if reader.encoded is None or not len(rows):
            return [Ties()] * len(rows)
        catalogue, history, vector = scorer.catalogue, reader.history, reader.encoded.vector
        if (judge := self._judges.get(catalogue.articles)) is None:
            judge = self._judges[catalogue.articles] = Judge(catalogue, self._texts)
        relevant = (catalogue.vectors[rows] @ vector > judge.sample.usual_vector @ vector).tolist()
        is_open = [id_ is not None and id_ == job.query.current for id_ in history.ids]
        sections = {s for s in zip(history.sections, is_open, strict=True) if s[0] != NO_SECTION}

        own, read = catalogue.directions(rows), catalogue.directions_of(self._vectors_of(reader))
        cosines = np.where(_citable(job, catalogue, history), own @ read.T, -1)
        near = judge.nearest(rows, history, cosines)
        ties = []
        for n, row in enumerate(rows.tolist()):
            index, citation = None, None
            if near[n] and (relevant[n] or "similar" in scorer.ranker.names):
                index, subjects = judge.most_alike(catalogue, row, own[n], history, read, near[n])
            if index is not None and not is_open[index]:
                words = _named(reader.encoded.keywords, index, subjects)
                citation = {
                    "kind": "read_about",
                    "article_id": history.ids[index],
                    "words": words,
                    "headline": history.title(index),
                }
            like_current, section = (
                index is not None and is_open[index],
                catalogue.sections.item(row),
            )
            in_read, in_current = (section, False) in sections, (section, True) in sections
            ties.append(
                Ties(citation, like_current, in_read, in_current, relevant[n], not all(is_open))
            )
        return ties


class Judge:
    """Of one state of the catalogue. What it finds out about an article, it keeps."""

    def __init__(self, catalogue: Catalogue, texts: Texts) -> None:
        self.sample, self._texts = Sample(catalogue), texts
        self._subjects = Subjects(self.sample)
        self._traits: LRUCache[int, Traits] = LRUCache(KEPT_TRAITS)

    def nearest(self, rows: Rows, history: History, cosines: Floats) -> list[dict[int, float]]:
        """For each row: the nearness of the read articles that are worth trying, by index."""
        own = np.array([item if isinstance(item, int) else -1 for item in history.items])
        cosines[rows[:, None] == own] = -1
        order = (-cosines).argsort(1, kind="stable")[:, :TRIED].tolist()
        return [
            {index: nearness[index] for index in indices if nearness[index]}
            for indices, nearness in zip(order, self.sample.nearness(cosines).tolist(), strict=True)
        ]

    def most_alike(
        self,
        catalogue: Catalogue,
        row: int,
        direction: Floats,
        history: History,
        directions: Floats,
        near: dict[int, float],
    ) -> tuple[int | None, dict[int, str]]:
        """The read article that is most like this one, if any is, and the subjects they share."""
        traits, ranked = self._traits_of(catalogue, row, direction), []
        for index, nearness in near.items():
            theirs = self._traits_of(catalogue, history.items[index], directions[index])
            likeness = self.sample.shared_neighbours(traits, theirs, nearness)
            likeness += SAME_WORDS * traits.shared_words(theirs)
            likeness += SAME_SECTION * (history.sections[index] == catalogue.sections.item(row))
            ranked.append((likeness, index))

        best: tuple[int | None, dict[int, str]] = None, {}
        text, fullness = self._texts.of(catalogue, row), len(history) / catalogue.config.history
        highest = ALIKE + BY_CHANCE * fullness * bool(text.fields["abstract"])
        for likeness, index in sorted(ranked, reverse=True):
            if likeness + SAME_SUBJECT <= highest:
                break
            read = self._texts.of(catalogue, history.items[index])
            subjects = self._subjects.shared(text, read, catalogue)
            if (likeness := likeness + SAME_SUBJECT * bool(subjects)) > highest and read.is_legible:
                highest, best = likeness, (index, subjects)
        return best

    def _traits_of(self, catalogue: Catalogue, item: int | Article, direction: Floats) -> Traits:
        if not isinstance(item, int):
            return self.sample.traits(direction, self._texts.of(catalogue, item).tokens)
        if (traits := self._traits.get(item)) is None:
            tokens = catalogue.tokens[item][catalogue.roles[item] == SELECTABLE]
            traits = self._traits[item] = self.sample.traits(direction, tokens)
        return traits


def _citable(job: Job, catalogue: Catalogue, history: History) -> list[bool]:
    """A reader is not shown what is withdrawn, or what they have asked not to see."""
    live, dismissed = catalogue.live(job.clock), set(job.dismissed)
    last = {item: index for index, item in enumerate(history.items) if isinstance(item, int)}
    citable = [
        (not isinstance(item, int) or (last[item] == index and live.item(item)))
        and id_ not in dismissed
        for index, (item, id_) in enumerate(zip(history.items, history.ids, strict=True))
    ]
    if not job.query.mute:
        return citable
    # A subject stands in the item's headline or the cited one, so it is not muted either.
    titles = [(article.title, CHARACTERS) for article in history.articles]
    muted = muted_characters(titles, job.query.mute, catalogue.languages())
    return [is_citable and not each.any() for is_citable, each in zip(citable, muted, strict=True)]


def _named(keywords: Keywords | None, index: int, subjects: dict[int, str]) -> list[str]:
    """Those of the subjects that the gate kept a keyword of, the best first."""
    if not keywords or not subjects:
        return []
    places = keywords.places[keywords.articles == index].tolist()
    words: list[str] = []
    for subject in (subjects[place] for place in places if place in subjects):
        if set(phrase(subject).split()).isdisjoint(phrase(" ".join(words)).split()):
            words.append(subject)
    return words[:MOST_WORDS]
