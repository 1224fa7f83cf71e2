"""Each backend around a model in memory. Imports are late, since either may be impossible."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from model_store.feed.weights import Weights
from model_store.networks.networks import Networks
from model_store.tokens import ArticleTokenizer, encoding_type
from service.runtimes.cuda.backend import Backend


def torch_backend(model: Networks, device: str, sizes: Sequence[int], folder: Path) -> Backend:
    from service.runtimes.cuda.torch_backend import TorchBackend

    return TorchBackend(copy.deepcopy(model), device, sizes)


def onnx_backend(model: Networks, device: str, sizes: Sequence[int], folder: Path) -> Backend:
    """Through a real bundle, with no articles, that is written to the folder."""
    from tokenizers import Tokenizer, models

    from model_store.writer import write_bundle
    from service.runtimes.cuda.onnx_backend import OnnxBackend

    tokenizer = ArticleTokenizer(Tokenizer(models.WordPiece()), model.config)
    encodings = np.empty(0, encoding_type(model.config))
    bundle = write_bundle(folder, model, tokenizer, [], encodings, Weights(), {})
    return OnnxBackend(bundle, device, sizes)
