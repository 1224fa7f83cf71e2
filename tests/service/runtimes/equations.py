"""Both reader encoders, written out again from their equations for one history at a time.

This shares no code with the networks, and has no batches, padding or folding to get wrong.
"""

import math
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from model_store.bundle import WEIGHTS
from model_store.tokens import PADDING, SELECTABLE


class Keyword(NamedTuple):
    article: int
    rank: int
    place: int
    beta: float


class Equations:
    def __init__(self, bundle):
        self.config = bundle.config
        self.w = {name: w.astype(float) for name, w in load_file(bundle.path / WEIGHTS).items()}

    def keywords(self, history):
        """GateFormer eq. 1 to 6."""
        w, gate, contexts = self.w, "gateformer.gate", []
        state = cell = np.zeros(self.config.channels)
        for tokens, roles in zip(history.tokens, history.roles, strict=True):
            words = np.pad(w["mft.words.weight"][tokens[roles != PADDING]], [(1, 1), (0, 0)])
            windows = np.stack([words[:-2], words[1:-1], words[2:]], axis=-1)
            context = np.einsum("ldw,cdw->lc", windows, w[f"{gate}.convolution.weight"])
            contexts.append(context := np.maximum(context + w[f"{gate}.convolution.bias"], 0))
            article = softmax(context @ w[f"{gate}.query"]) @ context
            gates = sum(
                w[f"{gate}.lstm.weight_{kind}_l0"] @ value + w[f"{gate}.lstm.bias_{kind}_l0"]
                for kind, value in {"ih": article, "hh": state}.items()
            )
            admit, forget, candidate, emit = np.split(gates, 4)
            cell = sigmoid(forget) * cell + sigmoid(admit) * np.tanh(candidate)
            state = sigmoid(emit) * np.tanh(cell)

        kept = []
        for article, context in enumerate(contexts):
            importance = unit(context) @ unit(state)
            selectable = np.flatnonzero(history.roles[article] == SELECTABLE)
            places = sorted(selectable, key=lambda j: -importance[j])[: self.config.keywords]
            betas = softmax(importance[places])
            kept += [Keyword(article, n, place, betas[n]) for n, place in enumerate(places)]
        return kept

    def gateformer(self, history):
        """GateFormer eq. 6 to 8, with the skip path unless the model is end to end."""
        w, config = self.w, self.config
        articles, ranks, places, beta = map(np.array, zip(*self.keywords(history), strict=True))
        tokens, beta = history.tokens[articles, places], beta[:, None]
        positions = (len(history) - 1 - articles) * config.keywords + ranks
        words = config.keyword_gain * beta * w["mft.words.weight"][tokens]
        if config.end_to_end:
            states = self._transformer("mft.transformer", words, positions)
            return self._linear("gateformer.head", softmax(states @ w["mft.query"]) @ states)
        topics = w["gateformer.skip.categories"][history.categories[articles]]
        topics += beta * w["gateformer.skip.words"][tokens]
        states = self._transformer("gateformer.transformer", words + 2 * topics, positions)
        pooled = softmax(states @ w["gateformer.query"]) @ np.hstack([states, topics])
        return self._scaled("gateformer.head", pooled)

    def pooled(self, vectors):
        logits = np.tanh(self._linear("pooled.hidden", vectors)) @ self.w["pooled.query.weight"][0]
        return self._scaled("pooled.head", softmax(logits) @ vectors)

    def _transformer(self, name, words, positions):
        places = self.w[f"{name}.positions.weight"][positions] + self.w[f"{name}.fields.weight"][0]
        states, heads = self._norm(f"{name}.norm", words + places), self.config.reader_layer.heads
        for layer in (f"{name}.layers.{n}" for n in range(self.config.reader_depth)):
            parts = np.hsplit(self._linear(f"{layer}.qkv", states), 3 * heads)
            attended = [
                softmax(query @ key.T / math.sqrt(key.shape[1])) @ value
                for query, key, value in (parts[head::heads] for head in range(heads))
            ]
            mixed = self._linear(f"{layer}.mix", np.hstack(attended))
            states = self._norm(f"{layer}.mix_norm", states + mixed)
            inner = self._linear(f"{layer}.up", states)
            inner *= (1 + np.vectorize(math.erf)(inner / math.sqrt(2))) / 2
            states = self._norm(f"{layer}.down_norm", states + self._linear(f"{layer}.down", inner))
        return states

    def _linear(self, name, values):
        return values @ self.w[f"{name}.weight"].T + self.w[f"{name}.bias"]

    def _norm(self, name, values):
        centred = values - values.mean(1, keepdims=True)
        scaled = centred / centred.std(1, keepdims=True)
        return scaled * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]

    def _scaled(self, head, pooled):
        return np.exp(self.w[f"{head}.log_length"]) * unit(self._linear(head, pooled))


def softmax(logits):
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
