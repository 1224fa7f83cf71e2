"""The demo's stories as a small MIND split."""

import random
from datetime import timedelta
from pathlib import Path

from gateformer.demo.newspaper import FIRST_DAY, Story, stories
from training.data.mind import CLOCK_FORMAT, DAY_FORMAT

SLATE, TIME_FORMAT = 12, f"{DAY_FORMAT} {CLOCK_FORMAT}"


def write_split(folder: Path, readers: int = 1500, seed: int = 0) -> None:
    """A small MIND split: one impression for each reader, after all that they have read."""
    rng, paper = random.Random(seed), stories()
    folder.mkdir(parents=True, exist_ok=True)
    news = [f"{s.id}\t{s.section}\t\t{s.title}\t{s.abstract}\t\t[]\t[]\n" for s in paper]
    (folder / "news.tsv").write_text("".join(news), "utf-8")

    lines = []
    for reader in range(readers):
        drawn = _clicks(rng, paper)
        *history, clicked = dict.fromkeys(drawn)
        others = rng.sample([s.id for s in paper if s.id not in drawn], SLATE - 1)
        slate = [f"{clicked}-1", *(f"{id_}-0" for id_ in others)]
        rng.shuffle(slate)
        time = (FIRST_DAY + timedelta(days=7 * reader / readers)).strftime(TIME_FORMAT)
        lines.append(f"{reader}\tU{reader}\t{time}\t{' '.join(history)}\t{' '.join(slate)}\n")
    (folder / "behaviors.tsv").write_text("".join(lines), "utf-8")


def _clicks(rng: random.Random, paper: list[Story]) -> list[str]:
    """A reader follows a few topics, likes their sections, and clicks on the odd stray story."""
    favourites = rng.sample(paper, rng.randint(1, 3))
    topics, sections = {s.topic for s in favourites}, {s.section for s in favourites}
    appeal = [120 if s.topic in topics else 6 if s.section in sections else 1 for s in paper]
    return rng.choices([s.id for s in paper], appeal, k=rng.randint(3, 16))
