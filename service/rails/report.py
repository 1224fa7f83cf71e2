"""A test's report, from the sums that the store keeps by day (`model_store/events/reports.py`)."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nsmallest
from typing import Any

from gateformer.wire.article import moment
from gateformer.wire.rails import GOAL, Lift, Rail, RailTest, Report, Share, VariantFigures
from model_store.events.kinds import Bucket
from model_store.events.reports import NO_VARIANT, PASSING
from model_store.feed.counts import DAY
from service.rails import pitfalls, statistics, verdict
from service.rails.statistics import Reached, Sums

MOST_POSITIONS, MOST_GOALS = 1000, 1000
Days = Iterable[Bucket]


@dataclass
class Totals:
    """One variant's figures over a range of days."""

    by_label: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By measure."""
    by_day: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def of(self, measure: str, keep: Callable[[str], bool] = lambda _: True) -> int:
        return sum(amount for label, amount in self.by_label[measure].items() if keep(label))

    def reached(self, first: int) -> Counter[str]:
        """By goal. Left out are those that an earlier release counted, with no regard to who."""
        readers, times = Counter[str](), Counter[str]()
        for label, amount in self.by_label["goal_readers"].items():
            before, name = label.split(" ", 1)
            readers[name] += amount * (int(before) < first)
            times[name] += amount
        return Counter({n: readers[n] for n in times if times[n] == self.by_label["goal"][n]})

    def sums(self, first: int) -> Sums:
        """A reader counts on their first day in the range; a product, if both days are in it."""
        readers = self.of("readers", lambda before: int(before) < first)
        products = (self.of(name, lambda day: int(day) >= first) for name in ("ii", "ic", "cc"))
        return Sums(readers, self.of("impression"), self.of("click"), *products)

    def reading(self, first: int) -> Sums:
        squares = self.of("ss", lambda day: int(day) >= first)
        return Sums.per_reader(self.sums(first).readers, self.of("seconds"), squares)


def totals_of(days: Days) -> dict[str, Totals]:
    totals: dict[str, Totals] = defaultdict(Totals)
    for _, start, rows in days:
        for key, name, amount in rows:
            variant, measure = name.split(" ")
            totals[variant].by_label[measure][key] += amount
            totals[variant].by_day[start // DAY][measure] += amount
    return totals


def report_of(
    rail: Rail,
    test: RailTest,
    days: Days,
    first: int,
    most_articles: int,
    titles_of: Callable[[list[str]], Mapping[str, str]],
) -> Report:
    """`days` start at `first`, which is at least 1."""
    found, shares = totals_of(days), test.variants or [Share(name="default", share=1)]
    keys = map(str, range(len(shares))) if test.variants else [NO_VARIANT]
    totals = {share.name: found[key] for share, key in zip(shares, keys, strict=True)}
    variants = variants_of(shares, list(totals.values()), first, test.measure)
    unseen = sum(each.of("views") - each.of("shown_views") for each in totals.values())
    passing = sum(each.by_label["views"][PASSING] for each in totals.values())
    warnings = [*test.warnings, *(pitfalls.equal_variants(rail) if test.id == rail.test else ())]
    warnings += verdict.warnings(variants, test.measure, unseen, passing)

    articles = _rows(totals, "impression_of", "click_of")
    if len(articles) > most_articles:
        warnings.append(f"Only {most_articles:,} of {len(articles):,} rows of articles are listed.")
    articles = nsmallest(most_articles, articles, lambda row: (-row[3], -row[2], row[0]))
    titles = titles_of(list({row[0] for row in articles}))
    positions = sorted(_rows(totals, "impression", "click"), key=lambda row: int(row[0] or 2**31))
    leader, summary = verdict.conclusion(variants, test.measure)
    report = {
        "rail": rail.name,
        "test": test.id,
        "started_at": test.started_at,
        "summary": summary,
        "leader": leader,
        "measure": test.measure,
        "method": statistics.METHOD,
        "variants": variants,
        "days": [
            {"day": moment(day * DAY).date(), "variant": name, "views": amounts["views"]}
            | _clicks(amounts["impression"], amounts["click"])
            for day in sorted({day for each in totals.values() for day in each.by_day})
            for name, each in totals.items()
            for amounts in [each.by_day[day]]
        ],
        "positions": [
            {"position": int(label) if label else None, "variant": name} | _clicks(*amounts)
            for label, name, *amounts in positions[: MOST_POSITIONS * len(totals)]
        ],
        "articles": [
            {"article_id": id_, "title": titles.get(id_), "variant": name}
            | _clicks(*amounts)
            | {"seconds": totals[name].by_label["seconds_of"][id_]}
            for id_, name, *amounts in articles
        ],
        "warnings": warnings,
    }
    return Report.model_validate(report)


def variants_of(
    shares: Sequence[Share], totals: list[Totals], first: int, measure: str
) -> list[VariantFigures]:
    reached = [each.reached(first) for each in totals]
    goals = _goals(totals, reached, measure)
    variants = [
        VariantFigures(
            **dict(share),
            **_clicks(each.of("impression"), each.of("click")),
            readers=each.sums(first).readers,
            views=each.of("views"),
            goals={name: times for name in goals if (times := each.by_label["goal"][name])},
            goal_readers={name: readers[name] for name in goals if name in readers},
            seconds=each.of("seconds"),
            dwells=each.of("dwells"),
            lift=None,
        )
        for share, each, readers in zip(shares, totals, reached, strict=True)
    ]
    control, others = totals[0], len(shares) - 1
    for variant, each in zip(variants[1:], totals[1:], strict=True):
        variant.lift = statistics.lift(each.sums(first), control.sums(first), others)
        variant.lifts = {
            "clicks": variant.lift,
            "reading": statistics.lift(each.reading(first), control.reading(first), others),
        } | {GOAL + name: _lift_of_goal(name, [variant, variants[0]], others) for name in goals}
    return variants


def _goals(totals: list[Totals], reached: list[Counter[str]], measure: str) -> list[str]:
    """The measure's own, and then those that most readers reached."""
    readers = sum(reached, Counter[str]())
    names = {name for each in totals for name in each.by_label["goal"]}
    listed = nsmallest(MOST_GOALS, names, lambda name: (-readers[name], name))
    return [*dict.fromkeys([measure.removeprefix(GOAL)] * measure.startswith(GOAL) + listed)]


def _lift_of_goal(name: str, pair: list[VariantFigures], others: int) -> Lift:
    if any(name in each.goals and name not in each.goal_readers for each in pair):
        return Lift()
    variant, control = (Reached(each.readers, each.goal_readers.get(name, 0)) for each in pair)
    return statistics.lift_of_goal(variant, control, others)


def _rows(totals: dict[str, Totals], shown: str, clicked: str) -> list[tuple[str, str, int, int]]:
    """Each label with its variant, its impressions and its clicks."""
    return [
        (label, name, each.by_label[shown][label], each.by_label[clicked][label])
        for name, each in totals.items()
        for label in each.by_label[shown].keys() | each.by_label[clicked].keys()
    ]


def _clicks(impressions: int, clicks: int) -> dict[str, Any]:
    rate = clicks / impressions if impressions else None
    return {"impressions": impressions, "clicks": clicks, "click_rate": rate}
