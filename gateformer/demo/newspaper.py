"""The stories of The Harrowmere Courier, which are model-written fiction."""

from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import resources

FIRST_DAY = datetime(2026, 3, 2, tzinfo=UTC)
TOWNS = "Harrowmere", "Saltgate", "Skerrow", "Pellwick", "Dunmarrow", "Castermoor"
FIRST_NAMES = "Ines", "Tobias", "Amara", "Jun", "Petra", "Osei", "Maren"
SURNAMES = "Varrow", "Quillfeather", "Okonde", "Lindmoor", "Tessaly"


@dataclass(frozen=True)
class Story:
    id: str
    section: str
    topic: str
    title: str
    abstract: str

    @property
    def author(self) -> str:
        """Each topic has one writer, who may have other topics too."""
        number = sum(self.topic.encode())
        return f"{FIRST_NAMES[number % len(FIRST_NAMES)]} {SURNAMES[number % len(SURNAMES)]}"

    @property
    def tags(self) -> list[str]:
        return [self.topic, *(town for town in TOWNS if town in self.title + self.abstract)]


def stories() -> list[Story]:
    """Ids are like `football-3`. The topic drives the simulated readers; no network sees it."""
    found: list[Story] = []
    folder = resources.files(__package__).joinpath("articles")
    for file in sorted(folder.iterdir(), key=lambda file: file.name):
        for line in file.read_text("utf-8").splitlines()[1:]:
            topic, title, abstract = line.split("\t")
            number = 1 + sum(story.topic == topic for story in found)
            section = file.name.removesuffix(".tsv")
            found.append(Story(f"{topic}-{number}", section, topic, title, abstract))
    return found
