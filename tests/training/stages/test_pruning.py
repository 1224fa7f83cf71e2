import torch

from model_store.config import Backbone
from model_store.networks.transformer import Transformer
from training.stages.pruning import copy_pruned

SHAPE = Backbone(vocabulary=1000, width=16, layers=1, heads=4, inner=8, positions=8)


def test_pruning_loses_nothing_when_what_goes_was_silent():
    whole, slim = Transformer(SHAPE, 2), Transformer(SHAPE, 1, share=0.5)
    with torch.no_grad():
        whole.layers[0].mix.weight[:, 4:12] = 0
        whole.layers[0].down.weight[:, ::2] = 0
    copy_pruned(whole, slim)
    states, mask = torch.randn(1, 5, 16), torch.ones(1, 5, dtype=torch.bool)
    assert torch.allclose(slim.layers[0](states, mask), whole.layers[0](states, mask), atol=1e-5)
