"""Models and histories of the real shapes, made from a seed, and the runtimes around them."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from model_store.config import Backbone, ModelConfig
from model_store.networks.networks import Networks, round_to_half
from model_store.tokens import CONTEXT, PADDING, SELECTABLE, GateInput
from service.runtimes.cuda.runtime import CudaRuntime

CATEGORIES = tuple(f"category {number}" for number in range(18))
MINILM = Backbone(vocabulary=30522, width=384, layers=6, heads=12, inner=1536, positions=512)
BERT_BASE = replace(MINILM, width=768, layers=12, inner=3072)
TINY = Backbone(vocabulary=200, width=32, layers=2, heads=2, inner=64, positions=128)

PRESETS = {
    "small": ModelConfig(backbone=MINILM, categories=CATEGORIES),
    "paper": ModelConfig(
        backbone=BERT_BASE,
        categories=CATEGORIES,
        end_to_end=True,
        keyword_gain=1,
        document_tokens=34,
    ),
}


def shrunk(config: ModelConfig) -> ModelConfig:
    """The same kind of model, small enough for Triton's interpreter."""
    return replace(config, backbone=TINY, history=9, tokens=6, channels=7)


@torch.no_grad()
def random_model(config: ModelConfig) -> Networks:
    """No weight is left at zero, where a fault in the part that it feeds would go unnoticed."""
    torch.manual_seed(0)
    model = Networks(config).requires_grad_(False).eval()
    for tensor in model.tensors().values():
        if tensor.ndim == 1:
            tensor += 0.05 * torch.randn_like(tensor)
    head, skip = model.gateformer.head.weight, model.gateformer.skip
    nn.init.normal_(head, std=config.features**-0.5)
    for table in skip.buffers() if skip else ():
        nn.init.normal_(table)
        round_to_half(table)
    round_to_half(model.mft.words.weight)
    return model


def full_history(config: ModelConfig, rng: np.random.Generator) -> GateInput:
    """The most that is read: every article at full length, and every token selectable."""
    tokens = rng.integers(config.backbone.vocabulary, size=(config.history, config.tokens))
    categories = rng.integers(len(config.categories) + 1, size=config.history)
    roles = np.full(tokens.shape, SELECTABLE, np.uint8)
    return GateInput(tokens.astype(np.int32), roles, categories.astype(np.int32))


def ragged_history(config: ModelConfig, rng: np.random.Generator, articles: int) -> GateInput:
    """Articles of any length down to none, with unselectable tokens, and one keyword at least."""
    history = full_history(config, rng)[:articles]
    history.roles[rng.random(history.roles.shape) < 0.25] = CONTEXT
    padding = np.arange(config.tokens) >= rng.integers(config.tokens + 1, size=(articles, 1))
    history.roles[padding], history.tokens[padding] = PADDING, 0
    history.roles[rng.integers(articles), 0] = SELECTABLE
    return history


def under_torch(model: Networks, device: str, sizes: Sequence[int], folder: Path) -> CudaRuntime:
    """Imports are late, here and below, since either runtime may be impossible."""
    from service.runtimes.cuda.torch_backend import TorchBackend

    return TorchBackend(copy.deepcopy(model), device, sizes)


def under_onnx(model: Networks, device: str, sizes: Sequence[int], folder: Path) -> CudaRuntime:
    """Through a real bundle, with no articles, that is written to the folder."""
    from tokenizers import Tokenizer, models

    from model_store.feed.weights import Weights
    from model_store.tokens import ArticleTokenizer, encoding_type
    from model_store.writer import write_bundle
    from service.runtimes.cuda.onnx_backend import OnnxBackend

    tokenizer = ArticleTokenizer(Tokenizer(models.WordPiece()), model.config)
    encodings = np.empty(0, encoding_type(model.config))
    bundle = write_bundle(folder, model, tokenizer, [], encodings, Weights(), {})
    return OnnxBackend(bundle, device, sizes)


RUNTIMES = {"torch": under_torch, "onnx": under_onnx}
