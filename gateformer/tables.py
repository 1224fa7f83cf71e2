"""Answers as tables for a terminal. Text goes in only as `Text`, so none of it is markup."""

import re
import sys
from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from service.api.schemas import ExplainedItem, Explanation, ReadArticle, Recommendations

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
    console = _console()
    table = _table("#", "Recommended", "Score", "Because of")
    for rank, item in enumerate(answer.items, 1):
        why = Text(item.source, "dim")
        if isinstance(answer, Explanation) and item.source == "personal":
            parts = _parts(answer.items[rank - 1], answer)
            why = Text(" ").join(label for label, value in parts[:3] if value > 0)
        table.add_row(str(rank), _heading(Text(harmless(item.title)), item.id), _n(item.score), why)
    _finish(console, table, answer)


def print_explanation(answer: Explanation) -> None:
    console = _console()
    history = _table("#", "Read", "Keywords and weights")
    for number, article in enumerate(answer.history, 1):
        weights = [_keyword(k.word) + Text(f"\xa0{k.weight:.0%}", "dim") for k in article.keywords]
        title = _heading(_highlighted(article, console), article.id)
        history.add_row(str(number), title, Text("  ").join(weights))
    if answer.history:
        console.print(history, "")

    feed = _table("#", "Recommended", "Score", "Made of")
    for rank, item in enumerate(answer.items, 1):
        parts = _parts(item, answer)
        shown, rest = parts[:4], parts[4:]
        others = {f"{len(rest)} more": sum(v for _, v in rest), "baseline": item.baseline}
        shown += [(Text(name, "dim"), v) for name, v in (others | item.terms).items() if v]
        lines = Text("\n").join(Text(f"{value:+.2f} ") + label for label, value in shown)
        feed.add_row(
            str(rank), _heading(Text(harmless(item.title)), item.id), _n(item.score), lines
        )
        feed.add_section()
    _finish(console, feed, answer)
    cost = answer.cost
    figures = [f"{cost.ms:.1f} ms", f"{answer.encoder} {answer.model_version}"]
    if cost.tokens:
        saved = 1 - cost.flops / cost.ungated_flops
        figures[1:1] = [
            f"{cost.kept_tokens} of {cost.tokens} tokens kept",
            f"{saved:.0%} of FLOPs saved",
        ]
    console.print("", Text(harmless(", ".join(figures)), "dim"), sep="\n")


def _parts(item: ExplainedItem, answer: Explanation) -> list[tuple[Text, float]]:
    """Largest first. A word that several articles gave is one part, as is a whole article."""
    titles = {article.id: article.title for article in answer.history if article.id is not None}
    values: Counter[tuple[bool, str | None]] = Counter()
    labels = {}
    for part in item.contributions:
        key = (True, part.word.casefold()) if part.word else (False, part.article_id)
        values[key] += part.value  # type: ignore[assignment]
        if part.word:
            labels[key] = _keyword(part.word)
        else:
            title = titles.get(part.article_id or "", "the headlines given")
            labels[key] = Text(f"“{harmless(title if len(title) < 34 else title[:32] + '…')}”")
    return [(labels[key], value) for key, value in values.most_common()]


def _highlighted(article: ReadArticle, console: Console) -> Text:
    """Where there is no colour, a keyword stands in brackets."""
    title, text, done = harmless(article.title), Text(), 0
    for start, end in sorted((k.start, k.end) for k in article.keywords if k.field == "title"):
        word = title[max(start, done) : end]
        text += Text(title[done:start]) + _keyword(word if console.color_system else f"[{word}]")
        done = max(done, end)
    return text + title[done:]


def _keyword(word: str) -> Text:
    return Text.assemble((harmless(word), KEYWORD))


def _heading(title: Text, article_id: str | None) -> Text:
    return Text.assemble(title, (f"\n{harmless(article_id)}" if article_id else "", "dim"))


def _n(score: float) -> str:
    return f"{score:.2f}"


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
