"""What all rows of an experiment share: the data, its splits and the frozen vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import orjson
import torch
from filelock import FileLock
from numpy.typing import NDArray

from gateformer.errors import InputError
from model_store.config import Architecture, bounded
from model_store.files import written_whole
from training.corpus import Corpus
from training.data.dataset import Dataset, Rows
from training.pipeline import split
from training.recipe import ReaderSchedule, Recipe
from training.runner.loop import Trainer
from training.runner.run import Run, new_accelerator
from training.stages.backbone import new_model, pretrained
from training.stages.choice import choose_backbone
from training.stages.mft import mft_task

Vectors = Literal["plm", "mtp", "mft"]
"""From the backbone as it is, adapted by masked tokens alone, or by field alignment too."""

UNSEEN_SHARE = 0.8
HEAD = ReaderSchedule(epochs=3, learning_rate=1e-3, checks=3, negatives=4)
FINETUNE = replace(HEAD, epochs=1, learning_rate=2e-5, checks=2, clicks=1, distillation=0)


@dataclass(frozen=True, kw_only=True)
class StudyRecipe(Recipe):
    head: ReaderSchedule = HEAD
    """For a baseline with no pretrained transformer to tune."""
    finetune: ReaderSchedule = FINETUNE
    """For a row that tunes a whole one on clicks."""
    sampled: int = bounded(1000, ge=1)
    """Impressions of each test split on which a keyword is muted."""


class Corpora(NamedTuple):
    """One model's two views. The first one's rows are the same in the second."""

    known: Corpus
    """What training may see."""
    whole: Corpus
    """With the test splits' impressions and articles."""


class Study:
    def __init__(
        self,
        data: Dataset,
        tests: Mapping[str, Dataset],
        recipe: StudyRecipe,
        folder: Path,
        device: torch.device,
        weights: Mapping[str, str],
        splits: Sequence[Path],
    ) -> None:
        """`weights` replaces rows' pretrained models, and `splits` hold MIND's entity columns."""
        self.recipe, self.folder, self.weights, self.splits = recipe, folder, weights, splits
        self.accelerator = new_accelerator(device)
        if self.accelerator.num_processes > 1:
            raise InputError("run each process on its own --rows, not under accelerate launch")
        both = reduce(Dataset.followed_by, tests.values(), data)
        self.backbone = choose_backbone(recipe.backbone, data.articles).name
        model, tokenizer = pretrained(self.backbone, recipe.model, data.categories())
        self._backbone = model.mft.state_dict()
        self._plain = Corpora(Corpus(data, model, tokenizer), Corpus(both, model, tokenizer))
        self.fitted, self.valid = split(self._plain.known, recipe, len(data))
        self.tests = self._test_rows(tests) if tests else self._hold_out()
        settings = {"data": both.checksum(), "--test": [*tests], "device": device.type}
        settings["precision"] = self.accelerator.mixed_precision
        self._claim("settings", settings | asdict(recipe))
        for name, source in weights.items():
            if self.saved(f"weights/{name}"):
                self.claim_weights(name, source)

    def claim_weights(self, name: str, source: str) -> None:
        """Once they have loaded, the row's cost and all its seeds must come from these."""
        self._claim(f"weights/{name}", {f"--weights {name}": source})

    def save(self, name: str, value: object) -> None:
        with written_whole(self.folder / f"{name}.json") as file:
            file.write(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY))

    def saved(self, name: str) -> dict[str, Any]:
        """Empty if there is none."""
        path = self.folder / f"{name}.json"
        return orjson.loads(path.read_bytes()) if path.exists() else {}

    def all_saved(self, folder: str) -> dict[str, Any]:
        names = sorted(path.stem for path in self.folder.glob(f"{folder}/*.json"))
        return {name: self.saved(f"{folder}/{name}") for name in names}

    def run(self, name: str, seed: int) -> Run:
        (folder := self.folder / "progress" / name).mkdir(parents=True, exist_ok=True)
        return Run(self.accelerator, folder, seed, self.recipe)

    def trainer(self, run: Run, corpus: Corpus) -> Trainer:
        return Trainer(run, self.recipe, corpus, self.fitted, self.valid)

    def longest_history(self) -> Rows:
        """Of the training impressions. Cost is measured on it."""
        known = self._plain.known
        return known.history(int(self.fitted[known.data.histories.lengths[self.fitted].argmax()]))

    def unseen(self) -> NDArray[np.bool_]:
        """For each training article, whether it stands for one that is published after training.

        They are most of what the tests' histories hold, and the same for every row and seed.
        """
        whole, known = self._plain.whole, len(self._plain.known.vectors)
        read = np.concatenate([whole.history(row) for rows in self.tests.values() for row in rows])
        drawn = np.random.default_rng(0).random(known) < UNSEEN_SHARE
        return drawn & np.isin(np.arange(known), read)

    def fresh(self, architecture: Architecture) -> Corpora:
        """A new model around the backbone as it is, with no vectors yet."""
        config, device = self._plain.known.model.config, self.accelerator.device
        model = new_model(replace(config, **asdict(architecture))).to(device)
        shared = {name: value for name, value in self._backbone.items() if name != "projection"}
        model.mft.load_state_dict(shared, strict=False)
        known, whole = (corpus.read_by(model) for corpus in self._plain)
        whole.vectors = torch.zeros_like(whole.vectors, device=device)
        known.vectors = whole.vectors[: len(known.vectors)]
        return Corpora(known, whole)

    def frozen(self, kind: Vectors, architecture: Architecture | None = None) -> Corpora:
        """A new model around a frozen MFT, which is made once and serves every seed."""
        architecture = replace(architecture or self.recipe.model, end_to_end=False)
        run = self.run(f"vectors-{kind}", 0)
        with torch.random.fork_rng([]), FileLock(run.folder / "lock"):
            saved = run.saved("vectors") or self._pretrain(kind, architecture, run)
        corpora = self.fresh(architecture)
        corpora.whole.model.mft.requires_grad_(False).load_state_dict(saved["mft"])
        corpora.whole.vectors.copy_(saved["vectors"])
        return corpora

    def _pretrain(self, kind: Vectors, architecture: Architecture, run: Run) -> dict[str, Any]:
        known, whole = self.fresh(architecture)
        own = np.arange(len(known.vectors))
        run.start_meter()
        if kind != "plm":
            run.reseed("mft")
            task = mft_task(known, own, self.valid, alignment=kind == "mft")
            # Unlike `fit`, keep an adapted checkpoint even if it is worse: it is what is studied.
            task = replace(task, may_stay_untrained=False, stops_early=False)
            self.trainer(run, known).learn("mft", task)
        known.encode(own, recentre=True, progress=True)
        whole.encode(np.arange(len(own), len(whole.vectors)), progress=True)
        self.save(f"pretraining/{kind}", run.footprint()._asdict())
        saved = {"mft": whole.model.mft.state_dict(), "vectors": whole.vectors}
        run.save("vectors", saved)
        return saved

    def _test_rows(self, tests: Mapping[str, Dataset]) -> dict[str, Rows]:
        rows, start = dict[str, Rows](), len(self._plain.known.data)
        for name, data in tests.items():
            rows[name], start = start + np.flatnonzero(data.rankable()), start + len(data)
            if not len(rows[name]):
                raise InputError(f"{name}: no impression has a clicked and an unclicked article")
        return rows

    def _hold_out(self) -> dict[str, Rows]:
        """What `fit` would validate on is the test, and as much again before it validates."""
        test, cut = self.valid, len(self.fitted) - len(self.valid)
        if cut < 1:
            raise InputError("too little data to hold out a test split; lower validation_share")
        self.fitted, self.valid = self.fitted[:cut], self.fitted[cut:]
        return {"latest": test}

    def _claim(self, file: str, settings: dict[str, Any]) -> None:
        """Rows are compared only with rows of the same data and settings."""
        if not (stored := self.saved(file)):
            self.save(file, settings)
        elif changed := [name for name, value in settings.items() if stored.get(name) != value]:
            raise InputError(
                f"{self.folder} holds results for another {', '.join(changed)}; give a new --out"
            )
