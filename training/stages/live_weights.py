"""Learn how much trend and freshness add to a score, by replaying the log."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from model_store import live
from model_store.config import LiveWeights
from training.data.dataset import Dataset, Rows

EVENT_DELAY = 300
"""Seconds before an impression reaches the counts, so that none sees its own clicks."""
PRIOR_SPREAD = 0.5
"""How far a weight is expected to lie from its default. With little data it stays near it."""


def fit_live_weights(data: Dataset, valid: Rows, relevance: list[Any]) -> LiveWeights:
    """Fit on the held-out impressions, in time order, where relevance has not seen the clicks."""
    default = LiveWeights()
    contests = []
    for impression, scores, signals in zip(valid, relevance, replay(data, valid), strict=True):
        terms, clicked = np.column_stack([scores, signals]), data.labels[impression]
        contests.append(torch.tensor(terms[clicked].mean(0) - terms[~clicked]))
    margins = pad_sequence(contests, batch_first=True)
    real = torch.arange(margins.shape[1]) < torch.tensor([len(c) for c in contests])[:, None]

    prior = torch.tensor([default.trend, default.freshness], dtype=margins.dtype)
    weights = prior.clone().requires_grad_()
    log_scale = margins.new_zeros((), requires_grad=True)
    optimiser = torch.optim.LBFGS([weights, log_scale], line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        lead = log_scale.exp() * (margins[..., 0] + margins[..., 1:] @ weights)
        clicks = torch.nn.functional.softplus((-lead).masked_fill(~real, -math.inf).logsumexp(1))
        total = clicks.sum() + ((weights - prior) / PRIOR_SPREAD).square().sum() / 2
        total.backward()  # type: ignore[no-untyped-call]
        return total

    optimiser.step(loss)  # type: ignore[no-untyped-call]
    trend, freshness = (round(weight, 3) for weight in weights.clamp_min(0).tolist())
    return LiveWeights(trend=trend, freshness=freshness)


def replay(data: Dataset, impressions: Rows) -> Iterator[NDArray[Any]]:
    """Trend and freshness [slate, 2] as the service would have had them at each impression."""
    published = data.dates("published_at")
    counts, totals = np.zeros((len(data.articles), 2)), np.zeros(2)
    order = data.times.argsort(kind="stable")
    order = order[data.times[order] >= data.times[impressions[0]] - live.TREND_WINDOW]
    counted, reference = 0, data.times[order[0]]
    for impression in impressions:
        now = data.times[impression]
        if now - reference > live.TREND_WINDOW:
            counts, totals = (part * live.decay(now - reference) for part in (counts, totals))
            reference = now
        while data.times[order[counted]] <= now - EVENT_DELAY:
            past, counted = order[counted], counted + 1
            clicked = data.labels[past]
            events = np.column_stack([np.ones(len(clicked)), clicked])
            events *= live.decay(reference - data.times[past])
            counts[data.slates[past]] += events
            totals += events.sum(0)
        slate, faded = data.slates[impression], live.decay(now - reference)
        trend = live.trend(counts[slate] * faded, totals * faded)
        yield np.column_stack([trend, live.freshness(now - published[slate])])
