"""Start a model: from a pretrained BERT-style encoder, or from a bundle's frozen MFT."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor

from gateformer.errors import InputError
from gateformer.wire import TEXT_FIELDS
from gateformer.wire.article import Article
from model_store.bundle import WEIGHTS, Bundle
from model_store.config import Architecture, Backbone, ModelConfig
from model_store.networks.networks import Networks, round_to_half
from model_store.tokens import ArticleTokenizer
from training.stages.vocabulary import common_words, renewed_common_words

LAYER_PARTS = {
    # ours: in BERT, RoBERTa and their kin; in DistilBERT
    "query": ("attention.self.query", "attention.q_lin"),
    "key": ("attention.self.key", "attention.k_lin"),
    "value": ("attention.self.value", "attention.v_lin"),
    "mix": ("attention.output.dense", "attention.out_lin"),
    "mix_norm": ("attention.output.LayerNorm", "sa_layer_norm"),
    "up": ("intermediate.dense", "ffn.lin1"),
    "down": ("output.dense", "ffn.lin2"),
    "down_norm": ("output.LayerNorm", "output_layer_norm"),
}
FIXED_BY_THE_MFT = ("tokens", "document_tokens", "middle_weight", "end_to_end")


class Unavailable(InputError):
    """A pretrained model cannot be loaded."""


def pretrained(
    name: str,
    architecture: Architecture,
    categories: tuple[str, ...],
    articles: Sequence[Article] = (),
) -> tuple[Networks, ArticleTokenizer]:
    """A model whose MFT is the encoder of that name on Hugging Face, or in that folder.

    The words that are common in `articles` are kept out of its keywords.
    """
    source, tokenizer = from_hub(name)
    unfit = InputError(
        f"backbone: {name} ({source.config.model_type}) is not built like BERT, RoBERTa or"
        " DistilBERT, with learned positions and GELU"
    )
    try:
        weights = _renamed(source)
        shape = Backbone(
            vocabulary=len(weights["words.weight"]),
            width=source.config.hidden_size,
            layers=source.config.num_hidden_layers,
            heads=source.config.num_attention_heads,
            inner=len(weights["transformer.layers.0.up.bias"]),
            positions=len(weights["transformer.positions.weight"]),
            epsilon=source.embeddings.LayerNorm.eps,
            cls=int(tokenizer.cls_token_id),
            sep=int(tokenizer.sep_token_id),
            mask=int(tokenizer.mask_token_id),
            unknown=int(tokenizer.unk_token_id),
        )
        text = tokenizer.backend_tokenizer
        config = ModelConfig(**asdict(architecture), backbone=shape, pools_category=True)
        common = common_words(ArticleTokenizer(text, config), articles)
        model = new_model(replace(config, categories=categories, common_words=common))
        model.mft.load_state_dict(weights, strict=False)
    except (KeyError, AttributeError, TypeError, RuntimeError):
        raise unfit from None
    # Matching names prove little: the copy must also compute what the original does.
    tokens = torch.tensor([[shape.cls, shape.unknown, shape.mask, shape.vocabulary - 1, shape.sep]])
    with torch.no_grad():
        ours = model.mft.depths(tokens, torch.zeros_like(tokens), tokens >= 0)[-1]
        if not torch.allclose(ours, source(tokens).last_hidden_state, atol=1e-3):
            raise unfit
    round_to_half(model.mft.words.weight)
    return model, ArticleTokenizer(text, model.config)


def from_hub(name: str, kind: str = "AutoModel", **options: Any) -> tuple[Any, Any]:
    """A network of transformers and its tokenizer, by name on Hugging Face or from a folder."""
    import transformers  # it takes seconds, and a retraining seldom needs it

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32, **options)
        return network.eval(), transformers.AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise Unavailable(f"backbone: cannot load {name}: {reason}") from None


def with_frozen_mft(
    bundle: Bundle,
    architecture: Architecture,
    categories: tuple[str, ...],
    articles: Sequence[Article],
) -> tuple[Networks, ArticleTokenizer]:
    """New reader encoders around the bundle's MFT, so that every stored vector stays valid."""
    for name in FIXED_BY_THE_MFT:
        if getattr(architecture, name) != getattr(bundle.config, name):
            raise InputError(f"--from keeps the MFT, so model.{name} cannot change")
    common = renewed_common_words(bundle.tokenizer, articles)
    config = replace(bundle.config, **asdict(architecture))
    model = new_model(replace(config, categories=categories, common_words=common))
    stored = model.stored(bundle.path / WEIGHTS)
    model.mft.load_state_dict({name: stored[f"mft.{name}"] for name in model.mft.state_dict()})
    return model, ArticleTokenizer(bundle.tokenizer.tokenizer, model.config)


def new_model(config: ModelConfig) -> Networks:
    positions = config.backbone.positions
    if max(config.history * config.keywords, config.document_tokens) > positions:
        raise InputError(
            "neither model.history × model.keywords nor model.document_tokens can exceed the"
            f" backbone's {positions} positions"
        )
    model = Networks(config)
    model.mft.words.requires_grad_(False)
    return model


def _renamed(source: Any) -> dict[str, Tensor]:
    theirs, distilled = source.state_dict(), source.config.model_type == "distilbert"
    words = theirs["embeddings.word_embeddings.weight"]
    # RoBERTa's positions start after its padding token's id.
    first = getattr(source.embeddings, "padding_idx", -1) + 1
    # Every field starts as the first segment, so the untrained MFT is the backbone itself.
    segment = theirs.get("embeddings.token_type_embeddings.weight", torch.zeros_like(words[:1]))[0]
    ours = {
        "positions.weight": theirs["embeddings.position_embeddings.weight"][first:],
        "fields.weight": segment.repeat(len(TEXT_FIELDS), 1),
    }
    for kind in ("weight", "bias"):
        ours[f"norm.{kind}"] = theirs[f"embeddings.LayerNorm.{kind}"]
        for layer in range(source.config.num_hidden_layers):
            prefix = f"{'transformer' if distilled else 'encoder'}.layer.{layer}"
            parts = {
                part: theirs[f"{prefix}.{names[distilled]}.{kind}"]
                for part, names in LAYER_PARTS.items()
            }
            parts["qkv"] = torch.cat([parts.pop(part) for part in ("query", "key", "value")])
            ours |= {f"layers.{layer}.{part}.{kind}": value for part, value in parts.items()}
    return {"words.weight": words} | {f"transformer.{name}": value for name, value in ours.items()}
