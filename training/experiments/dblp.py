"""Turn DBLP's citation network (AMiner's v12 JSON) into articles and clicks, for Table 3."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import duckdb

from gateformer.errors import InputError
from gateformer.files.tables import scratch_database


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__)
    parser.add_argument("dump", type=Path, help="a JSON array, or JSON Lines")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--citing", type=int, metavar="N", help="keep only this many citing papers")
    args = parser.parse_args(argv)
    if args.citing is not None and args.citing < 1:
        parser.error("--citing must be at least 1")
    print(convert(args.dump, args.out, args.citing))


def convert(dump: Path, folder: Path, citing: int | None) -> str:
    """A paper is a reader, whose clicks are itself and then its references.

    Readers and references are shuffled, since a dump's order would give away their ages.
    """
    if not dump.is_file():
        raise InputError(f"{dump} is not a file")
    with scratch_database() as db:
        try:
            db.execute(
                """CREATE TABLE dump AS FROM read_json(?,
                    columns = {id: 'TEXT', title: 'TEXT', "references": 'TEXT[]'})""",
                [str(dump)],
            )
        except duckdb.Error as error:
            raise InputError(f"{dump}: {str(error).splitlines()[0]}") from None
        db.execute(
            """CREATE TABLE papers AS SELECT id, first(title) AS title, first("references") AS cites
            FROM dump WHERE id IS NOT NULL AND trim(title) <> '' GROUP BY id;
            CREATE TABLE cited AS SELECT DISTINCT user_id, article_id
            FROM (SELECT id AS user_id, unnest(cites) AS article_id FROM papers)
            WHERE article_id IN (SELECT id FROM papers) AND article_id <> user_id"""
        )
        db.execute(
            """CREATE TABLE clicks AS
            WITH readers AS (SELECT DISTINCT user_id FROM cited ORDER BY md5(user_id) LIMIT ?)
            FROM (FROM cited SEMI JOIN readers USING (user_id)
                UNION ALL SELECT user_id, user_id FROM readers)""",
            [citing],
        )
        ((read, usable, readers, clicks),) = db.execute(
            """SELECT (SELECT count(*) FROM dump), (SELECT count(*) FROM papers),
                count(DISTINCT user_id), count(*) FROM clicks"""
        ).fetchall()
        if not clicks:
            raise InputError(f"{dump} holds no paper with a title that cites another one in it")
        folder.mkdir(parents=True, exist_ok=True)
        db.sql(
            "SELECT id, title FROM papers WHERE id IN (SELECT article_id FROM clicks) ORDER BY id"
        ).write_parquet(str(folder / "articles.parquet"))
        db.sql(
            "FROM clicks ORDER BY md5(user_id), user_id <> article_id, md5(user_id || article_id)"
        ).write_parquet(str(folder / "clicks.parquet"))
    return (
        f"Wrote {readers} citing papers and {clicks - readers} references to {folder}. Of {read}"
        f" entries, {read - usable} were left out for a repeated or missing id, or for no title."
    )
