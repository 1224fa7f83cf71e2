"""A test's report, from the sums that the store keeps by day (`model_store/events/reports.py`)."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from heapq import nlargest, nsmallest
from typing import Any

from gateformer.wire.article import moment
from gateformer.wire.rails import RailTest, Report, Share, VariantFigures
from model_store.events.kinds import Bucket
from model_store.events.reports import NO_VARIANT
from model_store.feed.counts import DAY
from service.rails import statistics, verdict
from service.rails.statistics import Sums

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

    def goals(self) -> dict[str, int]:
        """If there are too many, those that most readers reached."""
        counts, readers = self.by_label["goal"], self.by_label["goal_readers"]
        names = nlargest(MOST_GOALS, counts, lambda name: (readers[name], counts[name]))
        return {name: counts[name] for name in names}

    def sums(self, first: int) -> Sums:
        """A reader counts on their first day in the range; a product, if both days are in it."""
        readers = self.of("readers", lambda before: int(before) < first)
        products = (self.of(name, lambda day: int(day) >= first) for name in ("ii", "ic", "cc"))
        return Sums(readers, self.of("impression"), self.of("click"), *products)


def totals_of(days: Days) -> dict[str, Totals]:
    totals: dict[str, Totals] = defaultdict(Totals)
    for _, start, rows in days:
        for key, name, amount in rows:
            variant, measure = name.split(" ")
            totals[variant].by_label[measure][key] += amount
            totals[variant].by_day[start // DAY][measure] += amount
    return totals


def report_of(
    rail: str,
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
    variants = _variants(shares, list(totals.values()), first)
    unseen = sum(each.of("views") - each.of("shown_views") for each in totals.values())
    warnings = verdict.warnings(variants, unseen)

    articles = _rows(totals, "impression_of", "click_of")
    if len(articles) > most_articles:
        warnings.append(f"Only {most_articles:,} of {len(articles):,} rows of articles are listed.")
    articles = nsmallest(most_articles, articles, lambda row: (-row[3], -row[2], row[0]))
    titles = titles_of(list({row[0] for row in articles}))
    positions = sorted(_rows(totals, "impression", "click"), key=lambda row: int(row[0] or 2**31))
    leader, summary = verdict.conclusion(variants)
    report = {
        "rail": rail,
        "test": test.id,
        "started_at": test.started_at,
        "summary": summary,
        "leader": leader,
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


def _variants(shares: Sequence[Share], totals: list[Totals], first: int) -> list[VariantFigures]:
    all_sums = [each.sums(first) for each in totals]
    return [
        VariantFigures(
            **dict(share),
            **_clicks(sums.impressions, sums.clicks),
            readers=sums.readers,
            views=each.of("views"),
            goals=each.goals(),
            seconds=each.of("seconds"),
            dwells=each.of("dwells"),
            lift=statistics.lift(sums, all_sums[0], len(shares) - 1) if index else None,
        )
        for index, (share, each, sums) in enumerate(zip(shares, totals, all_sums, strict=True))
    ]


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
