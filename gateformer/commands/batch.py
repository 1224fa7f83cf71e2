"""Write a newsletter for each reader as JSON Lines, from the store and with no service."""

import argparse
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import orjson
from pydantic import Field, ValidationError

from gateformer.errors import InputError, describe, warn
from model_store.files import written_whole
from service.flags import add_flags, from_flags
from service.settings import ApiSettings, EngineSettings
from service.stores.base import chunks

if TYPE_CHECKING:
    from gateformer.commands.letters import Mailing

AT_ONCE = 128


class BatchSettings(EngineSettings):
    public_url: str = Field(
        "",
        pattern=r"^(https?://[^/?#\s][^?#\s]*)?$",
        description="where readers reach the service, for links whose clicks count",
    )


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="FILE")
    add("--users", type=Path, metavar="FILE", help="a user_id per line; by default all who clicked")
    add("--rail", metavar="NAME", help="fill this rail")
    add("--language", metavar="TAG", help="of the reasons, such as da or pt-BR (the rail's, or en)")
    add("--query", default="{}", metavar="JSON", help="""fields of /recommend, as in '{"k": 5}'""")
    add("--dry-run", action="store_true", help="write the file, but remember and count nothing")
    add_flags(parser, BatchSettings)
    args = parser.parse_args(argv)
    settings, secrets = from_flags(args, BatchSettings), ApiSettings().token_secrets
    if settings.public_url and not secrets:
        raise InputError("--public-url needs the service's GATEFORMER_TOKEN_SECRET, to seal links")
    from gateformer.commands.letters import Mailing  # late: --help needs no extra
    from service.engine.engine import Engine
    from service.public.links import Links
    from service.ranking.query import Query

    try:
        query = Query.model_validate_json(args.query)
    except ValidationError as error:
        raise InputError(f"--query: {describe(error)}") from None
    given = {name: value for name in ("rail", "language") if (value := getattr(args, name))}
    query = query.overridden_by(Query(**given))
    if query.rail and not settings.public_url:
        warn("with no --public-url, links lead straight to articles, and no report counts them")

    with closing(Engine(settings, guest=True)) as engine:
        if not engine.store.head().number:
            raise InputError("the store is empty, so there is nothing to recommend")
        mailing = Mailing(engine, query, settings.public_url.rstrip("/"), Links(secrets))
        readers = _listed(args.users) if args.users else engine.events.readers_who_clicked()
        try:
            _write(mailing, readers, args)
        except InputError as error:
            raise InputError(f"{error}. Send nothing; nobody's stories were used up") from None
    counts = mailing.counts
    if counts["empty"]:
        warn(f"{counts['empty']} letters are empty, as no story was left for their readers")
    if counts["unlinked"]:
        warn(f"{counts['unlinked']} items have no link, as their url is no http or https address")
    print(f"Wrote recommendations for {counts['letters']} readers to {args.out}")


def _write(mailing: "Mailing", readers: Iterable[str], args: argparse.Namespace) -> None:
    """The mailing is finished last of all, once the file is in its place."""
    from gateformer.commands.letters import Entry

    with (
        ExitStack() as last,
        written_whole(args.out, private=True) as file,
        TemporaryFile() as entries,
        closing(sqlite3.connect("")) as db,  # with no name it is private, and spills to disk
    ):
        for some in chunks(_each_once(readers, db), AT_ONCE):
            # One whom the store listed, and now lacks, has been erased.
            for letter, entry in mailing.letters(some, only_known=not args.users):
                file.write(orjson.dumps(letter) + b"\n")
                entries.write(orjson.dumps([*entry]) + b"\n")
        if not args.dry_run:
            last.enter_context(mailing.finishing())
            entries.seek(0)
            for lines in chunks(entries, AT_ONCE):
                mailing.record([Entry(*orjson.loads(line)) for line in lines])


def _listed(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as lines:
            yield from filter(None, map(str.strip, lines))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save the file as UTF-8") from None


def _each_once(readers: Iterable[str], db: sqlite3.Connection) -> Iterator[str]:
    db.execute("CREATE TABLE readers (id TEXT UNIQUE)")
    db.executemany("INSERT OR IGNORE INTO readers VALUES (?)", zip(readers))
    return (id_ for (id_,) in db.execute("SELECT id FROM readers ORDER BY rowid"))
