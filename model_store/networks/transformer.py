"""BERT's encoder, fed word vectors so that the gate can scale them first."""

from torch import Tensor, nn
from torch.nn import functional

from gateformer.wire import TEXT_FIELDS
from model_store.config import Backbone, LayerShape


class Transformer(nn.Module):
    def __init__(self, shape: Backbone, layers: int, share: float = 1) -> None:
        super().__init__()
        self.positions = nn.Embedding(shape.positions, shape.width)
        self.fields = nn.Embedding(len(TEXT_FIELDS), shape.width)
        self.norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.layers = nn.ModuleList(Layer(shape, shape.pruned(share)) for _ in range(layers))

    def forward(self, words: Tensor, positions: Tensor, fields: Tensor, mask: Tensor) -> Tensor:
        """words [B, T, d]; positions, fields and mask [B, T] → [B, T, d].

        The mask is true at real tokens, and each row needs at least one.
        """
        return self.depths(words, positions, fields, mask)[-1]

    def depths(
        self, words: Tensor, positions: Tensor, fields: Tensor, mask: Tensor
    ) -> list[Tensor]:
        """The states that enter the first layer, and those that leave each."""
        states = [self.norm(words + self.positions(positions) + self.fields(fields))]
        for layer in self.layers:
            states.append(layer(states[-1], mask))
        return states


class Layer(nn.Module):
    def __init__(self, shape: Backbone, kept: LayerShape) -> None:
        super().__init__()
        self.heads = kept.heads
        self.qkv = nn.Linear(shape.width, 3 * kept.attention)
        self.mix = nn.Linear(kept.attention, shape.width)
        self.mix_norm = nn.LayerNorm(shape.width, shape.epsilon)
        self.up = nn.Linear(shape.width, kept.inner)
        self.down = nn.Linear(kept.inner, shape.width)
        self.down_norm = nn.LayerNorm(shape.width, shape.epsilon)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """states [B, T, d], mask [B, T] → [B, T, d]."""
        query, key, value = (
            self.qkv(states).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        attended = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        states = self.mix_norm(states + self.mix(attended.transpose(1, 2).flatten(2)))
        return self.down_norm(states + self.down(functional.gelu(self.up(states))))
