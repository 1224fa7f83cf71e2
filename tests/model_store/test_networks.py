"""FLOPs, tokens and the bundle."""

import shutil

import numpy as np
import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from model_store import flops
from model_store.article import Article
from model_store.bundle import MANIFEST, WEIGHTS, Bundle, new_version
from model_store.errors import InputError
from model_store.networks.gateformer import Histories
from model_store.networks.model import Model
from model_store.tokens import SELECTABLE, GateInput


def counted(function):
    """The fused CPU kernels for attention and the LSTM hide their products from the counter."""
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        function()
    return counter.get_total_flops()


@pytest.mark.parametrize(("articles", "tokens"), [(2, 5), (13, 17), (50, 30)])
def test_the_formulas_match_pytorchs_counter(either_bundle, articles, tokens):
    config = either_bundle.config
    model, shape = Model.load(config, either_bundle.path / WEIGHTS), (articles, tokens)
    rows = GateInput(
        np.ones(shape, np.int32), np.full(shape, SELECTABLE, np.uint8), np.zeros(articles, np.int32)
    )
    reader, batch = model.gateformer, Histories.stack([rows])
    selection, ids = reader.select(batch), batch.tokens[0]
    vectors = torch.ones(1, articles, config.width)

    def ungated():
        states = reader.transformer(reader.words(ids), ids, ids, ids > 0).flatten(0, 1)[None]
        weights = (states @ reader.query[:, None])[..., 0]
        reader.head(weights, states.repeat(1, 1, config.features // config.width))

    for measured, formula in [
        (
            lambda: reader.select(batch),
            flops.gate(config, articles, articles * tokens, folded=False),
        ),
        (lambda: reader.read(batch, *selection[1:]), flops.transformer(config, 3 * articles)),
        (ungated, flops.ungated(config, [tokens] * articles)),
        (lambda: model.pooled(vectors, vectors[..., 0] > 0), flops.pooled(config, articles)),
    ]:
        assert counted(measured) == pytest.approx(formula, rel=0.01)  # it skips matrix × vector


def test_padding_reaches_no_article_vector(bundle):
    mft, tokens = Model.load(bundle.config, bundle.path / WEIGHTS).mft, torch.randint(5, 99, (1, 9))
    alone = mft(tokens[:, :4], tokens[:, :4] % 3, tokens[:, :4] > 0)
    assert torch.allclose(mft(tokens, tokens % 3, torch.arange(9)[None] < 4), alone, atol=1e-5)


def test_a_document_keeps_its_separators_and_typed_ones_stay_text(bundle):
    tokenizer, sep = bundle.tokenizer, bundle.config.backbone.sep
    article = Article(id="a", title="ferry [SEP] wine", category="food", abstract="comet " * 500)
    tokens, fields = tokenizer.document(tokenizer.fields(article))
    assert (len(tokens), tokens[0]) == (bundle.config.document_tokens, bundle.config.backbone.cls)
    assert [field for token, field in zip(tokens, fields, strict=True) if token == sep] == [0, 1, 2]


def test_repeats_punctuation_and_unknown_tokens_cannot_be_keywords(bundle):
    article = Article(id="a", title="Ferry, ferry ☃ wine?", category="food")
    roles = bundle.tokenizer.gate_input([article], [bundle.tokenizer.fields(article)]).roles[0]
    assert roles[:8].tolist() == [2, 1, 1, 1, 2, 1, 2, 0]


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    def fail():
        with new_version(tmp_path, promote=True) as (folder, _):
            (folder / WEIGHTS).write_text("half")
            raise OSError("the disk is full")

    with pytest.raises(OSError, match="full"):
        fail()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (WEIGHTS, lambda data: data[:-1] + b"\x01", "weights.safetensors is missing or damaged"),
        (MANIFEST, lambda data: data[:50], "manifest.json is damaged"),
        (MANIFEST, lambda data: data.replace(b'"format": 1', b'"format": 9'), "bundle format 9"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused_by_name(bundle, tmp_path, name, damage, message):
    path = shutil.copytree(bundle.path, tmp_path / "copy") / name
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        Bundle.open(path.parent).verify()
