"""The backbone, the self-supervised tasks, pruning and the live weights."""

import shutil

import numpy as np
import pytest
import torch
import transformers

from model_store.article import Article
from model_store.config import Architecture, Backbone, LiveWeights
from model_store.errors import InputError
from model_store.networks.transformer import Transformer
from training.backbone import pretrained
from training.data.dataset import Dataset, Ragged
from training.live_weights import fit_live_weights, replay
from training.pruning import copy_pruned
from training.tasks.mft import mask_tokens, swap_a_field

SHAPE = Backbone(vocabulary=1000, width=16, layers=1, heads=4, inner=8, positions=8)


def saved(kind, backbone, folder, **options):
    shutil.copytree(backbone, folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    vocabulary = transformers.AutoConfig.from_pretrained(backbone).vocab_size
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=vocabulary, pad_token_id=0, **sizes, **options
    )
    source = transformers.AutoModel.from_config(config).eval()
    with torch.no_grad():
        for parameter in source.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    source.save_pretrained(folder)
    return source


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "xlm-roberta"])
def test_the_untrained_mft_is_the_backbone(backbone, tmp_path, kind):
    source = saved(kind, backbone, tmp_path / "b")
    model, _ = pretrained(str(tmp_path / "b"), Architecture(), ())
    tokens = torch.randint(5, 100, (2, 40))
    ours = model.mft(tokens, tokens % 3, tokens > 0)
    expected = torch.nn.functional.normalize(source(tokens).last_hidden_state.mean(1))
    assert torch.allclose(ours, expected, atol=1e-4)


@pytest.mark.parametrize(("kind", "options"), [("mpnet", {}), ("bert", {"hidden_act": "relu"})])
def test_a_backbone_that_computes_something_else_is_refused(backbone, tmp_path, kind, options):
    saved(kind, backbone, tmp_path / "b", **options)
    with pytest.raises(InputError, match="not built like BERT"):
        pretrained(str(tmp_path / "b"), Architecture(), ())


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


def test_pruning_loses_nothing_when_what_goes_was_silent():
    whole, slim = Transformer(SHAPE, 2), Transformer(SHAPE, 1, share=0.5)
    with torch.no_grad():
        whole.layers[0].mix.weight[:, 4:12] = 0
        whole.layers[0].down.weight[:, ::2] = 0
    copy_pruned(whole, slim)
    states, mask = torch.randn(1, 5, 16), torch.ones(1, 5, dtype=torch.bool)
    assert torch.allclose(slim.layers[0](states, mask), whole.layers[0](states, mask), atol=1e-5)


def simulated_log(fresh_matters):
    rng, start = np.random.default_rng(0), 1_700_000_000
    published = start + rng.uniform(-1, 1, 300) * 86_400
    articles = [Article(id=n, title="t", published_at=at) for n, at in enumerate(published)]
    times = start + 86_400 + np.arange(1500) * 10.0
    slates = [rng.choice(300, 8, replace=False) for _ in times]
    relevance = rng.normal(size=(1500, 8))
    freshness = 2 ** (-(times[:, None] - published[slates]) / 43_200)
    appeal = relevance + 3 * fresh_matters * freshness + rng.gumbel(size=(1500, 8))
    labels = Ragged.of(list(appeal == appeal.max(1, keepdims=True)), bool)
    return Dataset(articles, times, Ragged.of([[]] * 1500), Ragged.of(slates), labels), list(
        relevance
    )


def test_live_weights_follow_the_data():
    learnt = {}
    for matters in (False, True):
        data, relevance = simulated_log(matters)
        learnt[matters] = fit_live_weights(data, np.arange(1500), relevance)
    assert learnt[True].freshness == pytest.approx(3, abs=0.6)
    assert learnt[False].freshness < 0.25 < LiveWeights().freshness
    assert learnt[False].trend < 0.25


def test_a_replay_never_sees_the_last_five_minutes():
    data, _ = simulated_log(False)
    trends = [signals[:, 0] for signals in replay(data, np.arange(60))]
    assert not np.any(trends[:30])
    assert np.any(trends[30:])
