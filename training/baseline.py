"""The simplest rankers that a model must beat. They learn nothing from a slate."""

import numpy as np

from model_store.tokens import Floats
from training import metrics
from training.corpus import Corpus
from training.data.dataset import Rows, sections_of

PRIOR_READS = 10


def baselines(corpus: Corpus, impressions: Rows) -> dict[str, dict[str, float]]:
    """The figures of `sections`, which reads no text, and of `simple`.

    `sections` is ln((reads of the section / its share of all reads + 10) / (reads + 10)). `simple`
    adds the mean of the history's vectors, less the mean of all reads, at the same spread.
    """
    data, vectors = corpus.data, corpus.vectors.cpu().numpy()
    sections = sections_of(data.articles)
    histories = [data.histories[row][-corpus.model.config.history :] for row in impressions]
    reads = np.bincount(np.concatenate(histories), minlength=len(vectors))
    reads = (reads / max(reads.sum(), 1)).astype(np.float32)
    shares, centre = np.bincount(sections, reads).clip(1e-6), reads @ vectors
    by_section, by_text = [], []
    for row, history in zip(impressions, histories, strict=True):
        slate = data.slates[row]
        own = np.bincount(sections[history], minlength=len(shares))
        by_section.append(
            np.log((own / shares + PRIOR_READS) / (len(history) + PRIOR_READS))[sections[slate]]
        )
        reader = (vectors[history] - centre).sum(0) / max(len(history), 1)
        by_text.append((vectors[slate] * reader).sum(1))
    gain = _spread(by_section) / max(_spread(by_text), 1e-9) or 1
    both = [section + gain * text for section, text in zip(by_section, by_text, strict=True)]
    labels = [data.labels[row] for row in impressions]
    return {
        name: metrics.report(zip(scores, labels, strict=True))
        for name, scores in {"simple": both, "sections": by_section}.items()
    }


def _spread(slates: list[Floats]) -> float:
    return float(np.mean([scores.std() for scores in slates]))
