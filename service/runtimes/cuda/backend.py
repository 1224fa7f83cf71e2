"""What the two GPU backends share: histories in, fixed-shape batches, vectors out."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gateformer.errors import InputError
from model_store.config import ModelConfig
from model_store.tokens import Floats, GateInput, Ints
from service.runtimes.base import EncodedReader, Outputs
from service.runtimes.cuda.batches import Buckets, Shape
from service.runtimes.index import Index


class Backend(ABC):
    """A model on a device. It needs no bundle, so it also runs on weights made on the spot."""

    def __init__(self, config: ModelConfig, sizes: Sequence[int]) -> None:
        self.config = config
        self.buckets = Buckets(config.history, sizes)
        self.token_budget = max(sizes) * config.history * config.keywords

    def read(self, histories: Sequence[GateInput], split: bool = False) -> list[EncodedReader]:
        """As `Runtime.read`, for any number of histories."""
        results: dict[int, EncodedReader] = {}
        for shape, members in self.buckets.plan([len(history) for history in histories]):
            began = time.perf_counter()
            outputs = self.run(shape, [histories[member] for member in members], split)
            # The host waits only once, so the gate's time cannot be told from the transformer's.
            seconds = {"transformer": (time.perf_counter() - began) / len(members)}
            results.update(zip(members, outputs.readers(len(members), seconds), strict=True))
        return [results[reader] for reader in range(len(histories))]

    @abstractmethod
    def run(self, shape: Shape, histories: Sequence[GateInput], split: bool) -> Outputs:
        """The gate and the transformer over histories that fit this shape."""

    @abstractmethod
    def run_mft(self, tokens: Ints, fields: Ints) -> Floats:
        """As `Runtime.run_mft`. Any thread may call it at any time."""

    @abstractmethod
    def new_index(self) -> Index: ...


@contextmanager
def starting(what: str, advice: str) -> Iterator[None]:
    """Drivers, compilers and providers fail in many types and many lines. Make it one of each."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:400] or type(error).__name__
        raise InputError(f"--device cuda: {what} failed to start ({reason}); {advice}") from error
