"""Answers as tables for a terminal. Text goes in only as `Text`, so none of it is markup."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Container, Iterable

from pydantic import BaseModel
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gateformer.errors import harmless, warn
from gateformer.wire.schemas import ExplainedItem, Explanation, Item, ReadArticle, Recommendations

KEYWORD = "bold black on yellow"
PIPED_WIDTH = 120


def print_json(answer: BaseModel) -> None:
    """As ASCII, so that it escapes all controls."""
    print(json.dumps(answer.model_dump(mode="json")))


def print_feed(answer: Recommendations) -> None:
    table = new_table("#", "Recommended", "Score", "Why")
    for rank, item in enumerate(answer.items, 1):
        table.add_row(*_ranked(rank, item), _why(item))
    _finish(new_console(), table, answer)


def print_explanation(answer: Explanation) -> None:
    console = new_console()
    history = new_table("#", "Read", "Keywords")
    for number, article in enumerate(answer.history, 1):
        merged = _by_word((k.word, k.weight) for k in article.keywords)
        weights = [Text(f"{weight:4.0%} ") + _keyword(word) for word, weight in merged.items()]
        title = _heading(_highlighted(article, console), article.id)
        history.add_row(str(number), title, Text("\n").join(weights), end_section=True)
    if answer.history:
        console.print(history, "")

    feed = new_table("#", "Recommended", "Score", "Relevance", "Terms")
    for rank, item in enumerate(answer.items, 1):
        largest, rest = _parts(item, answer.history)
        others = _named({f"{len(rest)} more": sum(rest), "baseline": item.baseline}.items())
        place, heading, score = _ranked(rank, item)
        sums = _lines(largest + others), _lines(_named(_terms(item)))
        feed.add_row(place, heading + "\n" + _why(item), score, *sums, end_section=True)
    _finish(console, feed, answer)

    cost = answer.cost
    figures = [f"{answer.encoder} {answer.model_version}", f"{cost.ms:.1f} ms"]
    if cost.tokens:
        figures.append(f"{cost.kept_tokens} of {cost.tokens} tokens kept")
        figures.append(f"{1 - cost.flops / cost.ungated_flops:.0%} of FLOPs saved")
    console.print("", Text(harmless(", ".join(figures)), "dim"), sep="\n")


def _why(item: Item) -> Text:
    """Only `/explain` gives a reason. A terminal has no use for its marks of direction."""
    reason = getattr(item, "reason", "").replace("\u2068", "").replace("\u2069", "")
    return Text(harmless(reason or item.source), "italic")


def _terms(item: ExplainedItem) -> list[tuple[str, float]]:
    """The largest first, with the counts of readers at their several half-lives as one."""
    terms: defaultdict[str, float] = defaultdict(float)
    for name, value in item.terms.items():
        terms[re.sub(r"_\d+[mhd]$", "", name)] += value
    return sorted(terms.items(), key=lambda term: -term[1])


def _named(values: Iterable[tuple[str, float]]) -> list[tuple[Text, float]]:
    return [(Text(harmless(name), "dim"), value) for name, value in values if round(value, 2)]


def _lines(parts: list[tuple[Text, float]]) -> Text:
    return Text("\n").join(Text(f"{value:+.2f} ") + label for label, value in parts)


def _by_word(values: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Their sums, under each word's first spelling."""
    spellings: dict[str, str] = {}
    sums: defaultdict[str, float] = defaultdict(float)
    for word, value in values:
        sums[spellings.setdefault(word.casefold(), word)] += value
    return sums


def _parts(
    item: ExplainedItem, history: list[ReadArticle]
) -> tuple[list[tuple[Text, float]], list[float]]:
    """The largest keywords and whole articles with their labels, and the values of the rest."""
    titles = {article.id: article.title for article in history if article.id is not None}
    words = _by_word((part.word, part.value) for part in item.contributions if part.word)
    articles: defaultdict[str, float] = defaultdict(float)
    for part in item.contributions:
        if part.word is None:
            articles[titles.get(part.article_id or "", "the headlines given")] += part.value
    largest, rest = [], []
    for values, label, most in [(words, _keyword, 3), (articles, _quoted, 1 if words else 3)]:
        ordered = sorted(values.items(), key=lambda entry: -entry[1])
        largest += [(label(name), value) for name, value in ordered[:most]]
        rest += [value for _, value in ordered[most:]]
    return largest, rest


def _highlighted(article: ReadArticle, console: Console) -> Text:
    """Where there is no colour, a keyword stands in brackets."""
    title, text, done = harmless(article.title), Text(), 0
    for start, end in sorted((k.start, k.end) for k in article.keywords if k.field == "title"):
        word = title[max(start, done) : end]
        text += Text(title[done:start]) + _keyword(word if console.color_system else f"[{word}]")
        done = max(done, end)
    return text + title[done:]


def _keyword(text: str) -> Text:
    return Text.assemble((harmless(text), KEYWORD))


def _quoted(text: str) -> Text:
    return Text(f"“{harmless(text if len(text) < 34 else text[:32] + '…')}”")


def _heading(title: Text, article_id: str | None) -> Text:
    return Text.assemble(title, (f"\n{harmless(article_id)}" if article_id else "", "dim"))


def _ranked(rank: int, item: Item) -> tuple[str, Text, str]:
    return str(rank), _heading(Text(harmless(item.title)), item.id), f"{item.score:.2f}"


def new_console() -> Console:
    return Console(width=None if sys.stdout.isatty() else PIPED_WIDTH, highlight=False)


def new_table(*headers: str, figures: Container[str] = ("#", "Score")) -> Table:
    columns = [
        Column(Text(harmless(header)), justify="right", no_wrap=True)
        if header in figures
        else Column(Text(harmless(header)), overflow="fold")
        for header in headers
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def _finish(console: Console, feed: Table, answer: Recommendations) -> None:
    console.print(feed if answer.items else "No article qualifies.")
    if answer.rail:
        variant = f", variant {harmless(answer.variant)}" if answer.variant else ""
        console.print("", Text(f"Rail {harmless(answer.rail)}{variant}", "dim"), sep="\n")
    if any(item.metadata.get("simulated_traffic") for item in answer.items):
        console.print(
            "", Text("This is the demo: its dates and traffic are simulated.", "dim"), sep="\n"
        )
    if answer.unknown_ids:
        warn(f"unknown ids were skipped: {', '.join(answer.unknown_ids)}")
    for dropped in answer.dropped:
        warn(f"the candidate {dropped.id} was left out: {dropped.reason}")
    if answer.degraded:
        warn(f"the answer is degraded: {', '.join(answer.degraded)}")
