"""Write recommendations for many readers as JSON Lines, from the store and with no service."""

import argparse
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError

from gateformer.errors import InputError, describe
from model_store.files import written_whole
from service.flags import add_flags, from_flags
from service.settings import EngineSettings

IN_FLIGHT = 128


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="FILE")
    add("--users", type=Path, metavar="FILE", help="a user_id per line; by default all who clicked")
    add("--query", default="{}", metavar="JSON", help="""fields of /recommend, as in '{"k": 5}'""")
    add_flags(parser, EngineSettings)
    args = parser.parse_args(argv)
    settings = from_flags(args, EngineSettings)
    from service.engine.engine import Engine, new_request_id  # late: --help needs no extra
    from service.ranking.query import Query

    try:
        query = Query.model_validate_json(args.query)
        users = args.users.read_text("utf-8-sig").split("\n") if args.users else None
    except ValidationError as error:
        raise InputError(f"--query: {describe(error)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{args.users} is not UTF-8; save the file as UTF-8") from None

    waiting: deque[tuple[str, Future[dict[str, Any]]]] = deque()
    with (
        closing(Engine(settings, guest=True)) as engine,
        written_whole(args.out, private=True) as file,
    ):
        if not engine.store.head().number:
            raise InputError("the store is empty, so there is nothing to recommend")
        named = engine.events.readers_who_clicked() if users is None else map(str.strip, users)
        readers = list(dict.fromkeys(filter(None, named)))
        for number, user_id in enumerate(readers, 1):
            job = engine.job(
                query.model_copy(update={"user_id": user_id}), new_request_id(), trusted=True
            )
            if job.degraded:  # a page can be asked for again, and a letter cannot
                raise InputError(
                    f"the store failed after {number - 1} readers ({', '.join(job.degraded)}), so"
                    f" {args.out} was not written"
                )
            waiting.append((user_id, engine.submit(job)))
            while len(waiting) > (IN_FLIGHT if number < len(readers) else 0):
                done, answer = waiting.popleft()
                file.write(orjson.dumps({"user_id": done} | answer.result()) + b"\n")
    print(f"Wrote recommendations for {len(readers)} readers to {args.out}")
