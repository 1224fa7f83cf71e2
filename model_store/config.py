"""The sizes of the networks. A bundle's manifest holds them.

These are plain dataclasses, so that the networks run where only torch is installed. Pydantic
checks them, by their metadata, wherever they are read from a file.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple


class Section:
    """A group of settings in which a misspelt name is an error."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}


def bounded(default: Any, **bounds: float) -> Any:
    return field(default=default, metadata=bounds)


@dataclass(frozen=True, kw_only=True)
class Architecture(Section):
    """What a preset or `--config` chooses."""

    history: int = bounded(50, ge=1)
    """Newest known articles that are read."""
    tokens: int = bounded(30, ge=1)
    """Tokens of an article that the gate reads."""
    keywords: int = bounded(3, ge=1)
    """Tokens of an article that the gate keeps."""
    channels: int = bounded(150, ge=1)
    """Width of the gate's convolution and LSTM."""
    reader_layers: int = bounded(1, ge=1)
    """Backbone layers that read the keywords."""
    reader_share: float = bounded(0.5, gt=0, le=1)
    """The share of those layers' attention heads and feed-forward units that is kept."""
    keyword_gain: float = bounded(3.0, gt=0)
    """A keyword's word vector is scaled by this times β."""
    document_tokens: int = bounded(96, ge=8)
    """Tokens of an article that the MFT reads."""
    middle_weight: float = bounded(0.7, ge=0)
    """How much the MFT's middle layers count in an article's vector, against its last."""
    attention: int = bounded(64, ge=1)
    """Hidden width of the pooled encoder's attention."""
    end_to_end: bool = False
    """As in the GateFormer paper: one whole transformer for readers and candidates, with no skip
    path and no normalisation."""

    def __post_init__(self) -> None:
        if self.keywords > self.tokens:
            raise ValueError("keywords cannot exceed tokens")


class LayerShape(NamedTuple):
    heads: int
    attention: int
    """The width of all heads together."""
    inner: int


@dataclass(frozen=True, kw_only=True)
class Backbone(Section):
    """The shape and special tokens of the pretrained BERT."""

    vocabulary: int
    width: int
    layers: int
    heads: int
    inner: int
    positions: int
    epsilon: float = 1e-12
    cls: int = 101
    sep: int = 102
    mask: int = 103
    unknown: int = 100

    def pruned(self, share: float) -> LayerShape:
        heads = math.ceil(share * self.heads)
        return LayerShape(heads, heads * self.width // self.heads, math.ceil(share * self.inner))


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Architecture):
    """All that is needed to rebuild the networks."""

    backbone: Backbone
    categories: tuple[str, ...] = ()
    common_words: tuple[str, ...] | None = None
    """Case-folded words that are no keywords. Bundles of format 1 have None: they judge a token
    by its spelling in the vocabulary alone, and their stored encodings depend on that."""
    pools_category: bool = False
    """Whether the MFT pools the category's word vectors too, as it does from format 3 on."""

    @property
    def width(self) -> int:
        return self.backbone.width

    @property
    def reader_depth(self) -> int:
        layers = self.backbone.layers
        return layers if self.end_to_end else min(self.reader_layers, layers)

    @cached_property
    def reader_layer(self) -> LayerShape:
        return self.backbone.pruned(1 if self.end_to_end else self.reader_share)

    @property
    def features(self) -> int:
        """Width of what is pooled: a transformer's last state, and beside it a keyword's skip
        path or the MFT's middle layers."""
        return self.width if self.end_to_end else 2 * self.width

    @cached_property
    def _category_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.categories, 1)}

    def category_row(self, category: str) -> int:
        """The category's row in the skip path; row 0 serves those that training never saw."""
        return self._category_rows.get(label_key(category), 0)


def label_key(label: str) -> str:
    """Categories and tags match whatever their case and outer spaces."""
    return label.strip().casefold()
