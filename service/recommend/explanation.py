"""Split each relevance into the words of the history that it came from."""

import math
from typing import Any

import numpy as np
import orjson

from model_store.bundle import Bundle
from model_store.tokens import Floats
from model_store.words import whole_word
from service.catalogue.answers import check_size
from service.recommend.history import History
from service.recommend.job import Answer
from service.recommend.readers import ReaderState
from service.runtimes.base import Keywords

VALUE_BYTES = len(',"value":0.01234567890123456')


class Explainer:
    def __init__(self, bundle: Bundle) -> None:
        self._tokenizer = bundle.tokenizer
        self._heads = {
            encoder: tuple(bundle.weight(f"{encoder}.head.{part}") for part in ("weight", "bias"))
            for encoder in ("gateformer", "pooled")
        }

    def explain(
        self, reader: ReaderState, items: list[Answer], vectors: Floats
    ) -> list[dict[str, Any]]:
        """Split each item's relevance. Returns the history with its keywords."""
        articles, encoded = reader.history.articles, reader.encoded
        shown = [{"id": a.id, "title": a.title, "keywords": []} for a in articles]
        if encoded is None:
            for item in items:
                item |= {"contributions": [], "baseline": 0.0}
            return shown
        assert encoded.split is not None

        texts: list[str | None]
        ids: list[str | None]
        if encoded.keywords is None:
            texts, ids = [None] * len(articles), [article.id for article in articles]
            shares = encoded.split.shares
        else:
            words, word_of_token = self._words(reader.history, encoded.keywords)
            texts, ids = [word["word"] for _, word in words], [articles[i].id for i, _ in words]
            shares = np.zeros((len(words), encoded.split.shares.shape[1]), np.float32)
            np.add.at(shares, word_of_token, encoded.split.shares)
            for index, word in sorted(words, key=lambda entry: -entry[1]["weight"]):
                shown[index]["keywords"].append(word)  # type: ignore[attr-defined]

        weight, bias = self._heads[reader.query.encoder]
        scaled = vectors / math.sqrt(vectors.shape[1])
        values, baselines = scaled @ weight @ shares.T, encoded.split.gain * (scaled @ bias)
        sources = [{"word": t, "article_id": id_} for t, id_ in zip(texts, ids, strict=True)]
        check_size(len(items) * (len(orjson.dumps(sources)) + VALUE_BYTES * len(sources)))
        columns = values.tolist(), (-values).argsort(1).tolist(), baselines.tolist()
        for item, row, order, baseline in zip(items, *columns, strict=True):
            parts = [{"word": texts[i], "article_id": ids[i], "value": row[i]} for i in order]
            item |= {"contributions": parts, "baseline": baseline}
        return shown

    def _words(
        self, history: History, keywords: Keywords
    ) -> tuple[list[tuple[int, dict[str, Any]]], list[int]]:
        """Whole words with their article's index, and each token's word. Pieces of one merge."""
        words: list[tuple[int, dict[str, Any]]] = []
        number_of: dict[tuple[int, str, int], int] = {}
        word_of_token = []
        for index, place, beta in zip(
            keywords.articles.tolist(), keywords.places, keywords.beta.tolist(), strict=True
        ):
            field, *token = history.spans[index][place]
            text = self._tokenizer.readable(history.articles[index], field)
            start, end = whole_word(text, *token)
            number = number_of.setdefault((index, field, start), len(words))
            if number == len(words):
                word = {"word": text[start:end], "weight": 0.0, "field": field}
                words.append((index, word | {"start": start, "end": end}))
            words[number][1]["weight"] += beta
            word_of_token.append(number)
        return words, word_of_token
