"""The path of a request. All of it runs on the worker's one inference thread."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from cachetools import LRUCache

from model_store.tokens import Floats
from service.catalogue.site import Site
from service.catalogue.trends import Trends
from service.ranking import sources as recall
from service.ranking.page_builder import PageBuilder, Ranking
from service.ranking.query import Query
from service.ranking.scoring import LiveTerms, Scorer, Scores
from service.recommend.explanation import Explainer
from service.recommend.history import History
from service.recommend.readers import ReaderEncoder, ReaderState
from service.runtimes.base import Runtime
from service.runtimes.index import Rows
from service.settings import EngineSettings
from service.telemetry.metrics import Cost, Metrics

Answer = dict[str, Any]


@dataclass
class Job:
    """A query, with all that had to be fetched for it before it was queued."""

    query: Query
    request_id: str
    clock: float
    trusted: bool
    """Whether the caller may learn of embargoed articles and of a reader's stored clicks."""
    explain: bool = False
    clicks: Sequence[str] = ()
    past_trends: Trends | None = None
    degraded: list[str] = field(default_factory=list)
    queued_at: float = field(default_factory=time.perf_counter)

    @property
    def until(self) -> float:
        """What is published later is unknown to this caller."""
        return math.inf if self.trusted else self.clock


class Recommender:
    def __init__(self, runtime: Runtime, metrics: Metrics, settings: EngineSettings) -> None:
        self._bundle, self._metrics = runtime.bundle, metrics
        self._encoder = ReaderEncoder(runtime, metrics, settings.reader_cache)
        self._explainer = Explainer(runtime.bundle)
        self._live_terms: LRUCache[object, LiveTerms] = LRUCache(2)
        self._similarity = settings.duplicate_similarity

    def answer(self, site: Site, jobs: Sequence[Job]) -> list[Answer]:
        began = time.perf_counter()
        readers = [self._resolve(site, job) for job in jobs]
        self._encoder.encode(readers)
        answers = []
        for job, reader in zip(jobs, readers, strict=True):
            ready = time.perf_counter()
            vector = reader.encoded.vector if reader.encoded else None
            trends = job.past_trends or site.trends
            scorer = self._scorer(site, job, vector, trends)
            builder = PageBuilder(
                scorer, job.query, reader.history.read, site.pins, self._similarity
            )
            candidates = self._candidates(site, job)
            ranking = builder.page(self._source(job, reader, scorer, candidates))
            missing = [id_ for id_, row in candidates.items() if row is None]
            scores = scorer.scores(ranking.rows)
            answer = self._respond(site, job, scores, ranking, reader.history.unknown, missing)
            reader.cost.seconds |= {"queue": began - job.queued_at}
            self._account(reader.cost, scorer, time.perf_counter() - ready)
            if job.explain:
                self._explain(site, answer, reader, scores)
                answer["cost"]["ms"] = 1000 * (time.perf_counter() - began)
            answers.append(answer)
        return answers

    def related(self, site: Site, article_id: str, job: Job) -> Answer | None:
        """The articles nearest to one, by text alone. None if the catalogue lacks it."""
        began, (row,) = time.perf_counter(), site.catalogue.rows([article_id], job.until)
        if row is None:
            return None
        vector = site.catalogue.directions([row])[0] * np.float32(self._bundle.config.width**0.5)
        scorer = self._scorer(site, job, vector, None)
        builder = PageBuilder(scorer, job.query, np.array([row]), (), self._similarity)
        ranking = builder.page(recall.dense(scorer), [row])
        answer = self._respond(site, job, scorer.scores(ranking.rows), ranking, [], [])
        self._account(Cost(), scorer, time.perf_counter() - began)
        items = [item | {"source": "related"} for item in answer["items"]]
        return answer | {"encoder": "mft", "items": items}

    def _resolve(self, site: Site, job: Job) -> ReaderState:
        items = [*job.clicks, *job.query.history]
        history = History(site.catalogue, self._bundle.tokenizer, items, job.until)
        if job.clicks and not job.trusted:
            given = {item for item in job.query.history if isinstance(item, str)}
            history.unknown = [id_ for id_ in history.unknown if id_ in given]
        return ReaderState(job.query, history, job.explain)

    def _scorer(self, site: Site, job: Job, vector: Floats | None, trends: Trends | None) -> Scorer:
        manifest = self._bundle.manifest
        return Scorer(site.catalogue, manifest, vector, trends, job.clock, self._live_terms)

    def _candidates(self, site: Site, job: Job) -> dict[str, int | None]:
        ids = job.query.candidates or []
        return dict(zip(ids, site.catalogue.rows(ids, job.until), strict=True))

    def _source(
        self, job: Job, reader: ReaderState, scorer: Scorer, candidates: dict[str, int | None]
    ) -> Rows | recall.Recall:
        query = job.query
        if query.candidates is not None:
            return np.array([row for row in candidates.values() if row is not None], np.intp)
        keywords = reader.encoded.keywords if reader.encoded else None
        if query.recall == "dense" or keywords is None or reader.gate_input is None:
            return recall.dense(scorer)
        return recall.by_keywords(
            scorer,
            reader.gate_input.tokens[keywords.articles, keywords.places],
            keywords.beta,
            rerank=query.recall == "hybrid",
            exhausted=lambda: job.degraded.append("too_few_keyword_matches"),
        )

    def _respond(
        self,
        site: Site,
        job: Job,
        scores: Scores,
        ranking: Ranking,
        unknown: list[str],
        missing: list[str],
    ) -> Answer:
        catalogue = site.catalogue
        columns = scores.rows, scores.relevance, scores.total, scores.trending
        items = []
        for row, relevant, score, trending in zip(*(c.tolist() for c in columns), strict=True):
            article = catalogue.article(row)
            unpinned = "personal" if ranking.personal else "trending" if trending else "fresh"
            items.append(
                {
                    "id": article["id"],
                    "title": article["title"],
                    "category": article.get("category", ""),
                    "url": article.get("url"),
                    "published_at": article.get("published_at"),
                    "metadata": article.get("metadata", {}),
                    "score": score,
                    "relevance": relevant,
                    "source": "pinned" if row in ranking.pinned else unpinned,
                }
            )
        dropped = dict.fromkeys(missing, "unknown")
        dropped |= {catalogue.article(row)["id"]: why for row, why in ranking.dropped.items()}
        degraded = list(dict.fromkeys(job.degraded))
        for reason in degraded:
            self._metrics.note_fallback(reason, job.request_id)
        return {
            "request_id": job.request_id,
            "model_version": self._bundle.manifest.version,
            "encoder": job.query.encoder,
            "degraded": degraded,
            "next_cursor": ranking.next_cursor,
            "unknown_ids": list(dict.fromkeys(unknown + missing)),
            "dropped": [{"id": id_, "reason": reason} for id_, reason in dropped.items()],
            "items": items,
        }

    def _explain(self, site: Site, answer: Answer, reader: ReaderState, scores: Scores) -> None:
        vectors = site.catalogue.vectors[scores.rows]
        answer["history"], splits = self._explainer.explain(
            reader.query.encoder, reader.history, reader.encoded, vectors
        )
        trends, freshnesses = scores.trend.tolist(), scores.freshness.tolist()
        for item, split, trend, fresh in zip(
            answer["items"], splits, trends, freshnesses, strict=True
        ):
            item |= split | {"terms": {"trend": trend, "freshness": fresh}}
        cost = reader.cost
        answer["cost"] = {
            "tokens": cost.tokens,
            "kept_tokens": cost.kept_tokens,
            "flops": sum(cost.flops.values()),
            "ungated_flops": cost.ungated_flops,
        }

    def _account(self, cost: Cost, scorer: Scorer, scoring_seconds: float) -> None:
        cost.seconds["scoring"], cost.flops["scoring"] = scoring_seconds, scorer.flops
        cost.ungated_flops += scorer.flops
        self._metrics.record(cost)
