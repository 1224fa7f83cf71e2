import shutil

import pytest
import torch
import transformers

from gateformer.errors import InputError
from model_store.bundle import MANIFEST, Bundle
from tests.training.stages.test_vocabulary import PORTUGUESE, titled
from training import fit
from training.data.mind import read_split
from training.recipe import ENGLISH_BACKBONE, MULTILINGUAL_BACKBONE, Recipe
from training.stages import languages
from training.stages.choice import choose_backbone, starting_model

ARTICLES = titled(*map(PORTUGUESE.format, range(5)))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A folder that stands for it: a name is a path from there, and nothing else can be loaded."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    return tmp_path


@pytest.fixture
def foreign(monkeypatch):
    """The tiny backbones read only the demo's stories, so those pass for another language."""
    monkeypatch.setattr(languages, "languages", lambda articles: {"da": 0.7, "en": 0.3})


def recorded(bundle, **record):
    training = {k: v for k, v in bundle.manifest.training.items() if k != "backbone"} | record
    return Bundle(bundle.path, bundle.manifest.model_copy(update={"training": training}))


def test_the_articles_choose_and_a_name_overrides_them(bundle):
    assert choose_backbone(None, [*bundle.articles()]).name == ENGLISH_BACKBONE
    assert choose_backbone("mine", ARTICLES).name == "mine"
    choice = choose_backbone(None, ARTICLES)
    assert choice == (MULTILINGUAL_BACKBONE, "the articles' languages are 100% pt", None)


def test_with_no_hub_a_first_fit_stops_and_a_retrain_says_why_it_stays(hub, foreign, bundle, split):
    data = read_split(split)
    with pytest.raises(InputError, match=r"cannot load .*multilingual.* 70% da.* --backbone"):
        starting_model(Recipe(), data, None)
    previous = recorded(bundle, backbone=ENGLISH_BACKBONE)
    choice, *_ = starting_model(Recipe(), data, previous)
    assert (choice.name, choice.kept) == (ENGLISH_BACKBONE, previous)
    assert f"{MULTILINGUAL_BACKBONE} cannot be loaded" in choice.reason


@pytest.mark.parametrize("preset", [None, "paper"])
def test_a_backbone_that_was_named_or_reads_the_site_outlives_retraining(foreign, bundle, preset):
    for name, named in [(ENGLISH_BACKBONE, ENGLISH_BACKBONE), (MULTILINGUAL_BACKBONE, None)]:
        previous = recorded(bundle, backbone=name, recipe={"backbone": named})
        inherited = fit._inherited(previous, preset)["backbone"]
        assert choose_backbone(inherited, ARTICLES, previous).kept is previous
        assert choose_backbone("another", ARTICLES, previous).kept is None


def test_a_retrain_moves_a_released_default_to_the_sites_language(
    hub, foreign, backbone, bundle, split, capsys, monkeypatch
):
    narrower = transformers.AutoConfig.from_pretrained(backbone, hidden_size=48)
    torch.manual_seed(0)
    shutil.copytree(backbone, hub / MULTILINGUAL_BACKBONE)
    transformers.BertModel(narrower).save_pretrained(hub / MULTILINGUAL_BACKBONE)
    before = bundle.manifest.training
    released = recorded(bundle, recipe=before["recipe"] | {"backbone": ENGLISH_BACKBONE})
    models = shutil.copytree(bundle.path.parent, hub / "models")
    (models / bundle.path.name / MANIFEST).write_text(released.manifest.model_dump_json())

    loads, load = [], transformers.AutoModel.from_pretrained
    monkeypatch.setattr(
        transformers.AutoModel, "from_pretrained", lambda n, **o: loads.append(n) or load(n, **o)
    )
    fit.main(f"--data {split} --from {models} --out {models}".split())
    said = f"Backbone: {MULTILINGUAL_BACKBONE}, since the articles' languages are 70% da, 30% en."
    assert capsys.readouterr().out.count(said) == 1
    assert loads == [MULTILINGUAL_BACKBONE]
    new = Bundle.open(models)
    record = new.manifest.training
    assert (new.config.width, record["recipe"]["backbone"]) == (48, None)
    assert record["validation"]["previous"] == pytest.approx(before["validation"]["gateformer"])
    assert "previous" in record["feed"]
