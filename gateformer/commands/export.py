"""Write the stored articles and events as articles.jsonl and clicks.jsonl, which fit reads."""

import argparse
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import orjson

from model_store.files import written_whole
from service.flags import add_flags, from_flags
from service.settings import StoreSettings
from service.stores import open_existing_store
from service.stores.base import Event, Store
from training.data.own_files import scratch_database

# An impression is the events that share a request id or, lacking one, an instant. A click with
# no request id joins the reader's latest impression of that article within the hour before.
CLICKS = """
WITH events AS (
    SELECT row_number() OVER () AS row, * FROM read_ndjson($file, columns = {
        type: 'TEXT', user_id: 'TEXT', article_id: 'TEXT', "at": 'DOUBLE', request_id: 'TEXT'})),
shown AS (
    SELECT *, coalesce(request_id, 'at ' || "at") AS name FROM events WHERE type = 'impression')
SELECT to_json({
    user_id: e.user_id,
    article_id: e.article_id,
    timestamp: strftime(make_timestamp((e."at" * 1e6)::BIGINT), '%Y-%m-%dT%H:%M:%S.%fZ'),
    clicked: e.type = 'click',
    impression_id: coalesce(
        e.request_id,
        CASE WHEN e.type = 'click' AND e."at" - shown."at" <= 3600 THEN shown.name END,
        'at ' || e."at")})
FROM events e ASOF LEFT JOIN shown
    ON e.user_id = shown.user_id AND e.article_id = shown.article_id AND e."at" >= shown."at"
ORDER BY e."at", e.row
"""


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_flags(parser, StoreSettings)
    args = parser.parse_args(argv)
    settings = from_flags(args, StoreSettings)
    store = open_existing_store(settings.state, settings.redis)

    articles, clicks = args.out / "articles.jsonl", args.out / "clicks.jsonl"
    with written_whole(articles) as article_file, written_whole(clicks) as click_file:
        bodies = {article.id: article.body for page in store.scan_articles("") for article in page}
        article_file.writelines(body + b"\n" for body in bodies.values())
        count = 0
        for count, line in enumerate(_click_lines(store), 1):  # noqa: B007
            click_file.write(f"{line}\n".encode())
    store.close()
    files = ["--articles", str(articles), *(["--clicks", str(clicks)] if count else [])]
    print(f"Wrote {len(bodies)} articles and {count} events. Train on them with:")
    print(shlex.join(["gateformer", "fit", *files, "--out", "models"]))


def _click_lines(store: Store) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="gateformer-") as folder:
        raw = Path(folder) / "events.jsonl"
        with raw.open("wb") as file:
            file.writelines(orjson.dumps(event._asdict()) + b"\n" for event in _events(store))
        with scratch_database() as db:
            rows = db.execute(CLICKS, {"file": str(raw)})
            while page := rows.fetchmany(10_000):
                yield from (line for (line,) in page)


def _events(store: Store) -> Iterator[Event]:
    """The event log, and the clicks that histories still hold after their events expired."""
    logged = set()
    for page in store.scan_events():
        logged |= {hash(event[1:4]) for event in page if event.type == "click"}
        yield from page
    for user_id in dict.fromkeys(reader for page in store.scan_readers() for reader in page):
        for click in store.history(user_id):
            if hash((user_id, *click)) not in logged:
                yield Event("click", user_id, *click)
