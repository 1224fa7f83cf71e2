"""A study small enough for every row to train: few articles, and tiny stand-ins for the weights."""

import shutil

import pytest
import torch
import transformers

from gateformer import cli
from tests.mind_split import write_split

RECIPE = """
backbone = '{backbone}'
sampled = 30
model = {{ channels = 8, history = 6, tokens = 12, document_tokens = 16 }}
mft = {{ max_steps = 2 }}
pooled = {{ max_steps = 2, checks = 1 }}
gate = {{ max_steps = 2, checks = 1 }}
gateformer = {{ max_steps = 3, batch = 4 }}
head = {{ max_steps = 2, batch = 4, checks = 1 }}
finetune = {{ max_steps = 2, batch = 4, checks = 1 }}
"""
SIZES = {"hidden_size": 16, "num_attention_heads": 2}
BERT_LIKE = SIZES | {"num_hidden_layers": 1, "intermediate_size": 16}
STAND_INS = {
    "distilbert": ("distilbert", SIZES | {"num_hidden_layers": 1, "hidden_dim": 16}),
    "longformer": ("longformer", BERT_LIKE),
    "bigbird": ("big_bird", BERT_LIKE),
    "funnel": ("funnel", SIZES | {"block_sizes": [1, 1, 1], "d_head": 8, "d_inner": 16}),
}


@pytest.fixture(scope="session")
def small_recipe(tmp_path_factory, backbone):
    path = tmp_path_factory.mktemp("study") / "recipe.toml"
    path.write_text(RECIPE.format(backbone=backbone))
    return path


@pytest.fixture(scope="session")
def splits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("splits")
    write_split(folder / "train", readers=40)
    write_split(folder / "dev", readers=12, seed=1)
    return folder / "train", folder / "dev"


@pytest.fixture(scope="session")
def weights(tmp_path_factory, backbone):
    """Flags that give each row that would download a model a tiny one of its architecture."""
    folder, bert = (
        tmp_path_factory.mktemp("weights"),
        transformers.AutoConfig.from_pretrained(backbone),
    )
    sources = dict.fromkeys(["bert-base", "newsbert", "synthesizer"], backbone)
    torch.manual_seed(0)
    for name, (kind, sizes) in STAND_INS.items():
        sources[name] = shutil.copytree(backbone, folder / name)
        config = transformers.AutoConfig.for_model(
            kind, vocab_size=bert.vocab_size, pad_token_id=0, architectures=[], **sizes
        )
        transformers.AutoModel.from_config(config).save_pretrained(sources[name])
    sources["entity"] = shutil.copytree(backbone, folder / "entity")
    transformers.BertForTokenClassification(bert).save_pretrained(sources["entity"])
    return [f"--weights={name}={source}" for name, source in sources.items()]


@pytest.fixture(scope="session")
def experiment(splits, small_recipe):
    def run(paper, out, *flags, data=("--data", splits[0], "--test", splits[1])):
        argv = ["experiment", paper, *data, "--config", small_recipe, "--out", out, *flags]
        cli.main([*map(str, argv)])

    return run
