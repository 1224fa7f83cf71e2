"""The gate's equations as Triton kernels, in float32. Every tensor is contiguous.

A block's sides are powers of two, so L, C and K each come with the block size that covers them.
"""

# mypy: disable-error-code="untyped-decorator"

import triton
import triton.language as tl

from model_store import tokens as roles_of

PADDING = tl.constexpr(roles_of.PADDING)
SELECTABLE = tl.constexpr(roles_of.SELECTABLE)


@triton.jit
def pool_articles(
    tables: tl.tensor,
    tokens: tl.tensor,
    roles: tl.tensor,
    query: tl.tensor,
    articles: tl.tensor,
    L: tl.constexpr,
    C: tl.constexpr,
    BLOCK_L: tl.constexpr,
    BLOCK_C: tl.constexpr,
) -> None:
    """Eq. 1 and 2, one program per article: fill `articles` [B·N, C]."""
    article = tl.program_id(0)
    place, channel = tl.arange(0, BLOCK_L), tl.arange(0, BLOCK_C)
    tokens, roles = tokens + article * L, roles + article * L
    context = _context(tables, tokens, roles, place, channel, L, C)
    real = tl.load(roles + place, mask=place < L, other=PADDING) != PADDING
    direction = tl.load(query + channel, mask=channel < C, other=0.0)
    weights = _masked_softmax(tl.sum(context * direction[None, :], axis=1), real)
    pooled = tl.sum(context * weights[:, None], axis=0)
    tl.store(articles + article * C + channel, pooled, mask=channel < C)


@triton.jit(do_not_specialize=["step", "steps"])
def lstm_step(
    inputs: tl.tensor,
    weights: tl.tensor,
    lengths: tl.tensor,
    before: tl.tensor,
    after: tl.tensor,
    step: tl.tensor,
    steps: tl.tensor,
    C: tl.constexpr,
    BLOCK_C: tl.constexpr,
    UNITS: tl.constexpr,
) -> None:
    """One step of eq. 3, one program per reader and UNITS hidden units.

    `inputs` [B, N, 4C] already holds the input's product and both biases, and `weights` [4C, C] is
    the recurrent matrix. `before` and `after` [B, 2, C] hold the hidden state, then the cell. Past
    the end of a history both are carried over, so padding never reaches the last state.
    """
    reader = tl.program_id(0)
    unit, channel = tl.program_id(1) * UNITS + tl.arange(0, UNITS), tl.arange(0, BLOCK_C)
    before, after = before + reader * 2 * C, after + reader * 2 * C
    inputs += (reader * steps + step) * 4 * C
    exists = unit < C

    # No load depends on another, and all come first, so that their latencies overlap.
    rows = weights + unit[:, None] * C + channel[None, :]
    inside = exists[:, None] & (channel < C)[None, :]
    admit_rows = tl.load(rows, mask=inside, other=0.0)
    retain_rows = tl.load(rows + C * C, mask=inside, other=0.0)
    update_rows = tl.load(rows + 2 * C * C, mask=inside, other=0.0)
    emit_rows = tl.load(rows + 3 * C * C, mask=inside, other=0.0)
    admit = tl.load(inputs + unit, mask=exists, other=0.0)
    retain = tl.load(inputs + C + unit, mask=exists, other=0.0)
    update = tl.load(inputs + 2 * C + unit, mask=exists, other=0.0)
    emit = tl.load(inputs + 3 * C + unit, mask=exists, other=0.0)
    # Loaded in the rows' own shape, or the compiler moves every row to this vector's layout.
    state = tl.load(before + 0 * unit[:, None] + channel[None, :], mask=inside, other=0.0)
    old_hidden = tl.load(before + unit, mask=exists, other=0.0)
    old_cell = tl.load(before + C + unit, mask=exists, other=0.0)
    running = step < tl.load(lengths + reader)

    admit += tl.sum(admit_rows * state, axis=1)
    retain += tl.sum(retain_rows * state, axis=1)
    update += tl.sum(update_rows * state, axis=1)
    emit += tl.sum(emit_rows * state, axis=1)
    cell = tl.sigmoid(retain) * old_cell + tl.sigmoid(admit) * _tanh(update)
    hidden = tl.sigmoid(emit) * _tanh(cell)
    tl.store(after + unit, tl.where(running, hidden, old_hidden), mask=exists)
    tl.store(after + C + unit, tl.where(running, cell, old_cell), mask=exists)


@triton.jit
def choose_keywords(
    tables: tl.tensor,
    tokens: tl.tensor,
    roles: tl.tensor,
    states: tl.tensor,
    places: tl.tensor,
    kept: tl.tensor,
    beta: tl.tensor,
    L: tl.constexpr,
    C: tl.constexpr,
    K: tl.constexpr,
    BLOCK_L: tl.constexpr,
    BLOCK_C: tl.constexpr,
    BLOCK_K: tl.constexpr,
) -> None:
    """Eq. 4 to 6 on a grid of (N, B): fill `places`, `kept` and `beta` [B, N, K].

    `states` [B, 2, C] is the LSTM's last. The context is looked up again instead of being stored.
    """
    reader = tl.program_id(1)
    article = reader * tl.num_programs(0) + tl.program_id(0)
    place, channel, rank = tl.arange(0, BLOCK_L), tl.arange(0, BLOCK_C), tl.arange(0, BLOCK_K)
    tokens, roles = tokens + article * L, roles + article * L
    context = _context(tables, tokens, roles, place, channel, L, C)
    interest = tl.load(states + reader * 2 * C + channel, mask=channel < C, other=0.0)
    norms = tl.sqrt(tl.sum(context * context, axis=1)) * tl.sqrt(tl.sum(interest * interest, 0))
    importance = tl.sum(context * interest[None, :], axis=1) / tl.maximum(norms, 1e-12)

    # A cosine is at least -1. Below it come the unselectable tokens, then those already taken.
    selectable = tl.load(roles + place, mask=place < L, other=PADDING) == SELECTABLE
    left = tl.where(selectable, importance, -2.0)
    chosen, values = tl.zeros([BLOCK_K], tl.int32), tl.full([BLOCK_K], -2.0, tl.float32)
    for turn in tl.static_range(K):
        highest = tl.max(left, axis=0)
        earliest = tl.min(tl.where(left == highest, place, L - 1), axis=0)
        chosen = tl.where(rank == turn, earliest, chosen)
        values = tl.where(rank == turn, highest, values)
        left = tl.where(place == earliest, -3.0, left)

    found, slot = values > -2.0, article * K + rank
    tl.store(places + slot, chosen.to(tl.int64), mask=rank < K)
    tl.store(kept + slot, found, mask=rank < K)
    tl.store(beta + slot, _masked_softmax(values, found), mask=rank < K)


@triton.jit
def _context(
    tables: tl.tensor,
    tokens: tl.tensor,
    roles: tl.tensor,
    place: tl.tensor,
    channel: tl.tensor,
    L: tl.constexpr,
    C: tl.constexpr,
) -> tl.tensor:
    """Eq. 1 for one article from the tables [V, 3, C] of `Gate.fold` → [BLOCK_L, BLOCK_C]."""
    total = _look_up(tables, tokens, roles, place - 1, channel, L, C)
    total += _look_up(tables + C, tokens, roles, place, channel, L, C)
    total += _look_up(tables + 2 * C, tokens, roles, place + 1, channel, L, C)
    return tl.maximum(total, 0.0)


@triton.jit
def _look_up(
    table: tl.tensor,
    tokens: tl.tensor,
    roles: tl.tensor,
    place: tl.tensor,
    channel: tl.tensor,
    L: tl.constexpr,
    C: tl.constexpr,
) -> tl.tensor:
    """The rows of the tokens at these places; zeros at padding and past the article's ends."""
    inside = (place >= 0) & (place < L)
    real = tl.load(roles + place, mask=inside, other=PADDING) != PADDING
    token = tl.load(tokens + place, mask=inside, other=0).to(tl.int64)
    cells = table + token[:, None] * (3 * C) + channel[None, :]
    return tl.load(cells, mask=real[:, None] & (channel < C)[None, :], other=0.0)


@triton.jit
def _masked_softmax(logits: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """Zeros where the mask is false, even if that is everywhere."""
    logits = tl.where(mask, logits, -1e30)
    weights = tl.exp(logits - tl.max(logits, axis=0))
    return tl.where(mask, weights / tl.sum(weights, axis=0), 0.0)


@triton.jit
def _tanh(value: tl.tensor) -> tl.tensor:
    """Triton has tanh only in libdevice, which its interpreter cannot run."""
    return 2.0 * tl.sigmoid(2.0 * value) - 1.0
