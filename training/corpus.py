"""A data set as a model sees it: tokens, article vectors, and batches of impressions."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from gateformer.wire import TEXT_FIELDS
from model_store.networks.gateformer import Histories
from model_store.networks.networks import Networks
from model_store.tokens import SELECTABLE, ArticleTokenizer, Floats, pad
from training import metrics
from training.data.dataset import Dataset, Ragged, Rows
from training.projection import fit_projection

INFERENCE_BATCH = 32
REPORT_CHUNK = 4096
CATEGORY_WEIGHT = 0.7
"""In an article's vector, times the share of all tokens that are in abstracts."""

ReaderEncoder = Callable[[Sequence[Rows]], Tensor]


class Corpus:
    def __init__(self, data: Dataset, model: Networks, tokenizer: ArticleTokenizer) -> None:
        self.data, self.model, self.tokenizer = data, model, tokenizer
        self.device = model.mft.centre.device
        fields = map(tokenizer.fields, data.articles)
        tokens, field_of = zip(*map(tokenizer.document, fields), strict=True)
        self.documents, self.document_fields = Ragged.of([*tokens]), Ragged.of([*field_of])
        self.gate_input = tokenizer.gate_input(data.articles)
        self._has_keyword = (self.gate_input.roles == SELECTABLE).any(1)
        self.vectors = torch.zeros(len(data.articles), model.config.width, device=self.device)

    def read_by(self, model: Networks) -> Self:
        """The same tokens and vectors, for another model around the same MFT and categories."""
        other = copy.copy(self)
        other.model = model
        return other

    def without(self, hidden: NDArray[np.bool_]) -> Self:
        """In which these articles have no tokens, and are in no history. Their vectors stay."""
        other, histories = copy.copy(self), self.data.histories
        other.data = replace(self.data, histories=histories.where(~hidden[histories.values]))
        other.gate_input = replace(self.gate_input, roles=self.gate_input.roles * ~hidden[:, None])
        other._has_keyword = self._has_keyword & ~hidden
        return other

    def history(self, impression: int) -> Rows:
        """The articles that the model reads: none, if not one of them has a keyword."""
        rows = self.data.histories[impression][-self.model.config.history :]
        return rows if self.readable(rows).any() else rows[:0]

    def readable(self, articles: Rows) -> NDArray[np.bool_]:
        """Which of them have a keyword."""
        return self._has_keyword[articles]

    def has_history(self) -> NDArray[np.bool_]:
        """For each impression, whether `history` has any article."""
        readable = self.data.histories.mapped(self._has_keyword)
        return readable.sums(last=self.model.config.history) > 0

    def is_labelled(self, impressions: Rows) -> bool:
        """False for simulated histories, which have no slates."""
        return bool(len(self.data.slates[impressions[0]]))

    def shuffled_articles(self) -> Rows:
        """The articles that have a keyword, in random order."""
        rows = np.flatnonzero(self._has_keyword)
        return rows[torch.randperm(len(rows)).numpy()]

    def padded(self, rows: Sequence[Rows]) -> tuple[Tensor, Tensor]:
        """Rows of unequal length as a matrix, and the mask of its real places."""
        values = torch.from_numpy(pad(rows)).to(self.device)
        lengths = torch.tensor([len(row) for row in rows], device=self.device)
        return values, torch.arange(values.shape[1], device=self.device) < lengths[:, None]

    def document_batch(self, articles: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """The MFT's tokens, fields and mask."""
        tokens, mask = self.padded([self.documents[row] for row in articles])
        return tokens, self.padded([self.document_fields[row] for row in articles])[0], mask

    def history_batch(self, histories: Sequence[Rows]) -> Histories:
        batch = Histories.stack([self.gate_input[rows] for rows in histories], self.device)
        return batch.trimmed(self.model.config.keywords)

    @torch.no_grad()
    def encode(self, articles: Rows, *, recentre: bool = False, progress: bool = False) -> None:
        """Fill `vectors` for these articles. `recentre` first fits the MFT's last step to them."""
        if not len(articles):
            return
        rows = articles[self.documents.lengths[articles].argsort(kind="stable")]
        mft = self.model.mft
        batches = np.array_split(rows, math.ceil(len(rows) / INFERENCE_BATCH))
        bar = tqdm(batches, "encode articles", disable=None if progress else True, mininterval=1)
        pooled = torch.cat([mft.pool(*self.document_batch(batch)) for batch in bar])
        if recentre:
            if mft.normalise:
                abstracts = np.mean(self.document_fields.values == TEXT_FIELDS.index("abstract"))
                weights = 1, self.model.config.middle_weight, CATEGORY_WEIGHT * float(abstracts)
                fit_projection(mft, pooled, weights)
            mft.centre.copy_(mft.projection @ pooled.mean(0))
        self.vectors[rows] = mft.finish(pooled)

    def gateformer(self, histories: Sequence[Rows]) -> Tensor:
        return self.model.gateformer(self.history_batch(histories))[0].vector

    def pooled(self, histories: Sequence[Rows]) -> Tensor:
        rows, mask = self.padded(histories)
        return self.model.pooled(self.vectors[rows], mask).vector

    def mean(self, histories: Sequence[Rows]) -> Tensor:
        """The untrained baseline: the mean of the history's vectors."""
        return torch.stack([self.vectors[rows].mean(0) for rows in histories])

    @torch.no_grad()
    def readers(self, encoder: ReaderEncoder, impressions: Rows) -> Tensor:
        """Each impression's `u`; zeros for a reader with no history."""
        histories = [self.history(impression) for impression in impressions]
        order = sorted(range(len(histories)), key=lambda index: len(histories[index]))
        order = [index for index in order if len(histories[index])]
        readers = self.vectors.new_zeros(len(histories), self.model.config.width)
        for start in range(0, len(order), INFERENCE_BATCH):
            batch = order[start : start + INFERENCE_BATCH]
            readers[batch] = encoder([histories[index] for index in batch])
        return readers

    def relevance(self, encoder: ReaderEncoder, impressions: Rows) -> list[Floats]:
        return self.slate_scores(self.readers(encoder, impressions), impressions)

    def slate_scores(self, readers: Tensor, impressions: Rows) -> list[Floats]:
        """⟨u, c⟩ / √d over each slate (eq. 10)."""
        readers = readers / math.sqrt(self.model.config.width)
        # A sum per row, unlike a matrix product, keeps equal articles tied wherever they stand.
        return [
            (self.vectors[self.data.slates[impression]] * reader).sum(-1).cpu().numpy()
            for impression, reader in zip(impressions, readers, strict=True)
        ]

    def report(self, encoder: ReaderEncoder, impressions: Rows) -> dict[str, float]:
        return metrics.report(
            (scores, self.data.labels[impression])
            for chunk in np.array_split(impressions, math.ceil(len(impressions) / REPORT_CHUNK))
            for impression, scores in zip(chunk, self.relevance(encoder, chunk), strict=True)
        )
