"""The bundle: one immutable, versioned folder that holds all that serving needs."""

import hashlib
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
import xxhash
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from gateformer.errors import InputError, describe
from gateformer.scratch import scratch_folder
from gateformer.wire.article import Article
from model_store import pointer
from model_store.config import ModelConfig
from model_store.feed.weights import FEED, Weights
from model_store.files import publish
from model_store.tokens import ArticleTokenizer, Floats

FORMAT = 3
HEIRS = {f"readers_{name}": "readers_10m" for name in ("30m", "2h", "alone")}
HEIRS |= {f"readers_{name}": "readers_8h" for name in ("1d", "3d")}

CURRENT, MANIFEST = pointer.CURRENT, pointer.MANIFEST
WEIGHTS = "weights.safetensors"
TOKENIZER = "tokenizer.json"
ARTICLES = "articles.jsonl"
ENCODINGS = "encodings.npy"
MFT_GRAPH = "mft.onnx"
GATE_GRAPH = "gate.onnx"
FOLDED_GATE = "folded_gate.f32"
"""Only in a `copy`, since it follows from the weights and would double a bundle's size."""

WORDS, SKIP_WORDS = "mft.words.weight", "gateformer.skip.words"
"""The tensors with a row for each token. From format 3 they are in half precision."""
TENSOR_TYPES = {"F32": np.float32, "F16": np.float16}
FOLDED_AT_ONCE = 4096


def reader_graph(precision: str) -> str:
    return f"reader.{precision}.onnx"


def index_graph(operation: str) -> str:
    return f"index.{operation}.onnx"


class Manifest(BaseModel):
    format: int = FORMAT
    version: str
    config: ModelConfig
    weights: Weights
    article_encoder: str
    """A checksum of all that an article's encoding depends on, bar the article."""
    training: dict[str, Any]
    """The recipe, a summary of the data, the validation figures and the time per stage."""
    checksums: dict[str, str]


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, models: Path) -> Self:
        """The current version in `models`, or the version that `models` itself is."""
        path = models / (pointer.current(models) or "")
        if not (path / MANIFEST).is_file():
            raise InputError(
                f"{path} holds no bundle; write one with: python -m training.fit --out {models}"
            )
        try:
            fields = orjson.loads((path / MANIFEST).read_bytes())
            if fields["format"] > FORMAT:
                raise InputError(
                    f"{path} has bundle format {fields['format']}, and this release reads up to"
                    f" {FORMAT}; upgrade gateformer"
                )
            if fields["format"] == 1:  # it has two weights, which were fitted to slates
                fields["weights"] = {"slate": fields["live"]}
            if fields["format"] == 2:
                fields["weights"] |= {k: _merged(fields["weights"][k]) for k in ("feed", "slate")}
            fields["checksums"].pop("gate_tables.npy", None)  # formats 1 and 2 store them folded
            return cls(path, Manifest.model_validate(fields))
        except ValidationError as error:
            raise InputError(f"{path / MANIFEST} is damaged: {describe(error)}") from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path / MANIFEST} is damaged: {error!r}") from None

    def verify(self) -> Self:
        for name in self.manifest.checksums:
            self._check(name, self.path)
        return self

    def copy(self, folder: Path) -> None:
        """Each file is checked as it lies in `folder`, since the original may be changing."""
        for name in self.manifest.checksums:
            if (self.path / name).is_file() and Path(name).name == name:
                shutil.copyfile(self.path / name, folder / name)
            self._check(name, folder)
        as_read = self.manifest.model_copy(update={"format": FORMAT})
        (folder / MANIFEST).write_text(as_read.model_dump_json(), "utf-8")
        with (folder / FOLDED_GATE).open("wb") as file:
            file.writelines(rows.data for rows in replace(self, path=folder)._fold_gate())

    def held_from(self, folder: Path) -> Self:
        """Read from a `copy`. All but its path is opened now, and outlives the folder."""
        held = replace(self, path=folder)
        _ = held.tokenizer, held._tensors, held.gate_tables, held._arrays, held._articles
        return held

    @cached_property
    def identity(self) -> str:
        """Bundles that share it give the same answers, whatever their folders are called."""
        return xxhash.xxh3_128_hexdigest(self.manifest.model_dump_json(exclude={"format"}).encode())

    @property
    def config(self) -> ModelConfig:
        return self.manifest.config

    @cached_property
    def tokenizer(self) -> ArticleTokenizer:
        from tokenizers import Tokenizer  # the base install reads bundles without it

        return ArticleTokenizer(Tokenizer.from_file(str(self.path / TOKENIZER)), self.config)

    def weight(self, name: str) -> NDArray[Any]:
        """A tensor of the model, memory-mapped so that workers share it."""
        return self._tensors[name]

    @cached_property
    def gate_tables(self) -> Floats:
        """`Gate.fold` of all words [V, 3, C]. Workers that hold one `copy` share it."""
        if (self.path / FOLDED_GATE).is_file():
            tables = np.frombuffer(_mapped(self.path / FOLDED_GATE), np.float32)
        else:
            tables = np.concatenate([*self._fold_gate()])
        return tables.reshape(-1, 3, self.config.channels)

    def array(self, name: str) -> NDArray[Any]:
        return self._arrays[name]

    def articles(self) -> Iterator[Article]:
        return map(Article.model_validate_json, self.article_bodies())

    def article_bodies(self) -> list[bytes]:
        """The training articles as JSON, in the order of the rows of `ENCODINGS`."""
        return bytes(self._articles).splitlines()

    def _check(self, name: str, folder: Path) -> None:
        path = folder / name
        if not path.is_file() or checksum(path) != self.manifest.checksums[name]:
            raise InputError(f"{self.path / name} is missing or damaged; copy the bundle again")

    def _fold_gate(self) -> Iterator[Floats]:
        words, channels = self.weight(WORDS), self.config.channels
        taps = self.weight("gateformer.gate.convolution.weight").transpose(1, 2, 0)
        bias = np.pad(self.weight("gateformer.gate.convolution.bias"), channels)
        for rows in np.split(words, range(FOLDED_AT_ONCE, len(words), FOLDED_AT_ONCE)):
            yield rows.astype(np.float32) @ taps.reshape(-1, 3 * channels) + bias

    @cached_property
    def _tensors(self) -> dict[str, NDArray[Any]]:
        data = _mapped(self.path / WEIGHTS)
        return {
            name: np.ndarray(shape, kind, data, offset)
            for name, (offset, shape, kind) in tensor_places(self.path / WEIGHTS).items()
        }

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {ENCODINGS: np.asarray(np.load(self.path / ENCODINGS, mmap_mode="r"))}

    @cached_property
    def _articles(self) -> memoryview:
        return _mapped(self.path / ARTICLES)


def _mapped(path: Path) -> memoryview:
    return np.memmap(path, mode="r").data if path.stat().st_size else memoryview(b"")


def tensor_places(path: Path) -> dict[str, tuple[int, tuple[int, ...], Any]]:
    """Each tensor's byte offset, shape and type in a safetensors file, whose library hides them."""
    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = orjson.loads(file.read(size))
    return {
        name: (
            8 + size + entry["data_offsets"][0],
            tuple(entry["shape"]),
            TENSOR_TYPES[entry["dtype"]],
        )
        for name, entry in header.items()
    }


def _merged(weights: dict[str, float]) -> dict[str, float]:
    """Format 2 has more terms. Each gives its weight to the one that is most like it."""
    merged = dict[str, float]()
    for name, weight in weights.items():
        heir = HEIRS.get(name, name)
        merged[heir] = merged.get(heir, 0) + weight
    return {name: weight for name, weight in merged.items() if name in FEED}


def checksum(path: Path) -> str:
    """XXH3, which finds damage at the speed of the disk. It is no defence against tampering."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]


@contextmanager
def new_version(models: Path, promote: bool) -> Iterator[tuple[Path, str]]:
    """A folder to fill and its version. It appears in `models` only if the block succeeds."""
    version = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    models.mkdir(parents=True, exist_ok=True)
    with scratch_folder(models) as scratch:
        (aside := scratch / version).mkdir()
        yield aside, version
        for path in aside.iterdir():
            path.chmod(aside.stat().st_mode & 0o666)  # safetensors ignores the umask
        publish(aside, models / version)
    if promote:
        pointer.move(models, version)
