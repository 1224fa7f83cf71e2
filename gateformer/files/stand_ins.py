"""Rows that are no reader's: a bot's, or under an id that a log gives to every stranger."""

from gateformer.errors import warn
from gateformer.files.agents import Crawlers
from gateformer.files.formats import literal
from gateformer.files.tables import Table

REASON = "rows of anonymous visitors"
STAND_IN = (
    r"(?i)[(<\[]?(guest|anon|anonymous|unknown|none|nobody|false|logged.?out|not.?logged.?in)"
    r"([ _-]?(user|visitor))?[)>\]]?|-1|0{8}[0-]*"
)
LOW_NUMBER = r"\d\d?"
FAR_BUSIER, FEW_ROWS = 5, 20
BOTS = "rows of bots"
MARKS = {
    "bot": r"(?i)true|t|yes|y|[1-9]\d*|\w*(bot|spider|crawler)",
    "device_type": "(?i)(ro)?bot|spider|crawler|robot/spider",
}


def skip_bots(table: Table) -> None:
    """Where every row's agent is a program, it is that of the site's own server, which logs."""
    table.skip("failed requests", r"regexp_full_match(http_status, '30[1278]|[45]\d\d')")
    for name in filter(table.headers.__contains__, MARKS):
        cause = f"{literal(table.headers[name])} || ' is ' || {name}"
        table.skip(BOTS, f"regexp_full_match({name}, '{MARKS[name]}')", cause)
    if "user_agent" in table.headers:
        agents = [agent for (agent,) in table.run("SELECT DISTINCT user_agent FROM kept")]
        crawlers = Crawlers()
        # IIS writes a plus for each space.
        bots = [agent for agent in agents if agent and agent.replace("+", " ") in crawlers]
        if len(bots) < len(agents):
            listed = """SELECT unnest(from_json($bots, '["TEXT"]')) AS agent"""
            table.run(f"CREATE TABLE bots AS {listed}", bots=bots)
            table.skip(BOTS, "user_agent IN (FROM bots)", "'user_agent: ' || left(user_agent, 80)")


def skip_anonymous(table: Table) -> None:
    """`0` is a reader where readers are numbered from the bottom, and it reads as they do."""
    cause = "'user_id: ' || user_id || ' stands for any visitor; if it is one reader, rename it'"
    table.skip(REASON, f"regexp_full_match(user_id, '{STAND_IN}')", cause)
    busiest = table.run(
        """SELECT user_id, count(*) FROM kept WHERE user_id NOTNULL
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2"""
    )
    if len(busiest) < 2:
        return
    (user_id, rows), (_, next_most) = busiest
    stands_out = rows > max(FAR_BUSIER * next_most, FEW_ROWS)
    numbered = table.run(
        f"FROM kept WHERE user_id != '0' AND regexp_full_match(user_id, '{LOW_NUMBER}') LIMIT 1"
    )
    if not numbered or (user_id == "0" and stands_out):
        table.skip(REASON, "user_id = '0'", cause)
        if user_id == "0":
            return
    if stands_out or (user_id == "0" and rows > next_most):
        warn(
            f"{table.name}: the reader {user_id[:60]!r} has {rows} rows, and no other has over"
            f" {next_most}; if that id stands for anonymous visitors, leave it empty"
        )
