"""Answers as tables for a terminal. Text goes in only as `Text`, so none of it is markup."""

import re
import sys
from collections import defaultdict

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from gateformer.wire.schemas import ExplainedItem, Explanation, Item, ReadArticle, Recommendations

KEYWORD = "bold black on yellow"
PIPED_WIDTH = 120
# Control characters, and those that turn the direction of the rest of the line.
UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Of the same length, so that a keyword's offsets still hold."""
    return UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def warn(message: str) -> None:
    print(f"warning: {harmless(message)}", file=sys.stderr)


def print_feed(answer: Recommendations) -> None:
    table = _table("#", "Recommended", "Score", "Because of")
    for rank, item in enumerate(answer.items, 1):
        why = Text(harmless(item.source), "dim")
        if isinstance(answer, Explanation) and item.source == "personal":
            largest, _ = _parts(answer.items[rank - 1], answer.history)
            why = Text(" ").join(label for label, value in largest if value > 0)
        table.add_row(*_ranked(rank, item), why)
    _finish(_console(), table, answer)


def print_explanation(answer: Explanation) -> None:
    console = _console()
    history = _table("#", "Read", "Keywords")
    for number, article in enumerate(answer.history, 1):
        weights = [Text(f"{k.weight:4.0%} ") + _keyword(k.word) for k in article.keywords]
        title = _heading(_highlighted(article, console), article.id)
        history.add_row(str(number), title, Text("\n").join(weights), end_section=True)
    if answer.history:
        console.print(history, "")

    feed = _table("#", "Recommended", "Score", "Made of")
    for rank, item in enumerate(answer.items, 1):
        largest, rest = _parts(item, answer.history)
        others = {f"{len(rest)} more": sum(rest), "baseline": item.baseline} | item.terms
        parts = largest + [(Text(harmless(name), "dim"), v) for name, v in others.items() if v]
        lines = Text("\n").join(Text(f"{value:+.2f} ") + label for label, value in parts)
        feed.add_row(*_ranked(rank, item), lines, end_section=True)
    _finish(console, feed, answer)

    cost = answer.cost
    figures = [f"{answer.encoder} {answer.model_version}", f"{cost.ms:.1f} ms"]
    if cost.tokens:
        figures.append(f"{cost.kept_tokens} of {cost.tokens} tokens kept")
        figures.append(f"{1 - cost.flops / cost.ungated_flops:.0%} of FLOPs saved")
    console.print("", Text(harmless(", ".join(figures)), "dim"), sep="\n")


def _parts(
    item: ExplainedItem, history: list[ReadArticle]
) -> tuple[list[tuple[Text, float]], list[float]]:
    """The largest keywords and whole articles with their labels, and the values of the rest."""
    titles = {article.id: article.title for article in history if article.id is not None}
    words: defaultdict[str, float] = defaultdict(float)
    articles: defaultdict[str, float] = defaultdict(float)
    spellings: dict[str, str] = {}
    for part in item.contributions:
        if part.word is None:
            articles[titles.get(part.article_id or "", "the headlines given")] += part.value
        else:
            words[spellings.setdefault(part.word.casefold(), part.word)] += part.value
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


def _console() -> Console:
    return Console(width=None if sys.stdout.isatty() else PIPED_WIDTH, highlight=False)


def _table(*headers: str) -> Table:
    columns = [
        Column(header, justify="right", no_wrap=True)
        if header in ("#", "Score")
        else Column(header, overflow="fold")
        for header in headers
    ]
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def _finish(console: Console, feed: Table, answer: Recommendations) -> None:
    console.print(feed if answer.items else "No article qualifies.")
    if answer.unknown_ids:
        warn(f"unknown ids were skipped: {', '.join(answer.unknown_ids)}")
    for dropped in answer.dropped:
        warn(f"the candidate {dropped.id} was left out: {dropped.reason}")
    if answer.degraded:
        warn(f"the answer is degraded: {', '.join(answer.degraded)}")
