"""Rules that choose an article's keywords with no gate. Each scores the tokens [articles, L]."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import regex
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from gateformer.wire import TEXT_FIELDS
from gateformer.wire.article import Article
from model_store.tokens import CONTEXT, SELECTABLE, GateInput, Span
from training.corpus import Corpus
from training.data.mind import entity_names
from training.experiments.inputs import tokenized
from training.experiments.measures import bm25
from training.experiments.study import Study
from training.stages.backbone import from_hub

Filter = Callable[[Study, Corpus], NDArray[Any]]
TAGGER = "dslim/bert-base-NER"
TAGGED_TOKENS = 64
BATCH = 64


def restricted(rows: GateInput, scores: NDArray[Any], keywords: int) -> GateInput:
    """Only each article's best tokens stay selectable. A tie goes to the earlier one."""
    selectable = rows.roles == SELECTABLE
    ranks = np.where(selectable, -scores, np.inf).argsort(kind="stable").argsort()
    roles = np.where(selectable & (ranks >= keywords), CONTEXT, rows.roles)
    return replace(rows, roles=roles.astype(np.uint8))


def first(study: Study, corpus: Corpus) -> NDArray[Any]:
    return np.zeros(corpus.gate_input.tokens.shape)


def random(study: Study, corpus: Corpus) -> NDArray[Any]:
    return torch.rand(corpus.gate_input.tokens.shape).numpy()


def rarest(study: Study, corpus: Corpus) -> NDArray[Any]:
    return bm25(corpus.gate_input)


@torch.no_grad()
def keybert(study: Study, corpus: Corpus) -> NDArray[Any]:
    """KeyBERT's rule: the cosine between a token that is encoded alone and its whole article."""
    frozen = study.frozen("mft").whole
    distinct, numbers = np.unique(corpus.gate_input.tokens, return_inverse=True)
    documents = [frozen.tokenizer.document(([token], [], [])) for token in distinct.tolist()]
    batches = torch.tensor(documents, device=frozen.device).split(BATCH)
    alone = torch.cat([frozen.model.mft(b[:, 0], b[:, 1], b[:, 0] >= 0) for b in batches])
    columns = numbers.reshape(corpus.gate_input.tokens.shape).T
    return torch.stack([(alone[c] * frozen.vectors).sum(1) for c in columns], 1).cpu().numpy()


def entity(study: Study, corpus: Corpus) -> NDArray[Any]:
    """Tokens inside an entity: as MIND's columns name them or, if none does, as a tagger finds."""
    articles = corpus.data.articles
    names = {id_: found for split in study.splits for id_, found in entity_names(split).items()}
    if any(names.values()):
        entities = [[*_named(article, names.get(article.id, []))] for article in articles]
    else:
        tagger = study.weights.get("entity", TAGGER)
        entities = _tagged(articles, tagger, corpus.device)
        study.claim_weights("entity", tagger)
    scores = np.zeros(corpus.gate_input.tokens.shape)
    for row, article, spans in zip(scores, articles, entities, strict=True):
        for place, (field, start, end) in enumerate(corpus.tokenizer.spans(article)):
            row[place] = any(s.field == field and s.start < end and start < s.end for s in spans)
    return scores


def _named(article: Article, names: list[str]) -> Iterator[Span]:
    for field in TEXT_FIELDS if names else ():
        for match in regex.finditer(
            r"(?<!\w)\L<names>(?!\w)", getattr(article, field), names=names
        ):
            yield Span(field, *match.span())


@torch.no_grad()
def _tagged(articles: list[Article], name: str, device: torch.device) -> list[list[Span]]:
    network, tokenizer = from_hub(name, "AutoModelForTokenClassification")
    network.to(device)
    texts = [
        (text, row, field)
        for row, article in enumerate(articles)
        for field in ("title", "abstract")
        if (text := getattr(article, field))
    ]
    texts.sort(key=lambda entry: len(entry[0]))
    entities: list[list[Span]] = [[] for _ in articles]
    for start in tqdm(range(0, len(texts), BATCH), "tag entities", mininterval=1, disable=None):
        batch = texts[start : start + BATCH]
        inputs = tokenized(tokenizer, [text for text, _, _ in batch], TAGGED_TOKENS)
        labels = network(**inputs.to(device)).logits.argmax(-1)
        for line, place in (labels != network.config.label2id.get("O", 0)).nonzero().tolist():
            _, row, field = batch[line]
            entities[row].append(Span(field, *inputs[line].offsets[place]))
    return entities
