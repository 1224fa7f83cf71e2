"""Tiny real networks, trained by the real command on the demo newspaper."""

import gc
import os
import shutil

import pytest
import torch
import transformers
from filelock import FileLock
from hypothesis import settings
from tokenizers import BertWordPieceTokenizer

from gateformer.demo.newspaper import stories
from model_store.bundle import MANIFEST, Bundle
from model_store.feed.weights import Weights
from tests.mind_split import write_split
from training import fit

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
# Sums depend on the number of threads, so the commands that tests start get one too.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"

pytest_plugins = ["tests.servers"]

TINY_RECIPE = """
backbone = '{backbone}'
[model]
channels = 24
reader_layers = 2
[mft]
max_steps = 4
[pooled]
epochs = 2
[gate]
max_steps = 20
[gateformer]
max_steps = 12
batch = 8
warmup_steps = 2
learning_rate = 1e-3
"""

SLOW_PLACES = ("tests/loadtest/", "tests/service/runtimes/cuda/test_triton.py")
SLOW_FIXTURES = {"browser", "cluster", "demo", "experiment", "server"}
PROCESS_STARTERS = {"running", "served", "subprocess"}


def pytest_collection_modifyitems(items):
    """Marks what `make quick` leaves out. A test that is slow for another reason marks itself."""
    for item in items:
        if (
            item.nodeid.startswith(SLOW_PLACES)
            or SLOW_FIXTURES.intersection(item.fixturenames)
            or PROCESS_STARTERS.intersection(item.function.__code__.co_names)
        ):
            item.add_marker(pytest.mark.slow)


def pytest_terminal_summary(terminalreporter):
    if _missing_programs(terminalreporter):
        terminalreporter.write_line("In CI, a test skipped for a missing program is a failure.")


def pytest_sessionfinish(session):
    if _missing_programs(session.config.pluginmanager.get_plugin("terminalreporter")):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def _missing_programs(reporter):
    skips = reporter.stats.get("skipped", [])
    return os.environ.get("CI") and any("is not installed" in str(s.longrepr) for s in skips)


def _made_once(tmp_path_factory, name, make):
    """A folder that the first worker to need it fills for all."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"shared-{name}"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            make(aside := tmp_path_factory.mktemp(name))
            aside.rename(folder)
    return folder


@pytest.fixture(scope="session")
def split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("split")
    write_split(folder, readers=300)
    return folder


def _write_backbone(folder):
    words = sorted({w for s in stories() for w in f"{s.title} {s.section}".lower().split()})
    letters = sorted(set("".join(words)) | set("0123456789"))
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    vocabulary += [f"##{letter}" for letter in letters if letter.isalnum()]
    vocabulary += [word for word in words if word.isalpha() and len(word) > 1]
    tokenizer = BertWordPieceTokenizer({token: row for row, token in enumerate(vocabulary)})
    specials = {
        f"{name}_token": f"[{name.upper()}]" for name in ("pad", "unk", "cls", "sep", "mask")
    }
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer._tokenizer, **specials)
    fast.save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}
    config = transformers.BertConfig(
        vocab_size=len(vocabulary), hidden_size=64, initializer_range=0.08, **shape
    )
    transformers.BertModel(config).save_pretrained(folder)


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    folder = _made_once(tmp_path_factory, "backbone", _write_backbone)
    # Each stage of training ends in a full collection, which would walk all that is now imported.
    gc.collect()
    gc.freeze()
    yield folder
    gc.unfreeze()  # or Triton's bindings report leaks at exit


@pytest.fixture(scope="session")
def recipe(tmp_path_factory, backbone):
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY_RECIPE.format(backbone=backbone))
    return path


def _fitted(tmp_path_factory, split, recipe, preset):
    flags = f"--data {split} --config {recipe} --preset {preset} --out".split()
    models = _made_once(tmp_path_factory, preset, lambda out: fit.main([*flags, str(out)]))
    return Bundle.open(shutil.copytree(models, tmp_path_factory.mktemp(preset), dirs_exist_ok=True))


@pytest.fixture(scope="session")
def bundle(tmp_path_factory, split, recipe):
    return _fitted(tmp_path_factory, split, recipe, "small")


@pytest.fixture(scope="session")
def unfitted(bundle, tmp_path_factory):
    """With the feed's default weights, which a model that saw no log has."""
    models = shutil.copytree(bundle.path.parent, tmp_path_factory.mktemp("unfitted") / "models")
    manifest = bundle.manifest.model_copy(update={"weights": Weights()})
    (models / bundle.path.name / MANIFEST).write_text(manifest.model_dump_json())
    return Bundle.open(models)


@pytest.fixture(scope="session")
def paper_bundle(tmp_path_factory, split, recipe):
    return _fitted(tmp_path_factory, split, recipe, "paper")


@pytest.fixture(params=["bundle", "paper_bundle"], scope="session")
def either_bundle(request):
    return request.getfixturevalue(request.param)
