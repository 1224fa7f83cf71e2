"""Start a model from a pretrained BERT."""

from dataclasses import asdict

import torch
import transformers
from torch import Tensor

from model_store.config import Architecture, Backbone, ModelConfig
from model_store.errors import InputError
from model_store.networks.model import Model
from model_store.tokens import ArticleTokenizer

LAYER_PARTS = {
    "qkv": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "mix_norm": ("attention.output.LayerNorm",),
    "up": ("intermediate.dense",),
    "down": ("output.dense",),
    "down_norm": ("output.LayerNorm",),
}


def pretrained(
    name: str, architecture: Architecture, categories: tuple[str, ...]
) -> tuple[Model, ArticleTokenizer]:
    """A model whose MFT is the BERT of that name on Hugging Face, or in that folder."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        source = transformers.AutoConfig.from_pretrained(name)
        if source.model_type != "bert" or source.hidden_act != "gelu":
            raise InputError(f"backbone: {name} is a {source.model_type}, not a BERT with GELU")
        bert = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise InputError(f"backbone: cannot load {name}: {str(error).splitlines()[0]}") from None

    shape = Backbone(
        vocabulary=source.vocab_size,
        width=source.hidden_size,
        layers=source.num_hidden_layers,
        heads=source.num_attention_heads,
        inner=source.intermediate_size,
        positions=source.max_position_embeddings,
        epsilon=source.layer_norm_eps,
        cls=tokenizer.cls_token_id,
        sep=tokenizer.sep_token_id,
        mask=tokenizer.mask_token_id,
        unknown=tokenizer.unk_token_id,
    )
    config = ModelConfig(**asdict(architecture), backbone=shape, categories=categories)
    if max(config.history * config.keywords, config.document_tokens) > shape.positions:
        raise InputError(
            "neither model.history × model.keywords nor model.document_tokens can exceed the"
            f" {shape.positions} positions of {name}"
        )
    model, weights = Model(config), bert.state_dict()
    model.mft.words.load_state_dict({"weight": weights["embeddings.word_embeddings.weight"]})
    model.mft.transformer.load_state_dict(
        _renamed(weights, shape.layers, model.mft.transformer.fields.num_embeddings)
    )
    return model, ArticleTokenizer(tokenizer.backend_tokenizer, config)


def _renamed(bert: dict[str, Tensor], layers: int, fields: int) -> dict[str, Tensor]:
    # Every field starts as BERT's first segment, so the untrained MFT is the backbone itself.
    weights = {
        "positions.weight": bert["embeddings.position_embeddings.weight"],
        "fields.weight": bert["embeddings.token_type_embeddings.weight"][0].repeat(fields, 1),
    }
    for kind in ("weight", "bias"):
        weights[f"norm.{kind}"] = bert[f"embeddings.LayerNorm.{kind}"]
        for layer in range(layers):
            for ours, theirs in LAYER_PARTS.items():
                parts = [bert[f"encoder.layer.{layer}.{part}.{kind}"] for part in theirs]
                weights[f"layers.{layer}.{ours}.{kind}"] = torch.cat(parts)
    return weights
