"""The path of a request. All of it runs on the worker's one inference thread."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from model_store.config import label_key
from model_store.feed import variety
from model_store.feed.counts import Array
from model_store.feed.signals import Reader
from model_store.feed.terms import reading
from model_store.feed.weights import ALWAYS_SHOWN
from service.catalogue.site import Site
from service.ranking.boosts import boost_by_row
from service.ranking.following import follow_by_row
from service.ranking.page_builder import PageBuilder, Ranking
from service.ranking.rankers import Rankers
from service.ranking.scoring import Scorer, Scores
from service.ranking.sources import Recall, Sources
from service.ranking.stories import Stories
from service.recommend.citations import Citer
from service.recommend.explanation import Explainer
from service.recommend.history import History
from service.recommend.job import Answer, Job
from service.recommend.keeping import keep
from service.recommend.privacy import discreet
from service.recommend.readers import ReaderEncoder, ReaderState
from service.recommend.reasons import facts_of, reasons_for
from service.recommend.response import page_of
from service.recommend.sentences import Sentences
from service.runtimes.base import Runtime
from service.runtimes.index import Rows
from service.settings import EngineSettings
from service.telemetry.metrics import Cost, Metrics

PAIRED, EARLIER = 20, 1 / 3
"""So many of the newest of a history are paired, each with this share of the open one's say."""


class Recommender:
    def __init__(
        self,
        runtime: Runtime,
        metrics: Metrics,
        settings: EngineSettings,
        shared: Path | None = None,
    ) -> None:
        self._bundle, self._metrics = runtime.bundle, metrics
        self._encoder = ReaderEncoder(runtime, metrics, settings.reader_cache, shared)
        self._explainer = Explainer(runtime.bundle)
        self._citer = Citer(runtime.bundle.tokenizer, self._encoder.vectors)
        self._sentences = Sentences(settings.sentences)
        self._rankers = Rankers(runtime.bundle.manifest.weights)
        self._similarity = settings.duplicate_similarity

    def answer(self, site: Site, jobs: Sequence[Job]) -> list[Answer]:
        """Each step runs for all the jobs, while its code is in the processor's cache."""
        began = time.perf_counter()
        readers = [self._resolve(site, job) for job in jobs]
        self._encoder.encode(readers)
        ranked = [self._rank(site, job, reader) for job, reader in zip(jobs, readers, strict=True)]
        for job, reader, (answer, scorer, scores) in zip(jobs, readers, ranked, strict=True):
            if job.explain:
                self._explain(answer, job, reader, scorer, scores)
        for job, reader in zip(jobs, readers, strict=True):
            reader.cost.seconds["queue"] = began - job.queued_at
            self._metrics.record(reader.cost)
        return [answer for answer, _, _ in ranked]

    def related(self, site: Site, article_id: str, job: Job) -> Answer | None:
        """The articles nearest to one, by text alone. None if the catalogue lacks it."""
        began, (row,) = time.perf_counter(), site.catalogue.rows([article_id], job.until)
        if row is None:
            return None
        story = site.catalogue.directions([row])
        vector = story[0] * np.float32(self._bundle.config.width**0.5)
        state, ranker = site.traffic.state(site.catalogue), self._rankers.ranker(site, "relevance")
        scorer = Scorer(site.catalogue, state, ranker, job.clock, vector)
        read = Stories(site.catalogue, np.array([row]))
        dismissed = Stories(site.catalogue, site.catalogue.known(job.dismissed))
        builder = PageBuilder(scorer, job.query, read, dismissed, (), self._similarity)
        sources = Sources(scorer, self._rankers.shared_scores(site, "relevance", job.clock), [])
        answer = self._respond(job, scorer, builder.page(sources.dense), [], {})
        self._metrics.record(Cost().with_scoring(time.perf_counter() - began, scorer.flops))
        items = [item | {"source": "related"} for item in answer["items"]]
        return answer | {"encoder": "mft", "items": items}

    def _resolve(self, site: Site, job: Job) -> ReaderState:
        unmatched = _match_current(site, job)
        _apply_when(site, job)
        times = [click.at for click in job.clicks]
        history = History(site.catalogue, self._bundle.tokenizer, job.history, job.until, times)
        if job.clicks and not job.trusted:
            given = {i for i in job.query.history if isinstance(i, str)}
            history.unknown = [id_ for id_ in history.unknown if id_ in given]
        history.unknown += unmatched
        return ReaderState(job.query, history, job.explain and job.contributions)

    def _rank(self, site: Site, job: Job, reader: ReaderState) -> tuple[Answer, Scorer, Scores]:
        began = time.perf_counter()
        then = replace(site, traffic=job.past_traffic) if job.past_traffic else site
        scorer = self._scorer(then, job, reader)
        ids = job.query.candidates or []
        candidates = dict(zip(ids, site.catalogue.rows(ids, job.until), strict=True))
        builder = self._builder(site, job, reader.history, scorer)
        scorer.asked = _asked_terms(site, job, builder)
        ranking = builder.page(self._source(then, job, reader, scorer, candidates))
        if ranking.dropped and (job.clicks or job.dismissed) and not job.trusted:
            ranking = discreet(site.catalogue, ranking, reader.history, builder.read)
        job.degraded += reader.degraded
        answer = self._respond(job, scorer, ranking, reader.history.unknown, candidates)
        if job.query.current is not None:
            answer["current"] = job.query.current
        page = keep(site, job, scorer, ranking, [item["id"] for item in answer["items"]])
        if job.is_shared:
            answer["shared"] = page, _next_change(site, job)
        reader.cost.with_scoring(time.perf_counter() - began, scorer.flops)
        return answer, scorer, ranking.scores

    def _scorer(self, site: Site, job: Job, state: ReaderState) -> Scorer:
        query, slate = job.query, job.query.candidates is not None
        ranker = self._rankers.ranker(site, query.ranker, slate)
        now = site.traffic.state(site.catalogue)
        is_feed = query.ranker == "feed" and not slate
        drawn = variety.DEFAULT * is_feed if query.variety is None else query.variety
        history = state.history
        reader = Reader(history.topics() if is_feed or drawn else history.read[:0])
        if query.ranker == "feed":
            reader.passed_over = _passed_over(site, job, history)
            reader.read_next = _read_next(site, job)
        if is_feed and len(history.read):
            reader.directions = site.catalogue.directions(
                history.read[-self._bundle.config.history :]
            )
            reader.current = site.catalogue.rows([job.current or ""], job.until)[0]
            reader.pairs = _pairs(site, job)
        vector = state.encoded.vector if state.encoded else None
        drawn *= bool(len(reader.topics))
        return Scorer(site.catalogue, now, ranker, job.clock, vector, reader, drawn)

    def _builder(self, site: Site, job: Job, history: History, scorer: Scorer) -> PageBuilder:
        if job.query.applies(job.query.exclude_read):
            read = Stories(site.catalogue, history.finished, history.given_inline)
        else:
            read = Stories(site.catalogue, history.read[:0])
        dismissed = Stories(site.catalogue, site.catalogue.known(job.dismissed))
        pins = [*job.pins, *site.pins]
        return PageBuilder(
            scorer, job.query, read, dismissed, pins, self._similarity, job.narrowing
        )

    def _source(
        self,
        site: Site,
        job: Job,
        reader: ReaderState,
        scorer: Scorer,
        candidates: dict[str, int | None],
    ) -> Rows | Recall:
        query = job.query
        if query.candidates is not None:
            return np.array([row for row in candidates.values() if row is not None], np.intp)
        shared = self._rankers.shared_scores(site, query.ranker, job.clock)
        for by_row in scorer.asked.values():
            shared = shared.plus(by_row)
        sources = Sources(scorer, shared, site.catalogue.known(site.traffic.just_read).tolist())
        keywords = reader.encoded.keywords if reader.encoded else None
        if query.recall == "dense" or keywords is None or reader.gate_input is None:
            return sources.dense
        return sources.by_keywords(
            reader.gate_input.tokens[keywords.articles, keywords.places],
            keywords.beta,
            rerank=query.recall == "hybrid",
            exhausted=lambda: job.degraded.append("too_few_keyword_matches"),
        )

    def _respond(
        self,
        job: Job,
        scorer: Scorer,
        ranking: Ranking,
        unknown: list[str],
        candidates: dict[str, int | None],
    ) -> Answer:
        missing = [id_ for id_, row in candidates.items() if row is None]
        degraded = list(dict.fromkeys(job.degraded + ["too_many_duplicates"] * ranking.cut_short))
        for reason in degraded:
            self._metrics.note_fallback(reason, job.request_id)
        return {
            "request_id": job.request_id,
            "model_version": self._bundle.manifest.version,
            "encoder": job.query.encoder,
            "degraded": degraded,
            "unknown_ids": list(dict.fromkeys(unknown + missing)),
        } | page_of(scorer, ranking, job.query.ranker, candidates)

    def _explain(
        self, answer: Answer, job: Job, reader: ReaderState, scorer: Scorer, scores: Scores
    ) -> None:
        began, cost = time.perf_counter(), reader.cost
        ties = self._citer.ties(job, reader, scorer, scores.rows)
        known = facts_of(scorer, scores.rows, ties, job.query.follow)
        language = self._sentences.language(job.query.language)
        for item, terms, facts in zip(answer["items"], scorer.terms(scores), known, strict=True):
            item["terms"] = dict.fromkeys(ALWAYS_SHOWN, 0.0) | terms
            item |= language.worded(reasons_for(item, facts))
        if reader.split:
            vectors = scorer.catalogue.vectors[scores.rows]
            answer["history"] = self._explainer.explain(reader, answer["items"], vectors)
            answer["cost"] = {
                "tokens": cost.tokens,
                "kept_tokens": cost.kept_tokens,
                "flops": sum(cost.flops.values()),
                "ungated_flops": cost.ungated_flops,
                "ms": 1000 * (sum(cost.seconds.values()) + time.perf_counter() - began),
            }


def _match_current(site: Site, job: Job) -> list[str]:
    """Put its id in its place. One that matches nothing, as on a front page, is taken out."""
    if (given := job.query.current) is None:
        return []
    if (found := site.catalogue.match(given, job.until)) != given:
        job.query = job.query.model_copy(update={"current": found})
    return [] if found else [given]


def _apply_when(site: Site, job: Job) -> None:
    """Take the first of the rail's other settings that names a tag of the open article."""
    if job.when and (article := site.catalogue.find(job.query.current or "")):
        tags = set(map(label_key, article.get("tags", ())))
        fields = next((case.fields for case in job.when if case.tags & tags), {})
        job.query = job.query.model_copy(update=fields)


def _asked_terms(site: Site, job: Job, builder: PageBuilder) -> dict[str, Array]:
    terms, follow = {}, job.query.follow
    if (boosts := boost_by_row(site.catalogue, job.query.boosts, job.clock)) is not None:
        terms["boost"] = boosts
    if follow and (follow.authors or follow.tags or follow.categories):
        terms["follow"] = follow_by_row(site.catalogue, follow, builder.rules.over_all())
    if job.query.rank_for == "reading" and job.query.ranker == "feed":
        terms["reading"] = reading(builder.scorer.state, job.clock)
    return terms


def _next_change(site: Site, job: Job) -> float:
    """When an article, a pin or a boost next begins or ends."""
    ends = [each.until for each in (*job.pins, *site.pins) if each.until]
    ends += [boost.until for boost in job.query.boosts if boost.until]
    ahead = (moment for end in ends if (moment := end.timestamp()) > job.clock)
    return min([site.catalogue.next_change(job.clock), *ahead])


def _passed_over(site: Site, job: Job, history: History) -> dict[int, int]:
    """By row: how often it was shown to this reader, who has not read it."""
    if not job.shown:
        return {}
    passed = Counter(site.catalogue.known([shown.article_id for shown in job.shown]).tolist())
    return {row: passed[row] for row in passed.keys() - history.finished.tolist()}


def _read_next(site: Site, job: Job) -> dict[int, float]:
    if (current := job.current) is None:
        return {}
    followers, row_of = site.traffic.followers.of(current, job.clock), site.catalogue.row_of
    return {row_of[id_]: readers for id_, readers in followers.items() if id_ in row_of}


def _pairs(site: Site, job: Job) -> Array:
    newest = [click.article_id for click in job.clicks[-PAIRED:]] + job.query.history[-PAIRED:]
    shares = {id_: EARLIER for id_ in newest[-PAIRED:] if isinstance(id_, str)}
    return site.traffic.pairs.of(shares | {job.current or "": 1}, site.catalogue.row_of, job.clock)
