"""The `--keep-*` flags, from the real command to the store."""

import sys
import time

from tests.servers import eventually, report, served, upload

MINUTE, DAY = 60, 86_400
PRUNING_AT_ONCE = """
from service.engine import engine
from service.server import main
engine.PRUNE_SECONDS = 0.05
main()
"""


def test_each_flag_removes_what_is_older_and_keeps_what_is_younger(start, clock, bundle, tmp_path):
    writer, ages = start(no_seed=True), (7, 5, 3, 1)
    store = writer.engine.store
    for days in ages:
        clock.now = time.time() - days * DAY
        upload(writer, {"id": f"article-{days}", "title": "Night ferry returns"})
        report(writer, "click", "article-7", user_id=f"reader-{days}")
    for minutes in (50, 20):
        clock.now = time.time() - minutes * MINUTE
        report(writer, "click", "article-7")
    youngest_change = store.head()

    flags = "--model", bundle.path, "--state", tmp_path / "state", "--workers", 1
    flags += "--keep-events-days", 2, "--keep-readers-days", 4, "--keep-articles-days", 6
    flags += "--keep-changes-minutes", 40
    with served(*flags, command=(sys.executable, "-c", PRUNING_AT_ONCE)):
        # Removing an article is a change. The service finishes that pruning before it stops.
        eventually(lambda: store.head() != youngest_change, seconds=60)

    assert [days for days in ages if store.events_of(f"reader-{days}")] == [1]
    assert [days for days in ages if store.history(f"reader-{days}")] == [3, 1]
    assert [days for days in ages if store.articles([f"article-{days}"], "")] == [5, 3, 1]
    assert store.log(0)[1][0].position == youngest_change
