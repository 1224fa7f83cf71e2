"""Rank every impression of a MIND split, labelled or not, for the leaderboard."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from model_store.bundle import Bundle
from model_store.files import written_whole
from training.corpus import encoded_corpus
from training.data.mind import impression_ids, read_split
from training.runner.run import choose_device


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("--model", type=Path, required=True, metavar="MODELS", help="the folder that fit wrote")
    add("--data", type=Path, required=True, metavar="DIR", help="a MIND split, or its zip")
    add("--out", type=Path, default=Path("prediction.txt"), metavar="FILE")
    add("--encoder", choices=("gateformer", "pooled"), default="gateformer")
    add("--device", metavar="D", help="cpu or cuda; by default a GPU where there is one")
    args = parser.parse_args(argv)

    bundle, data = Bundle.open(args.model).verify(), read_split(args.data, labelled=False)
    with written_whole(args.out) as file:
        corpus = encoded_corpus(bundle, data, choose_device(args.device))
        slates = corpus.relevance(getattr(corpus, args.encoder), np.arange(len(data)))
        ids = impression_ids(args.data)
        for row, scores in enumerate(tqdm(slates, "predict", len(data), disable=None)):
            # A tie goes by the article, so the order of the slate never helps.
            ranks = 1 + np.lexsort((data.slates[row], -scores)).argsort()
            file.write(f"{next(ids)} [{','.join(map(str, ranks.tolist()))}]\n".encode())
    print(f"Wrote {len(data)} impressions to {args.out}")
