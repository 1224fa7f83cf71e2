"""A bundle's view of data that it was not trained on."""

import numpy as np
import torch

from model_store.bundle import ENCODINGS, WEIGHTS, Bundle
from model_store.networks.networks import Networks
from training.corpus import Corpus
from training.data.dataset import Dataset


def encoded_corpus(bundle: Bundle, data: Dataset, device: torch.device | str = "cpu") -> Corpus:
    model = Networks.load(bundle.config, bundle.path / WEIGHTS, device)
    corpus = Corpus(data, model, bundle.tokenizer)
    encode_unseen(corpus, bundle)
    return corpus


def encode_unseen(corpus: Corpus, bundle: Bundle) -> None:
    """Take the bundle's vector for each text that it has; its frozen MFT reads only the rest."""
    row_of = {article.text_hash: row for row, article in enumerate(bundle.articles())}
    rows = np.array([row_of.get(article.text_hash, -1) for article in corpus.data.articles])
    known = bundle.array(ENCODINGS)["vector"][rows[rows >= 0]]
    corpus.vectors[np.flatnonzero(rows >= 0)] = torch.from_numpy(known).to(corpus.device)
    corpus.encode(np.flatnonzero(rows < 0), progress=True)
