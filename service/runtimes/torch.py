"""The reference: the networks as they were trained, in eager float32 PyTorch."""

import time
from collections.abc import Sequence

import torch

from model_store.bundle import WEIGHTS, Bundle
from model_store.networks.gateformer import Histories
from model_store.networks.networks import Networks
from model_store.tokens import Floats, GateInput, Ints
from service.runtimes.base import EncodedReader, Outputs, Runtime, Terms


class TorchRuntime(Runtime):
    folded = False

    def __init__(self, bundle: Bundle, device: str = "cpu") -> None:
        super().__init__(bundle)
        self.device = device
        self.model = Networks.load(bundle.config, bundle.path / WEIGHTS, device)

    @torch.inference_mode()
    def read(self, histories: Sequence[GateInput], split: bool = False) -> list[EncodedReader]:
        network = self.model.gateformer
        began = time.perf_counter()
        batch = Histories.stack(histories, self.device)
        _, places, kept, beta = network.select(batch)
        gated = time.perf_counter()
        outputs = network.read(batch, places, kept, beta)
        vectors, weights, features, gains = (output.cpu().numpy() for output in outputs)
        times = {"gate": gated - began, "transformer": time.perf_counter() - gated}
        seconds = {stage: spent / len(histories) for stage, spent in times.items()}

        terms = Terms(weights, features, gains, kept.flatten(1).cpu().numpy()) if split else None
        results = Outputs(vectors, places.int().cpu().numpy(), beta.cpu().numpy(), terms)
        return list(results.readers(len(histories), seconds))

    @torch.inference_mode()
    def run_mft(self, tokens: Ints, fields: Ints) -> Floats:
        ids, field_of = (torch.from_numpy(part).to(self.device) for part in (tokens, fields))
        vectors: Floats = self.model.mft(ids, field_of, ids >= 0).cpu().numpy()
        return vectors
