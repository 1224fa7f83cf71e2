"""The rows of a click log: which are clicks, on which article, and when."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

from gateformer.errors import InputError
from gateformer.files.addresses import Addresses, untracked
from gateformer.files.event_types import click_test
from gateformer.files.paths import Paths
from gateformer.files.stand_ins import skip_anonymous, skip_bots
from gateformer.files.tables import ODD, FileOptions, Table, like, table_of
from gateformer.files.times import parse_times

CLICK_COLUMNS = [
    *("user_id", "article_id", "timestamp"),
    *("clicked", "event_type", "impression_id", "request_id", "position", "shown"),
    *("user_agent", "bot", "device_type", "http_status", "read_time"),
]
SPAN = 250_000
DECIMAL = r".*[{}](\d\d?|\d{{4,}})"
"""A number in which this mark cannot stand between thousands."""
FEEDS_ID = re.compile(r"(?:[\w.-]+\.\w+|[0-9a-f]{16}):([^:]+)")
"""A feed's id that is no URI has its site in front, which a log's has not."""

Known = Sequence[tuple[str, str | None]]
"""The articles' ids and URLs."""
Clicks = list[tuple[str, str, float, float | None]]
"""Each is a user_id, an article_id, seconds since 1970 and, if known, the seconds of reading."""


@contextmanager
def clicks_in_order(
    paths: Paths, options: FileOptions, batch: int, articles: Known | None
) -> Iterator[tuple[int, Iterator[Clicks]]]:
    """How many distinct clicks there are, and batches of them, each reader's oldest first.

    Each `SPAN` of the log is grouped by reader, so that a batch touches few pages of a store.
    Given ids and URLs, a click is matched to one as `fit` matches it, or is skipped.
    """
    with click_rows(paths, options, articles, timed=True, passers_by=False) as table:
        ((count,),) = table.run(
            f"""CREATE TABLE ordered AS SELECT user_id, id, seconds, read_time FROM (
                SELECT user_id, id, seconds, max(read_time) AS read_time,
                    row_number() OVER (ORDER BY seconds, min(row)) AS place
                FROM log WHERE clicked GROUP BY user_id, id, seconds)
            ORDER BY (place - 1) // {SPAN}, user_id, place"""
        )
        rows = table.db.execute("FROM ordered")
        yield count, _between_readers(iter(lambda: rows.fetchmany(batch), []))


def _between_readers(batches: Iterator[Clicks]) -> Iterator[Clicks]:
    """A batch leaves its last reader's few clicks to the next, so that the two share no reader."""
    left: Clicks = []
    for clicks in batches:
        end = len(clicks) - sum(click[0] == clicks[-1][0] for click in clicks[1:][-100:])
        yield left + clicks[:end]
        left = clicks[end:]
    yield left


@contextmanager
def click_rows(
    paths: Paths, options: FileOptions, articles: Known | None, timed: bool, passers_by: bool
) -> Iterator[Table]:
    """A table with the view `log`, whose `article` counts along these ids and URLs.

    Unless `timed`, the order of the rows may stand for time. With `passers_by`, a log of single
    events keeps its rows that have no `user_id`.
    """
    required = 3 if timed else 2
    with table_of(paths, CLICK_COLUMNS[:required], CLICK_COLUMNS[required:], options) as table:
        _refuse_an_empty_way(table)
        skip_bots(table)
        if "read_time" in table.headers:
            _settle_reading_times(table)
        clicked = click_test(table)
        if not (passers_by and has_single_events(table)):
            table.skip("rows with no user_id", "user_id IS NULL")
        skip_anonymous(table)
        table.skip("rows with no article_id", "article_id IS NULL")
        seconds, times = "kept.row::DOUBLE", ""
        if "timestamp" in table.headers:
            seconds, times = "seconds", "JOIN timestamp_times times ON timestamp = times.text"
            table.skip(ODD, "timestamp IS NULL", "timestamp is empty")
            parse_times(table, "timestamp")
            unset = "timestamp IN (SELECT text FROM timestamp_times WHERE seconds IS NULL)"
            table.skip("rows with no time", unset, "timestamp: {} means unset", "timestamp")
        unknown = _match(table, articles)
        table.tally()
        lists = "UNION ALL SELECT *, shown, true FROM kept" * ("shown" in table.headers)
        table.run(
            f"""CREATE VIEW log AS
            SELECT kept.row, user_id, id, article, {seconds} AS seconds,
                {clicked} AND NOT is_shown AS clicked, read_time::DOUBLE AS read_time,
                coalesce(impression_id, request_id) AS impression_id, request_id NOTNULL AS served,
                coalesce(if(is_shown, NULL, TRY_CAST(position AS USMALLINT)::INT), -1) AS position
            FROM (SELECT *, article_id AS cell, false AS is_shown FROM kept {lists}) kept
                JOIN matches USING (cell, is_shown) {times} WHERE id NOTNULL"""
        )
        if not table.run("FROM log WHERE clicked AND user_id NOTNULL LIMIT 1"):
            sample = "".join(f"; {n} {reason}" for reason, n in (+options.skipped).items())
            if unknown is not None and articles:
                sample = f"; its ids are like {unknown!r}, and the articles' {articles[0][0]!r}"
            raise InputError(
                f"{table.name} holds no click on a known article by a known reader{sample}"
            )
        yield table


def _settle_reading_times(table: Table) -> None:
    """An odd one does not cost its click. One in a row of its own goes to that reader's others."""
    for point, grouping in (".,", ",."):
        # 1,300 and 1.300 are read as the file's other values show, such as 12,5 or 12.5.
        table.run(
            f"""UPDATE rows
            SET read_time = translate(read_time, '{point}{grouping} \xa0\u202f', '.')
            WHERE regexp_matches(read_time, '[^0-9]') AND sheet IN (
                SELECT sheet FROM rows GROUP BY 1
                HAVING bool_or({like("read_time", DECIMAL.format(point))})
                    AND NOT bool_or({like("read_time", DECIMAL.format(grouping))}))"""
        )
    ((odd,),) = table.run(
        """UPDATE rows SET read_time = NULL WHERE read_time NOTNULL AND skipped IS NULL
        AND (TRY_CAST(read_time AS DOUBLE) BETWEEN 0 AND 86400) IS NOT TRUE"""
    )
    table.options.skipped["reading times that are not seconds, up to a day"] += odd
    table.run(
        """UPDATE rows SET read_time = longest FROM (
            SELECT user_id AS reader, article_id AS article, max(read_time::DOUBLE) AS longest
            FROM kept WHERE lower(event_type) = 'dwell' GROUP BY ALL)
        WHERE user_id = reader AND article_id = article AND read_time IS NULL"""
    )


def _refuse_an_empty_way(table: Table) -> None:
    for name in ("article_id", "timestamp"):
        way = table.options.renamed.get(name, "")
        if "." in way and not table.run(f"FROM rows WHERE {name} NOTNULL LIMIT 1"):
            raise InputError(
                f"{table.name} holds no click: no row has a value at {way!r}. If a row is a visit"
                " with a list of actions, give each action a row of its own, for example with jq"
            )


def has_single_events(table: Table) -> bool:
    """Where a column only says what was clicked, a click's row stands for its showing too."""
    return "event_type" in table.headers and "timestamp" in table.headers


def _match(table: Table, articles: Known | None) -> str | None:
    """Make `matches(cell, is_shown, id, article)`. Returns the first id that is no article's."""
    id_of = untracked if articles is None else _finder(articles)
    numbers = {id_: number for number, (id_, _) in enumerate(articles or ())}
    table.run(
        rf"""CREATE TABLE matches AS SELECT *, {table.call(numbers.get, "id", "INT")} AS article
        FROM (SELECT *, {table.call(id_of, "text")} AS id FROM (
            SELECT cell, is_shown, row, regexp_replace(unnest(coalesce(
                if(starts_with(cell, '['), TRY_CAST(cell AS TEXT[]), NULL),
                if(is_shown, regexp_split_to_array(cell, '[|,;\s]+'), [cell]))),
                '^(\d+)\.0$', '\1') AS text
            FROM (SELECT article_id AS cell, false AS is_shown, min(row) AS row FROM kept GROUP BY 1
                UNION ALL SELECT shown, true, min(row) FROM kept
                WHERE regexp_matches(shown, '[[|,;\s]') GROUP BY 1)))"""
    )
    cells = "SELECT cell FROM matches WHERE NOT is_shown GROUP BY 1 HAVING count(id) = 0"
    cause = "no article has the id '{}'"
    table.skip("rows of unknown articles", f"article_id IN ({cells})", cause, "article_id")
    first = "SELECT arg_min(left(text, 200), row) FROM matches WHERE id IS NULL AND NOT is_shown"
    return table.run(first)[0][0]


def _finder(articles: Known) -> Callable[[str], str | None]:
    """For the id of the article that a log's text names: by its id, or else by its address."""
    own = {id_: found[1] for id_, _ in articles if (found := FEEDS_ID.fullmatch(id_))}
    sites = Counter(own.values())
    ids = {name: id_ for id_, name in own.items() if sites[name] == 1}
    ids |= {id_: id_ for id_, _ in articles}
    addresses = cache(partial(Addresses, articles))
    return lambda text: ids.get(text) or (addresses().find(text) if "/" in text else None)
