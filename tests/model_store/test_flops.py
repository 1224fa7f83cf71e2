import numpy as np
import pytest
import torch

from model_store import flops
from model_store.bundle import WEIGHTS
from model_store.networks.gateformer import Histories
from model_store.networks.networks import Networks
from model_store.tokens import SELECTABLE, GateInput
from training.experiments.cost import flops as counted


@pytest.mark.parametrize(("articles", "tokens"), [(2, 5), (13, 17), (50, 30)])
def test_the_formulas_match_pytorchs_counter(either_bundle, articles, tokens):
    config = either_bundle.config
    model, shape = Networks.load(config, either_bundle.path / WEIGHTS), (articles, tokens)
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
