"""The rows of a click log: which are clicks, on which article, and when."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gateformer.errors import InputError
from gateformer.files.event_types import click_test
from gateformer.files.paths import Paths
from gateformer.files.stand_ins import skip_anonymous
from gateformer.files.tables import ODD, FileOptions, Table, table_of
from gateformer.files.times import parse_times

CLICK_COLUMNS = [
    *("user_id", "article_id", "timestamp"),
    *("clicked", "event_type", "impression_id", "request_id", "position"),
]
TRACKING = (
    r"(?:utm|mc|pk|mtm|at)_\w+|_hs\w+|\w*clid|[gw]braid|_ga|_gl|igshid|mkt_tok|ocid|cmpid|smid"
)
MACROS = rf"""
CREATE MACRO is_url(text) AS regexp_matches(text, '^(?i)(https?://|/|[\w.-]+\.[a-z]+/)');
CREATE MACRO untracked(text) AS if(is_url(text), regexp_replace(regexp_replace(regexp_replace(
    text, '#([^/!].*)?$|([?&])(?:{TRACKING})=[^&#]*', '\2', 'g'), '([?&])&+', '\1', 'g'),
    '[?&]$', ''), text);
CREATE MACRO address(text) AS if(is_url(text), regexp_replace(
    lower(coalesce(try(url_decode(untracked(text))), text)),
    '^https?://(?:www\.)?|^www\.|/(\?|$)', '\1', 'g'), NULL);
CREATE MACRO path(text) AS regexp_replace(address(text), '^[^/?]+', '');
"""
# Ways to find a row's article, from the strictest: a key of the row's id, and one of the article.
# A path meets a whole URL only where one side names no host, so two sites' pages stay apart.
MATCHES = [("text", "id")] + [
    (f"{ours}({text})", f"{theirs}({field})")
    for text in ("text", "split_part(text, '?', 1)")
    for ours, theirs in (("address", "address"), ("address", "path"), ("path", "address"))
    for field in ("id", "url")
]

SPAN = 250_000

Clicks = list[tuple[str, str, float]]
"""Each is a user_id, an article_id and seconds since 1970."""


@contextmanager
def clicks_in_order(
    paths: Paths,
    options: FileOptions,
    batch: int,
    articles: Sequence[tuple[str, str | None]] | None,
) -> Iterator[tuple[int, Iterator[Clicks]]]:
    """How many distinct clicks there are, and batches of them, each reader's oldest first.

    Each `SPAN` of the log is grouped by reader, so that a batch touches few pages of a store.
    Given ids and URLs, a click is matched to one as `fit` matches it, or is skipped.
    """
    with click_rows(paths, options, articles, timed=True) as table:
        ((count,),) = table.run(
            f"""CREATE TABLE ordered AS SELECT user_id, id, seconds FROM (
                SELECT user_id, id, seconds, row_number() OVER (ORDER BY seconds, min(row)) AS place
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
    paths: Paths,
    options: FileOptions,
    articles: Sequence[tuple[str, str | None]] | None,
    timed: bool,
    passers_by: bool = False,
) -> Iterator[Table]:
    """A table with the view `log`, whose `article` counts along these ids and URLs.

    Unless `timed`, the order of the rows may stand for time. With `passers_by`, a log of single
    events keeps its rows that have no `user_id`.
    """
    required = 3 if timed else 2
    with table_of(paths, CLICK_COLUMNS[:required], CLICK_COLUMNS[required:], options) as table:
        clicked = click_test(table)
        if not (passers_by and has_single_events(table)):
            table.skip("rows with no user_id", "user_id IS NULL")
        skip_anonymous(table)
        table.skip("rows with no article_id", "article_id IS NULL")
        seconds, times = "kept.row::DOUBLE", ""
        if "timestamp" in table.headers:
            seconds, times = "seconds", "JOIN timestamp_times times ON timestamp = times.text"
            table.skip(ODD, "timestamp IS NULL", "'timestamp is empty'")
            parse_times(table, "timestamp")
            unset = "timestamp IN (SELECT text FROM timestamp_times WHERE seconds IS NULL)"
            table.skip("rows with no time", unset, "'timestamp: ' || timestamp || ' means unset'")
        unknown = _match(table, articles)
        table.tally()
        table.run(
            f"""CREATE VIEW log AS
            SELECT kept.row, user_id, id, article, {seconds} AS seconds, {clicked} AS clicked,
                coalesce(impression_id, request_id) AS impression_id, request_id NOTNULL AS served,
                coalesce(TRY_CAST(position AS USMALLINT)::INT, -1) AS position
            FROM kept JOIN matches ON article_id = cell {times} WHERE id NOTNULL"""
        )
        if not table.run("FROM log WHERE clicked AND user_id NOTNULL LIMIT 1"):
            sample = "".join(f"; {n} {reason}" for reason, n in (+options.skipped).items())
            if unknown is not None and articles:
                sample = f"; its ids are like {unknown!r}, and the articles' {articles[0][0]!r}"
            raise InputError(
                f"{table.name} holds no click on a known article by a known reader{sample}"
            )
        yield table


def has_single_events(table: Table) -> bool:
    """Where a column only says what was clicked, a click's row stands for its showing too."""
    return "event_type" in table.headers and "timestamp" in table.headers


def _match(table: Table, articles: Sequence[tuple[str, str | None]] | None) -> str | None:
    """Make `matches(cell, id, article)`. Returns the first id that is no article's, if any."""
    table.run(MACROS)
    table.run(
        r"""CREATE TABLE matches AS
        SELECT *, NULL::TEXT AS id, NULL::INT AS article FROM (
            SELECT cell, row, regexp_replace(unnest(coalesce(
                if(starts_with(cell, '['), TRY_CAST(cell AS TEXT[]), NULL), [cell])),
                '^(\d+)\.0$', '\1') AS text
            FROM (SELECT article_id AS cell, min(row) AS row FROM kept GROUP BY 1))"""
    )
    if articles is None:
        table.run("UPDATE matches SET id = untracked(text)")
        return None
    table.run(
        """CREATE TABLE known AS SELECT pair[1] AS id, pair[2] AS url, article FROM (
            SELECT unnest(pairs) AS pair, unnest(range(len(pairs))) AS article
            FROM (SELECT from_json($articles, '[["TEXT"]]') AS pairs))""",
        articles=articles,
    )
    for ours, theirs in MATCHES:
        table.run(
            f"""UPDATE matches SET id = found.id, article = found.article
            FROM (SELECT {theirs} AS key, min(id) AS id, min(article) AS article
                FROM known GROUP BY 1 HAVING count(*) = 1) found
            WHERE matches.id IS NULL AND {ours} = key"""
        )
        if not table.run("FROM matches WHERE id IS NULL AND is_url(text) LIMIT 1"):
            break
    unknown = "article_id IN (SELECT cell FROM matches GROUP BY 1 HAVING count(id) = 0)"
    cause = "'no article has the id ''' || left(article_id, 200) || ''''"
    table.skip("rows of unknown articles", unknown, cause)
    return table.run("SELECT arg_min(left(text, 200), row) FROM matches WHERE id IS NULL")[0][0]
