import torch

from model_store.bundle import WEIGHTS
from model_store.networks.networks import Networks


def test_padding_reaches_no_article_vector(bundle):
    mft, tokens = (
        Networks.load(bundle.config, bundle.path / WEIGHTS).mft,
        torch.randint(5, 99, (1, 9)),
    )
    alone = mft(tokens[:, :4], tokens[:, :4] % 3, tokens[:, :4] > 0)
    assert torch.allclose(mft(tokens, tokens % 3, torch.arange(9)[None] < 4), alone, atol=1e-5)
