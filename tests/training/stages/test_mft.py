import pytest
import torch

from model_store.config import Backbone
from training.stages.mft import mask_tokens, swap_a_field

SHAPE = Backbone(vocabulary=1000, width=16, layers=1, heads=4, inner=8, positions=8)


def test_masking_takes_15_percent_of_the_words_and_splits_them_80_10_10():
    torch.manual_seed(0)
    tokens = torch.full((2000, 50), 500)
    tokens[:, 0], tokens[:, 39] = SHAPE.cls, SHAPE.sep
    corrupted, chosen = mask_tokens(tokens, (torch.arange(50) < 40).expand(2000, 50), SHAPE)
    assert not chosen[:, [0, *range(39, 50)]].any()
    assert (corrupted == tokens)[~chosen].all()
    shares = [chosen[:, 1:39], corrupted[chosen] == SHAPE.mask, corrupted[chosen] == 500]
    assert [share.float().mean() for share in shares] == pytest.approx([0.15, 0.8, 0.1], abs=0.01)


def test_half_the_samples_get_one_field_that_really_differs():
    torch.manual_seed(0)
    own, donor = ([1], [2], []), ([3], [2], [4])
    samples = [swap_a_field(own, donor) for _ in range(2000)]
    assert samples.count(own) + samples.count(([3], [2], [])) == 2000
    assert samples.count(own) == pytest.approx(1000, abs=70)
