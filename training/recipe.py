"""All that `fit` can be told: the presets, and TOML that overrides them."""

import math
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from gateformer.errors import InputError, describe
from model_store.config import Architecture, Section, bounded

ENGLISH_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MANY_CLICKS = 30_000


@dataclass(frozen=True, kw_only=True)
class Schedule(Section):
    """Adam, with a linear warm-up and then a linear decay to zero."""

    epochs: float = field(metadata={"ge": 0})
    learning_rate: float = field(metadata={"gt": 0})
    min_steps: int = bounded(0, ge=0)
    max_steps: int | None = bounded(None, ge=0)
    batch: int = bounded(32, ge=1)
    warmup_steps: int = bounded(10, ge=0)
    checks: int = bounded(4, ge=1)
    """Evenly spaced checkpoints that validation scores, besides the starting point."""

    def steps(self, examples: int) -> int:
        steps = math.ceil(self.epochs * math.ceil(examples / self.batch))
        steps = steps and max(steps, self.min_steps)
        return steps if self.max_steps is None else min(steps, self.max_steps)

    def rate(self, step: int, steps: int) -> float:
        """At a step from 1 to `steps`. The warm-up takes at most half of them."""
        warmup = min(self.warmup_steps, steps // 2)
        return self.learning_rate * min(step / (warmup + 1), (steps - step + 1) / (steps - warmup))


@dataclass(frozen=True, kw_only=True)
class ReaderSchedule(Schedule):
    negatives: int | None = bounded(None, ge=1)
    """Unclicked articles drawn per click; unset takes the whole slate."""
    clicks: float | None = bounded(None, ge=0)
    """The weight of the paper's loss. Unset, it is 1 with `MANY_CLICKS`; fewer would overfit."""
    distillation: float = bounded(1.0, ge=0)
    supervision: float = bounded(0.0, ge=0)
    """Unless end to end, 0 leaves the gate as its own stage made it."""
    swapped: float = bounded(0.25, ge=0, le=0.5)
    """The mean share of a history that distillation replaces with articles drawn at random."""

    def __post_init__(self) -> None:
        if not self.clicks and not self.distillation:
            raise ValueError("clicks and distillation are both 0")


@dataclass(frozen=True, kw_only=True)
class Recipe(Section):
    """The defaults are the `small` preset."""

    backbone: str | None = None
    """Unset, it is chosen by the articles' languages."""
    validation_share: float = bounded(0.15, gt=0, lt=1)
    validation_limit: int = bounded(2000, ge=1)
    save_seconds: float = bounded(30.0, ge=0)
    """Time between saves of the progress that an interrupted run resumes from."""
    watts: float | None = bounded(None, gt=0)
    """The power of one busy core, or of the GPU, for the estimate of CO₂E."""
    carbon_intensity: float = bounded(722.0, gt=0)
    """Grams of CO₂E per kWh. The default is the OLEO paper's."""
    model: Architecture = field(default_factory=Architecture)
    mft: Schedule = Schedule(epochs=1, max_steps=50, learning_rate=2e-5, checks=3)
    pooled: Schedule = Schedule(epochs=3, max_steps=1000, batch=128, learning_rate=1e-3, checks=3)
    gate: Schedule = Schedule(
        epochs=5, min_steps=300, max_steps=2000, batch=128, learning_rate=3e-3
    )
    gateformer: ReaderSchedule = ReaderSchedule(
        epochs=5, max_steps=1000, batch=16, learning_rate=1e-3, warmup_steps=20, checks=1
    )

    def __post_init__(self) -> None:
        if self.model.end_to_end and (self.gateformer.distillation or self.gateformer.supervision):
            raise ValueError(
                "model.end_to_end has no frozen vectors to learn from; set"
                " gateformer.distillation and gateformer.supervision to 0"
            )


Kind = TypeVar("Kind", bound=Recipe)

PRESETS: dict[str, dict[str, Any]] = {
    "small": {},
    "paper": {
        "backbone": "google-bert/bert-base-uncased",
        "model": {"end_to_end": True, "keyword_gain": 1, "document_tokens": 34},
        "mft": {"epochs": 0},
        "pooled": {"max_steps": 10_000, "batch": 32, "learning_rate": 5e-5},
        "gateformer": {
            "epochs": 2,
            "max_steps": None,
            "batch": 64,
            "learning_rate": 6e-6,
            "warmup_steps": 10_000,
            "checks": 4,
            "negatives": 4,
            "clicks": 1,
            "distillation": 0,
        },
    },
}


def load_recipe(kind: type[Kind], preset: str | dict[str, Any], overrides: Path | None) -> Kind:
    """A preset, by name or as values, under the overrides."""
    values = _merged(asdict(kind()), PRESETS[preset] if isinstance(preset, str) else preset)
    try:
        if overrides:
            values = _merged(values, tomllib.loads(overrides.read_text("utf-8-sig")))
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        raise InputError(f"{overrides}: {describe(error)}") from None
    except ValueError as error:
        raise InputError(f"{overrides}: not TOML in UTF-8: {error}") from None


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {
        name: _merged(base[name], value)
        if isinstance(value, dict) and isinstance(base.get(name), dict)
        else value
        for name, value in changes.items()
    }
