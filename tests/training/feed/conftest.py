"""A made-up site whose readers follow known rules, as the two files that a publisher has."""

import argparse
import csv

import numpy as np
import pytest

from gateformer.wire.article import moment
from model_store.feed.counts import HOUR
from training.corpus import encoded_corpus
from training.data.flags import add_data_flags, read_data

START, HOURS = 1_799_000_000, 60


class Site:
    """Each visitor reads a few articles, drawn by `appeal`. Some get a page of our own first."""

    def __init__(self, bundle, folder, appeal, visits, seed=0):
        rng, self.events = np.random.default_rng(seed), []
        stock = [*bundle.articles()]
        published = START + rng.integers(-24 * HOUR, HOURS * HOUR, len(stock))
        self.articles = [
            article.model_copy(update={"published_at": moment(int(at))})
            for article, at in zip(stock, published, strict=True)
        ]
        for visit, at in enumerate(np.sort(rng.choice(HOURS * 6, visits, replace=False)) * 600):
            now, reader = int(START + at), f"u{visit % 29}"
            chances = appeal(np.maximum(now - published, 0) / HOUR) * (published < now)
            rows = rng.choice(len(stock), 8, replace=False, p=chances / chances.sum())
            page = {0: f"page-{visit}", 1: None}.get(visit % 6, "")
            if page != "":
                for position, row in enumerate(rows[3:], 1):
                    self._log("impression", reader, stock[row], now, page, position)
                self._log("click", reader, stock[rows[5]], now, page, 3)
            for number, row in enumerate(rows[:3], 1):
                self._log("click", reader, stock[row], now + 70 * number)

        (folder / "articles.jsonl").write_bytes(b"\n".join(a.to_json() for a in self.articles))
        with (folder / "clicks.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, [*self.events[0]])
            writer.writeheader()
            writer.writerows(self.events)
        self.flags = ["--articles", f"{folder}/articles.jsonl", "--clicks", f"{folder}/clicks.csv"]
        add_data_flags(parser := argparse.ArgumentParser())
        self.corpus = encoded_corpus(bundle, read_data(parser.parse_args(self.flags)))

    def _log(self, kind, reader, article, at, request_id=None, position=None):
        event = {"type": kind, "user_id": reader, "article_id": article.id, "timestamp": at}
        self.events.append(event | {"request_id": request_id, "position": position})


@pytest.fixture(scope="session")
def fast_site(bundle, tmp_path_factory):
    """Its readers want the last few hours' news."""
    return Site(bundle, tmp_path_factory.mktemp("fast"), lambda age: (1 + age) ** -2.0, 130)


@pytest.fixture(scope="session")
def slow_site(bundle, tmp_path_factory):
    """Its readers ignore the date, and keep to a few favourites."""
    favourites = 1 / np.arange(1, 401) ** 1.2
    return Site(bundle, tmp_path_factory.mktemp("slow"), lambda age: favourites, 130)
