"""Rows that are no reader's: a bot's, or under an id that a log gives to every stranger."""

from gateformer.errors import warn
from gateformer.files.agents import Crawlers
from gateformer.files.cleaners import YES
from gateformer.files.tables import Table, like

BOTS, ANONYMOUS = "rows of bots", "rows of anonymous visitors"
STAND_IN = (
    r"[(<\[]?(guest|anon|anonymous|unknown|none|nobody|false|logged.?out|not.?logged.?in)"
    r"([ _-]?(user|visitor))?[)>\]]?|-1|0{8}[0-]*"
)
FAR_BUSIER, FEW_ROWS = 5, 20


def skip_bots(table: Table) -> None:
    """Where every row's agent is a program, it is that of the site's own server, which logs."""
    table.skip("failed requests", like("http_status", r"30[1278]|[45]\d\d"))
    table.skip_like(BOTS, "bot", rf"{YES}|[1-9]\d*|\w*(bot|spider|crawler)")
    table.skip_like(BOTS, "device_type", "(ro)?bot|spider|crawler|robot/spider")
    if "user_agent" in table.headers:
        agents, crawlers = table.run("SELECT DISTINCT user_agent FROM kept"), Crawlers()
        # IIS writes a plus for each space.
        bots = {agent for (agent,) in agents if agent and agent.replace("+", " ") in crawlers}
        if len(bots) < len(agents):
            is_bot = table.call(bots.__contains__, "user_agent", "BOOL")
            table.skip(BOTS, is_bot, "user_agent: {}", "user_agent")


def skip_anonymous(table: Table) -> None:
    """`0` is a reader where readers are numbered from the bottom, and it reads as they do."""
    cause = "user_id: {} stands for any visitor; if it is one reader, rename it"
    table.skip_like(ANONYMOUS, "user_id", STAND_IN, cause)
    busiest = table.run(
        """SELECT user_id, count(*) FROM kept WHERE user_id NOTNULL
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 2"""
    )
    if len(busiest) < 2:
        return
    (user_id, rows), (_, next_most) = busiest
    stands_out = rows > max(FAR_BUSIER * next_most, FEW_ROWS)
    if (user_id == "0" and stands_out) or not table.holds(like("user_id", "[1-9]|[0-9]{2}")):
        table.skip_like(ANONYMOUS, "user_id", "0", cause)
        if user_id == "0":
            return
    if stands_out or (user_id == "0" and rows > next_most):
        warn(
            f"{table.name}: the reader {user_id[:60]!r} has {rows} rows, and no other has over"
            f" {next_most}; if that id stands for anonymous visitors, leave it empty"
        )
