"""The gate on a CPU, with its convolution folded into tables (`Gate.fold`).

These are the loops that ONNX has no fused operator for. Numba compiles them once and caches them.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from model_store.tokens import PADDING, SELECTABLE, Floats, Ints

compiled = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})


@compiled
def read_articles(
    tables: Floats,
    query: Floats,
    tokens: Ints,
    roles: NDArray[np.uint8],
    context: Floats,
    articles: Floats,
) -> None:
    """Eq. 1 and 2: fill `context` [N, L, C] at real tokens, and `articles` [N, C]."""
    channels, zero, one = tables.shape[2], np.float32(0), np.float32(1)
    for article in range(tokens.shape[0]):
        length = 0
        while length < tokens.shape[1] and roles[article, length] != PADDING:
            length += 1
        pooled = articles[article]
        for channel in range(channels):
            pooled[channel] = zero
        highest, total = np.float32(-1e30), zero
        for place in range(length):
            left = tables[tokens[article, max(place - 1, 0)], 0]
            middle = tables[tokens[article, place], 1]
            right = tables[tokens[article, min(place + 1, length - 1)], 2]
            has_left, has_right = np.float32(place > 0), np.float32(place < length - 1)
            state, logit = context[article, place], zero
            for channel in range(channels):
                value = has_left * left[channel] + middle[channel] + has_right * right[channel]
                value = value if value > zero else zero
                state[channel] = value
                logit += value * query[channel]
            # A running softmax: what is summed so far shrinks when a higher logit comes.
            shrink, weight = one, np.exp(-abs(logit - highest))
            if logit > highest:
                shrink, weight, highest = weight, one, logit
            total = total * shrink + weight
            for channel in range(channels):
                pooled[channel] = pooled[channel] * shrink + weight * state[channel]
        scale = one / total if length else zero
        for channel in range(channels):
            pooled[channel] *= scale


@compiled
def choose_keywords(
    context: Floats,
    interest: Floats,
    roles: NDArray[np.uint8],
    keywords: int,
    chosen: Ints,
    beta: Floats,
) -> int:
    """Eq. 4 to 6: fill `chosen` [3, T] with article, place and position, and `beta` [T].

    Returns how many keywords were kept. A tie goes to the earlier token.
    """
    count, zero = 0, np.float32(0)
    interest_square = zero
    for channel in range(len(interest)):
        interest_square += interest[channel] * interest[channel]
    for article in range(roles.shape[0]):
        first, end = count, count + keywords
        for place in range(roles.shape[1]):
            if roles[article, place] != SELECTABLE:
                continue
            state, agreement, square = context[article, place], zero, zero
            for channel in range(len(interest)):
                agreement += state[channel] * interest[channel]
                square += state[channel] * state[channel]
            importance = agreement / max(np.sqrt(square * interest_square), np.float32(1e-12))
            slot = count
            while slot > first and beta[slot - 1] < importance:
                if slot < end:
                    beta[slot], chosen[1, slot] = beta[slot - 1], chosen[1, slot - 1]
                slot -= 1
            if slot < end:
                beta[slot], chosen[1, slot] = importance, place
                count = min(count + 1, end)
        total = zero
        for slot in range(first, count):
            beta[slot] = np.exp(beta[slot])
            total += beta[slot]
        for slot in range(first, count):
            beta[slot] /= total
            chosen[0, slot] = article
            chosen[2, slot] = (roles.shape[0] - 1 - article) * keywords + slot - first
    return count
