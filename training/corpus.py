"""A data set as a model sees it: tokens, article vectors, and batches of impressions."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from gateformer.wire import TEXT_FIELDS
from model_store.bundle import ENCODINGS, WEIGHTS, Bundle
from model_store.networks.gateformer import Histories, SkipPath
from model_store.networks.networks import Networks
from model_store.tokens import SELECTABLE, ArticleTokenizer, Floats
from training import metrics
from training.data.dataset import Dataset, Ragged, Rows
from training.projection import fit_projection

INFERENCE_BATCH = 32
REPORT_CHUNK = 4096
CATEGORY_WEIGHT = 0.7
"""In an article's vector, times the share of all tokens that are in abstracts."""

ReaderEncoder = Callable[[Sequence[Rows]], Tensor]
Items = TypeVar("Items", bound=Sequence[Any] | Rows)


class Corpus:
    def __init__(self, data: Dataset, model: Networks, tokenizer: ArticleTokenizer) -> None:
        self.data, self.model, self.tokenizer = data, model, tokenizer
        fields = map(tokenizer.fields, data.articles)
        tokens, field_of = zip(*map(tokenizer.document, fields), strict=True)
        self.documents, self.document_fields = Ragged.of([*tokens]), Ragged.of([*field_of])
        self.gate_input = tokenizer.gate_input(data.articles)
        self._has_keyword = (self.gate_input.roles == SELECTABLE).any(1)
        self.vectors = torch.zeros(len(data.articles), model.config.width, device=self.device)

    @property
    def device(self) -> torch.device:
        return self.model.mft.centre.device

    @property
    def skip(self) -> SkipPath:
        assert self.model.gateformer.skip, "a model that is trained end to end has none"
        return self.model.gateformer.skip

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

    def tensor(self, numbers: object) -> Tensor:
        return torch.as_tensor(numbers, dtype=torch.long, device=self.device)

    def padded(self, rows: Sequence[Rows]) -> tuple[Tensor, Tensor]:
        """Rows of unequal length as a matrix, and the mask of its real places."""
        values = self.tensor(pad_sequence([*map(torch.tensor, rows)], batch_first=True))
        lengths = self.tensor([len(row) for row in rows])
        return values, torch.arange(values.shape[1], device=self.device) < lengths[:, None]

    def document_batch(self, articles: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """The MFT's tokens, fields and mask."""
        tokens, mask = self.padded([self.documents[row] for row in articles])
        return tokens, self.padded([self.document_fields[row] for row in articles])[0], mask

    def history_batch(self, histories: Sequence[Rows]) -> Histories:
        batch = Histories.stack([self.gate_input[rows] for rows in histories], self.device)
        return batch.trimmed(self.model.config.keywords)

    def history_vectors(self, histories: Sequence[Rows]) -> tuple[Tensor, Tensor]:
        """[B, N, d], and its mask."""
        rows, mask = self.padded(histories)
        return self.vectors[rows], mask

    def by_length(self, articles: Rows) -> Rows:
        return articles[self.documents.lengths[articles].argsort(kind="stable")]

    @torch.no_grad()
    def encode(self, articles: Rows, *, recentre: bool = False, progress: bool = False) -> None:
        """Fill `vectors` for these articles. `recentre` first fits the MFT's last step to them."""
        if not len(articles):
            return
        rows, mft = self.by_length(articles), self.model.mft
        bar = tqdm(batches(rows), "encode articles", disable=None if progress else True)
        pooled = torch.cat([mft.pool(*self.document_batch(batch)) for batch in bar])
        if recentre:
            if mft.normalise:
                abstracts = np.mean(self.document_fields.values == TEXT_FIELDS.index("abstract"))
                weights = 1, self.model.config.middle_weight, CATEGORY_WEIGHT * float(abstracts)
                fit_projection(mft, pooled, weights)
            mft.centre.copy_(mft.projection @ pooled.mean(0))
        self.vectors[rows] = mft.finish(pooled)

    def encode_unseen(self, bundle: Bundle) -> None:
        """Take the bundle's vector for each text that it has; the MFT reads only the rest."""
        row_of = {article.text_hash: row for row, article in enumerate(bundle.articles())}
        rows = np.array([row_of.get(article.text_hash, -1) for article in self.data.articles])
        known = bundle.array(ENCODINGS)["vector"][rows[rows >= 0]]
        self.vectors[np.flatnonzero(rows >= 0)] = torch.from_numpy(known).to(self.device)
        self.encode(np.flatnonzero(rows < 0), progress=True)

    def gateformer(self, histories: Sequence[Rows]) -> Tensor:
        return self.model.gateformer(self.history_batch(histories))[0].vector

    def pooled(self, histories: Sequence[Rows]) -> Tensor:
        return self.model.pooled(*self.history_vectors(histories)).vector

    def mean(self, histories: Sequence[Rows]) -> Tensor:
        """The untrained baseline: the mean of the history's vectors."""
        return torch.stack([self.vectors[rows].mean(0) for rows in histories])

    @torch.no_grad()
    def readers(self, encoder: ReaderEncoder, impressions: Rows) -> Tensor:
        """Each impression's `u`; zeros for a reader with no history."""
        histories = [self.history(impression) for impression in impressions]
        readers = self.vectors.new_zeros(len(histories), self.vectors.shape[1])
        for batch in batches_by_length(histories):
            readers[batch] = encoder([histories[index] for index in batch])
        return readers

    def relevance(self, encoder: ReaderEncoder, impressions: Rows) -> Iterator[Floats]:
        for chunk in batches(impressions, REPORT_CHUNK):
            yield from self.slate_scores(self.readers(encoder, chunk), chunk)

    def slate_scores(self, readers: Tensor, impressions: Rows) -> list[Floats]:
        """⟨u, c⟩ / √d over each slate (eq. 10)."""
        readers = readers / math.sqrt(self.model.config.width)
        # A sum per row, unlike a matrix product, keeps equal articles tied wherever they stand.
        return [
            (self.vectors[self.data.slates[impression]] * reader).sum(-1).cpu().numpy()
            for impression, reader in zip(impressions, readers, strict=True)
        ]

    def report(self, encoder: ReaderEncoder, impressions: Rows) -> dict[str, float]:
        labels = (self.data.labels[impression] for impression in impressions)
        return metrics.report(zip(self.relevance(encoder, impressions), labels, strict=True))


def encoded_corpus(bundle: Bundle, data: Dataset, device: torch.device | str = "cpu") -> Corpus:
    """A bundle's view of data that it need not have been trained on."""
    model = Networks.load(bundle.config, bundle.path / WEIGHTS, device)
    corpus = Corpus(data, model, bundle.tokenizer)
    corpus.encode_unseen(bundle)
    return corpus


def batches(rows: Rows, most: int = INFERENCE_BATCH) -> list[Rows]:
    return np.array_split(rows, math.ceil(len(rows) / most))


def batches_by_length(histories: Sequence[Rows], size: int = INFERENCE_BATCH) -> list[list[int]]:
    """The places of those that are not empty. Like lengths save work on padding."""
    order = sorted(range(len(histories)), key=lambda index: len(histories[index]))
    order = [index for index in order if len(histories[index])]
    return [order[start : start + size] for start in range(0, len(order), size)]


def thinned(items: Items, most: int) -> Items:
    """Every n-th, with the least n that leaves no more than so many."""
    return items[:: math.ceil(len(items) / most) or 1]  # type: ignore[return-value]
