import shutil

import pytest
import torch
import transformers

from gateformer.errors import InputError
from model_store.config import Architecture
from training.stages.backbone import pretrained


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
