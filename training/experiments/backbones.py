"""The transformers that read every token: the paper's EBNR and its accelerated baselines."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from training.experiments.study import Study
from training.stages.backbone import Unavailable, from_hub

BERT_BASE = "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class TunedBackbone:
    name: str
    """As `--weights` calls it."""
    kind: str = "bert"
    """The architecture in transformers, whose default size stands in where weights are lacking."""
    source: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    change: Callable[[Any], None] = lambda network: None

    def load(self, study: Study) -> tuple[Any, Any, str | None]:
        """The network, its tokenizer, and the reason if it has no weights and no tokenizer."""
        own = study.backbone if self.name == "ebnr" else self.source
        source, tokenizer, obstacle = study.weights.get(self.name, own), None, None
        try:
            if source is None:
                raise Unavailable("none are published")
            network, tokenizer = from_hub(source, **self.options)
            study.claim_weights(self.name, source)
        except Unavailable as error:
            if self.name in study.weights:
                raise
            obstacle = f"no pretrained weights ({f'cannot load {source}' if source else error})"
            config = transformers.AutoConfig.for_model(self.kind, architectures=[], **self.options)
            network = transformers.AutoModel.from_config(config).eval()
        self.change(network)
        return network, tokenizer, obstacle


class Synthesised(nn.Module):
    """The random Synthesizer: attention weights that are learnt outright, whatever the tokens."""

    def __init__(self, attention: Any, longest: int = 128) -> None:
        super().__init__()
        self.value = attention.value
        self.logits = nn.Parameter(torch.zeros(attention.num_attention_heads, longest, longest))

    def forward(self, states: Tensor, attention_mask: Any = None, **_: Any) -> tuple[Tensor, None]:
        """states [B, T, d], and the mask in whichever form BERT's attention was given it."""
        heads, length = len(self.logits), states.shape[1]
        logits = self.logits[None, :, :length, :length]
        if attention_mask is not None:
            real = attention_mask if attention_mask.dtype == torch.bool else attention_mask == 0
            logits = logits.masked_fill(~real, torch.finfo(logits.dtype).min)
        values = self.value(states).unflatten(-1, (heads, -1)).transpose(1, 2)
        return (logits.softmax(-1) @ values).transpose(1, 2).flatten(2), None


def synthesise(network: Any) -> None:
    for layer in network.encoder.layer:
        layer.attention.self = Synthesised(layer.attention.self)


def keep_a_third(network: Any) -> None:
    network.encoder.layer = network.encoder.layer[: max(1, len(network.encoder.layer) // 3)]


BACKBONES = [
    TunedBackbone("ebnr"),
    TunedBackbone("bert-base", source=BERT_BASE),
    TunedBackbone("distilbert", "distilbert", "distilbert/distilbert-base-uncased"),
    TunedBackbone("newsbert", source=BERT_BASE, change=keep_a_third),
    # Its usual window would pad every article to 512 tokens.
    TunedBackbone(
        "longformer", "longformer", "allenai/longformer-base-4096", {"attention_window": 8}
    ),
    TunedBackbone("bigbird", "big_bird", "google/bigbird-roberta-base"),
    TunedBackbone("funnel", "funnel", "funnel-transformer/small"),
    TunedBackbone("synthesizer", change=synthesise),
]
