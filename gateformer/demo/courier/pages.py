"""The Courier's pages. It lists its own stories by date, and leaves each rail to the widget."""

from collections.abc import Callable, Sequence
from html import escape
from importlib import resources
from string import Template

from gateformer.demo.simulation import HOUR, MINUTE, Simulation
from gateformer.wire.article import Article, moment

NAME = "The Harrowmere Courier"
BRIEFS, MORE, FALLBACK = 4, 12, 5
SUGGESTED = "football", "astronomy", "baking", "housing", "wildlife", "film", "Saltgate", "Skerrow"
"""The tags from which a new reader picks a few."""


class Pages:
    def __init__(self, service: str, clock: Callable[[], float]) -> None:
        self._service, self._clock, self._simulation = service, clock, Simulation()
        self._layout = resources.files(__package__).joinpath("layout.html").read_text("utf-8")

    def at(self, path: str) -> str | None:
        paper = sorted(self._simulation.articles(0, self._clock()), key=self._age)
        sections = sorted({article.category for article in paper})
        found = [article for article in paper if path == f"/stories/{article.id}"]
        section = found[0].category if found else path.removeprefix("/sections/")
        if path == "/":
            title, main = NAME, self._front(paper)
        elif section not in sections:
            return None
        elif found:
            title, main = f"{found[0].title} | {NAME}", self._story(found[0], paper)
        else:
            title, main = f"{section.title()} | {NAME}", self._section(section, paper)
        links = "".join(
            f'<a href="/sections/{name}"{" aria-current=true" * (name == section)}>{name}</a>'
            for name in sections
        )
        day = moment(self._clock()).astimezone()
        today = f"{day:%A} {day.day} {day:%B %Y}"
        return Template(self._layout).substitute(
            title=escape(title), service=self._service, today=today, sections=links, main=main
        )

    def _front(self, paper: Sequence[Article]) -> str:
        lead, briefs, more = paper[0], paper[1:][:BRIEFS], paper[1 + BRIEFS :][:MORE]
        shown = " ".join(article.id for article in (lead, *briefs, *more))
        rail = _rail(f'rail="home" exclude="{shown}"', paper[1 + BRIEFS + MORE :])
        return f"""
<section class="top">
  {self._teaser(lead)}{_picture(lead)}
  <div class="briefs">{"".join(map(self._teaser, briefs))}</div>
</section>
<section>
  <header><h2>For you</h2><p class="note">Read three stories, and see these change</p></header>
  {rail}
  <p class="follows">Or pick a few to follow {_follow("tags", SUGGESTED)}</p>
</section>
<section><header><h2>More stories</h2></header>{self._grid(more)}</section>"""

    def _section(self, name: str, paper: Sequence[Article]) -> str:
        stories = [article for article in paper if article.category == name]
        return f"<section><h1>{name.title()}</h1>{self._grid(stories)}</section>"

    def _story(self, article: Article, paper: Sequence[Article]) -> str:
        report = f"{self._service}/#page=results&amp;rail=after-article"
        note = f'Your clicks here are counted in <a href="{report}">the console</a>'
        others = [other for other in paper if other is not article]
        return f"""
<article class="story">
  <div>
    <a class="kicker" href="/sections/{article.category}">{article.category}</a>
    <h1>{escape(article.title)}</h1>
    <p class="summary">{escape(article.abstract)}</p>
    <p class="note">By {", ".join(article.authors)} · {self._time(article)}</p>
    <p class="follows">
      Follow {_follow("authors", article.authors)}{_follow("tags", article.tags)}
    </p>
  </div>
  {_picture(article)}
</article>
<section>
  <header><h2>Read next</h2><p class="note">{note}</p></header>
  {_rail(f'rail="after-article" current="{article.id}"', others)}
</section>"""

    def _grid(self, articles: Sequence[Article]) -> str:
        teasers = "".join(self._teaser(article, _picture(article)) for article in articles)
        return f'<div class="grid">{teasers}</div>'

    def _teaser(self, article: Article, picture: str = "") -> str:
        return f"""
<article class="teaser">
  {picture}<p class="kicker">{article.category}</p>
  <h3><a href="/stories/{article.id}">{escape(article.title)}</a></h3>
  <p class="summary">{escape(article.abstract)}</p>
  {self._time(article)}
</article>"""

    def _age(self, article: Article) -> float:
        return self._clock() - article.published_at.timestamp() if article.published_at else 0

    def _time(self, article: Article) -> str:
        age = self._age(article)
        units = [("day", 24 * HOUR), ("hour", HOUR), ("minute", MINUTE)]
        for unit, seconds in units:
            if count := int(age // seconds):
                return f"<time>{count} {unit}{'s' * (count > 1)} ago</time>"
        return "<time>Just now</time>"


def _picture(article: Article) -> str:
    return f'<img src="/pictures/{article.id}.svg" alt="">'


def _follow(kind: str, names: Sequence[str]) -> str:
    button = '<button class="follow" name="{0}" value="{1}" aria-pressed="false">{1}</button>'
    return "".join(button.format(kind, escape(name)) for name in names)


def _rail(attributes: str, latest: Sequence[Article]) -> str:
    """The latest stories stay if the widget or the service fails."""
    links = "".join(
        f'<p><a href="/stories/{article.id}">{escape(article.title)}</a></p>'
        for article in latest[:FALLBACK]
    )
    return f"<gateformer-rail {attributes}>{links}</gateformer-rail>"
