"""The tuned CPU path: the folded gate, then an int8 transformer in ONNX Runtime."""

import mmap
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import OrtValue

from model_store import bundle as files
from model_store import flops
from model_store.bundle import SKIP_WORDS, WORDS, Bundle
from model_store.tokens import Floats, GateInput, Ints
from service.runtimes.base import EncodedReader, Keywords, Runtime, Split
from service.runtimes.folded_gate import choose_keywords, read_articles, run_lstm

LSTM = "gateformer.gate.lstm"
BATCH_FLOPS = 4e9
"""Some tens of milliseconds: about 25 readers of `small`, and one of `paper`."""


def open_session(
    path: Path, tables: Mapping[str, OrtValue] | None = None, arena: bool = True
) -> onnxruntime.InferenceSession:
    """An arena makes calls quicker, and never gives back what the largest of them took."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    for name, table in (tables or {}).items():
        options.add_initializer(name, table)
    options.enable_cpu_mem_arena = arena
    options.enable_mem_pattern = False  # it would keep a plan for every length
    return onnxruntime.InferenceSession(
        path,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # see `Graph.normalised`
    )


class OnnxRuntime(Runtime):
    folded = True

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        config = bundle.config
        self.token_budget = int(BATCH_FLOPS * 100 / flops.transformer(config, 100))
        self._tables = bundle.gate_tables
        self._query = bundle.weight("gateformer.gate.query")
        self._context = np.empty((config.history, config.tokens, config.channels), np.float32)
        self._inputs = np.ascontiguousarray(bundle.weight(f"{LSTM}.weight_ih_l0").T)
        self._recurrent = np.ascontiguousarray(bundle.weight(f"{LSTM}.weight_hh_l0").T)
        self._bias = bundle.weight(f"{LSTM}.bias_ih_l0") + bundle.weight(f"{LSTM}.bias_hh_l0")
        # Mapped here, so that both sessions share one mapping and `warm_up` can reach it.
        names = [WORDS] if config.end_to_end else [WORDS, SKIP_WORDS]
        self._mapped = {name: bundle.weight(name) for name in names}
        self._values = {name: OrtValue.ortvalue_from_numpy(self._mapped[name]) for name in names}
        self.reader_session = open_session(bundle.path / files.reader_graph("int8"), self._values)
        words = {WORDS: self._values[WORDS]}
        self._mft = open_session(bundle.path / files.MFT_GRAPH, words, arena=False)

    def warm_up(self) -> None:
        """Also touch every page of the tables, or each new word would cost a reader a fault."""
        for table in (self._tables, *self._mapped.values()):
            table.ravel()[:: mmap.PAGESIZE // table.itemsize].max()
        super().warm_up()

    def read(self, histories: Sequence[GateInput], split: bool = False) -> list[EncodedReader]:
        # One at a time: int8 activations are scaled per call, so batch mates would move a score.
        return [self._read(history, split) for history in histories]

    def run_mft(self, tokens: Ints, fields: Ints) -> Floats:
        positions = np.indices(tokens.shape, np.int32)[1]
        inputs = {"tokens": tokens, "fields": fields, "positions": positions}
        vectors: Floats = self._mft.run(None, inputs)[0]
        return vectors

    def _read(self, history: GateInput, split: bool) -> EncodedReader:
        began = time.perf_counter()
        keywords, positions = self._gate(history)
        gated = time.perf_counter()
        inputs = {
            "tokens": history.tokens[keywords.articles, keywords.places][None],
            "positions": positions[None],
            "categories": history.categories[keywords.articles][None],
            "beta": keywords.beta[None],
        }
        names = ["vector", "weights", "features", "gain"] if split else ["vector"]
        vector, *rest = (output[0] for output in self.reader_session.run(names, inputs))
        seconds = {"gate": gated - began, "transformer": time.perf_counter() - gated}
        return EncodedReader(vector, keywords, Split.of(*rest) if split else None, seconds)

    def _gate(self, history: GateInput) -> tuple[Keywords, Ints]:
        config, roles = self.bundle.config, history.roles
        articles = np.empty((len(history), config.channels), np.float32)
        read_articles(self._tables, self._query, history.tokens, roles, self._context, articles)
        interest, cell = np.zeros((2, config.channels), np.float32)
        run_lstm(articles @ self._inputs + self._bias, self._recurrent, interest, cell)
        chosen = np.empty((3, len(history) * config.keywords), np.int32)
        beta = np.empty(chosen.shape[1], np.float32)
        count = choose_keywords(self._context, interest, roles, config.keywords, chosen, beta)
        return Keywords(chosen[0, :count], chosen[1, :count], beta[:count]), chosen[2, :count]
