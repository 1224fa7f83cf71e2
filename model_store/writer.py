"""Turn a trained model into a bundle."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import torch
import xxhash
from numpy.typing import NDArray
from safetensors.torch import save_file

from gateformer.wire.article import Article
from model_store import bundle as files
from model_store.bundle import Bundle, Manifest
from model_store.export.device import export_gate, export_index
from model_store.export.encoders import export_mft, export_reader
from model_store.feed.weights import Weights
from model_store.networks.networks import Networks, round_to_half
from model_store.tokens import ArticleTokenizer


@torch.no_grad()
def write_bundle(
    models: Path,
    model: Networks,
    tokenizer: ArticleTokenizer,
    articles: Sequence[Article],
    encodings: NDArray[np.void],
    weights: Weights,
    training: dict[str, Any],
    promote: bool = True,
) -> Bundle:
    """Add a version to `models`; `promote` makes it current.

    The model moves to the CPU, and its tables of words are rounded as they are stored.
    """
    tensors = model.cpu().tensors()
    for name in tensors.keys() & {files.WORDS, files.SKIP_WORDS}:
        tensors[name] = round_to_half(tensors[name])
    with files.new_version(models, promote) as (folder, version):
        save_file(tensors, folder / files.WEIGHTS)
        export_mft(model, folder / files.MFT_GRAPH)
        export_gate(model, folder / files.GATE_GRAPH)
        export_index(model, folder)
        for precision in ("int8", "fp16"):
            export_reader(model, folder / files.reader_graph(precision), precision)
        tokenizer.tokenizer.save(str(folder / files.TOKENIZER), pretty=False)
        np.save(folder / files.ENCODINGS, encodings)
        with (folder / files.ARTICLES).open("wb") as lines:
            lines.writelines(article.to_json() + b"\n" for article in articles)
        manifest = Manifest(
            version=version,
            config=model.config,
            weights=weights,
            article_encoder=_article_encoder(model, tokenizer),
            training=training,
            checksums={path.name: files.checksum(path) for path in sorted(folder.iterdir())},
        )
        (folder / files.MANIFEST).write_text(manifest.model_dump_json(indent=2), "utf-8")
    return Bundle.open(models / version)


def _article_encoder(model: Networks, tokenizer: ArticleTokenizer) -> str:
    config = model.config
    used = [config.backbone, config.tokens, config.document_tokens, config.end_to_end]
    if config.common_words is not None:
        used.append(config.common_words)
    digest = xxhash.xxh3_128(orjson.dumps(used))
    digest.update(tokenizer.tokenizer.to_str().encode())
    for tensor in model.mft.state_dict().values():
        digest.update(tensor.numpy().data)
    return digest.hexdigest()
