"""What an engineer would otherwise deploy: the checkpoint in eager PyTorch behind LitServe.

It is given every advantage that needs no new code: precomputed vectors and tokens, no padding
beyond the batch's longest article, and an answer that holds only ids and scores.
"""

import argparse
from pathlib import Path
from typing import Any

import litserve
import numpy as np
import torch

from model_store.bundle import ENCODINGS, WEIGHTS, Bundle
from model_store.networks.gateformer import Histories
from model_store.networks.networks import Networks
from model_store.tokens import GateInput


class Baseline(litserve.LitAPI):  # type: ignore[misc]
    def __init__(self, model: Path, batch: int, wait: float) -> None:
        super().__init__(max_batch_size=batch, batch_timeout=wait, api_path="/recommend")
        self.path = model

    def setup(self, device: str) -> None:
        torch.set_num_threads(1)
        bundle = Bundle.open(self.path)
        articles, records = list(bundle.articles()), bundle.array(ENCODINGS)
        self.config = bundle.config
        self.network = Networks.load(bundle.config, bundle.path / WEIGHTS).gateformer
        self.row_of = {article.id: row for row, article in enumerate(articles)}
        self.vectors = torch.tensor(records["vector"].copy()) / self.config.width**0.5
        categories = np.array([self.config.category_row(a.category) for a in articles], np.int32)
        self.rows = GateInput(records["tokens"].copy(), records["roles"].copy(), categories)

    @torch.inference_mode()
    def predict(self, x: Any, **_: Any) -> Any:
        if isinstance(x, dict):
            return self.predict([x])[0]
        readers = torch.zeros(len(x), self.config.width)
        if known := [index for index, request in enumerate(x) if request["history"]]:
            newest = [x[index]["history"][-self.config.history :] for index in known]
            batch = Histories.stack([self.rows[[self.row_of[id_] for id_ in h]] for h in newest])
            readers[known] = self.network(batch.trimmed(self.config.keywords))[0].vector
        answers = []
        for request, reader in zip(x, readers, strict=True):
            ids = request["candidates"]
            scores = self.vectors[[self.row_of[id_] for id_ in ids]] @ reader
            ranked = sorted(zip(scores.tolist(), ids, strict=True), reverse=True)[: request["k"]]
            answers.append({"items": [{"id": id_, "score": score} for score, id_ in ranked]})
        return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, kind in {"--model": Path, "--port": int, "--batch": int, "--wait": float}.items():
        parser.add_argument(flag, type=kind, required=True)
    args = parser.parse_args()
    server = litserve.LitServer(Baseline(args.model, args.batch, args.wait), accelerator="cpu")
    server.run("127.0.0.1", args.port, log_level="error", generate_client_file=False)


if __name__ == "__main__":
    main()
