"""`Gate.forward` as launches of the Triton kernels. Nothing here waits for the device."""

import torch
from torch import Tensor
from torch.nn import functional
from triton import cdiv, next_power_of_2

from model_store.networks.gate import Gate
from service.runtimes.cuda import kernels

LSTM_UNITS = 2
"""Hidden units per program. With so few, and one warp, a step compiles to no barrier at all."""


class FusedGate:
    @torch.no_grad()
    def __init__(self, gate: Gate, words: Tensor) -> None:
        """The gate and the word table [V, d] are on the device already."""
        lstm = dict(gate.lstm.named_parameters())
        self._keywords, self._channels = gate.keywords, len(gate.query)
        self._tables, self._query = gate.fold(words), gate.query.clone()
        self._input_weights = lstm["weight_ih_l0"].clone()
        self._state_weights = lstm["weight_hh_l0"].clone()
        self._bias = lstm["bias_ih_l0"] + lstm["bias_hh_l0"]

    def __call__(self, tokens: Tensor, roles: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        """Contiguous tokens and roles [B, N, L] and lengths [B] → places, kept, beta [B, N, K]."""
        readers, history, length = tokens.shape
        sizes = {
            "L": length,
            "C": self._channels,
            "BLOCK_L": next_power_of_2(length),
            "BLOCK_C": next_power_of_2(self._channels),
            "num_warps": 8,
        }
        articles = self._tables.new_empty(readers, history, self._channels)
        kernels.pool_articles[(readers * history,)](
            self._tables, tokens, roles, self._query, articles, **sizes
        )
        states = self._last_states(articles, lengths)
        selection = tuple(
            tokens.new_empty((readers, history, self._keywords), dtype=kind)
            for kind in (torch.int64, torch.bool, torch.float32)
        )
        sizes |= {"K": self._keywords, "BLOCK_K": next_power_of_2(self._keywords)}
        kernels.choose_keywords[(history, readers)](
            self._tables, tokens, roles, states, *selection, **sizes
        )
        return selection

    def _last_states(self, articles: Tensor, lengths: Tensor) -> Tensor:
        """articles [B, N, C] → the hidden state and the cell after each history [B, 2, C].

        The recurrent matrix, 360 kB at 150 channels, fits in neither the registers nor the shared
        memory of one processor. So several share each step, and the gap between two launches of a
        CUDA graph is their barrier.
        """
        readers, steps, channels = articles.shape
        inputs = functional.linear(articles, self._input_weights, self._bias)
        before = articles.new_zeros(readers, 2, channels)
        after = torch.empty_like(before)
        launch = kernels.lstm_step[(readers, cdiv(channels, LSTM_UNITS))]
        sizes = {"C": channels, "BLOCK_C": next_power_of_2(channels), "UNITS": LSTM_UNITS}
        operands = inputs, self._state_weights, lengths
        for step in range(steps):
            launch(*operands, before, after, step, steps, **sizes, num_warps=1)
            before, after = after, before
        return before
