"""A CSV, TSV, JSON Lines or Parquet file as a DuckDB table of text, whose rows know their lines."""

import csv
import glob
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, NoReturn

import duckdb

from gateformer.errors import InputError

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30
CAUSES = {
    "TOO MANY COLUMNS": "more cells than the header; put text that holds the separator in quotes",
    "MISSING COLUMNS": "fewer cells than the header",
    "UNQUOTED VALUE": 'a quote is never closed, or a " inside quotes is not doubled',
    "INVALID ENCODING": "not UTF-8; save the file as UTF-8",
}


@dataclass(frozen=True)
class Columns:
    required: Sequence[str]
    optional: Sequence[str]
    renamed: Mapping[str, str]
    """From `--column`: our name for a column, and the file's."""

    def matched(self, headers: Sequence[str]) -> dict[str, list[int]]:
        """Where each of our columns stands. Case, spaces and punctuation do not count."""
        keys = list(map(_key, headers))
        wanted = {
            name: _key(self.renamed.get(name, name)) for name in (*self.required, *self.optional)
        }
        places = {
            name: [n for n, key in enumerate(keys) if key == want] for name, want in wanted.items()
        }
        return {name: found for name, found in places.items() if found}


@dataclass
class Table:
    """`source` is a query with a text column, or NULL, for each of ours, and `blank`."""

    db: duckdb.DuckDBPyConnection
    path: Path
    columns: Columns
    source: str = ""
    present: set[str] = field(default_factory=set)
    ignored: list[str] = field(default_factory=list)
    _header_line = 0
    _separator, _quote = "", '"'

    def __post_init__(self) -> None:
        if not self.path.is_file():
            raise InputError(f"{self.path} is not a file")
        self._file = literal(glob.escape(str(self.path.resolve())))
        self._kind = self.path.suffix.lower()
        if self._kind in (".xlsx", ".xls", ".json", ".zip", ".gz"):
            raise InputError(f"{self.path}: save it as CSV, TSV, JSON Lines (.jsonl) or Parquet")
        opener = {".parquet": self._parquet, ".jsonl": self._json, ".ndjson": self._json}
        opener.get(self._kind, self._delimited)()

    def load(self, name: str, query: str) -> None:
        """Make a table of a query over `source`, in the file's order, so its rowid is the row."""
        self.run("DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans")
        self.run(f"CREATE OR REPLACE TABLE {name} AS WITH source AS ({self.source}) {query}")
        if not self._separator:
            return
        rejects = self.db.execute(
            """SELECT line_byte_position, error_type, csv_line FROM reject_errors
            WHERE NOT regexp_full_match(csv_line, '[\\s,;|]*') ORDER BY line LIMIT 1"""
        ).fetchone()
        if rejects and (rejects[1], self._separator, self._quote) == ("UNQUOTED VALUE", "\t", '"'):
            self._quote = ""  # the other kind of TSV, in which a quote is plain text
            self._delimited()
            self.load(name, query)
        elif rejects:
            position, cause, text = rejects
            line = self._line_at(position + len(text) - len(text.lstrip("\r\n")))
            raise InputError(f"{self.path}, line {line}: {CAUSES.get(cause, cause.lower())}")

    def run(self, query: str) -> list[Any]:
        try:
            return self.db.execute(query).fetchall()
        except duckdb.Error as error:
            self._unreadable(error)

    def arrays(self, query: str) -> dict[str, Any]:
        try:
            return self.db.execute(query).fetchnumpy()
        except duckdb.Error as error:
            self._unreadable(error)

    def refuse(self, row: int, cause: str) -> NoReturn:
        where = f"row {row + 1}"
        if self._kind != ".parquet":
            where = f"line {next(islice(self._lines(), row, None))}"
        raise InputError(f"{self.path}, {where}: {cause}")

    def _parquet(self) -> None:
        rows = f"read_parquet({self._file}, hive_partitioning = false)"
        described = self.run(f"DESCRIBE FROM {rows}")
        cells = [
            f"to_json(#{n})::TEXT" if re.search(r"\]$|^STRUCT|^MAP", kind) else f"#{n}::TEXT"
            for n, (_, kind, *_) in enumerate(described, 1)
        ]
        self._select(rows, [column[0] for column in described], cells)

    def _json(self) -> None:
        """Values stay as written: left to infer types, DuckDB would guess at dates."""
        rows = f"read_ndjson_objects({self._file}, ignore_errors = true, hive_partitioning = false)"
        named = "CASE json_type(json) WHEN 'OBJECT' THEN json_keys(json) ELSE [NULL] END"
        found = self.run(f"SELECT DISTINCT unnest({named}) FROM {rows} ORDER BY 1")
        keys = [key for (key,) in found]
        if None in keys:
            numbered = f"SELECT row_number() OVER () AS row, json_type(json) AS kind FROM {rows}"
            query = f"SELECT min(row) - 1 FROM ({numbered}) WHERE kind IS DISTINCT FROM 'OBJECT'"
            self.refuse(self.run(query)[0][0], "not one JSON object in UTF-8")
        pointers = ("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
        self._select(rows, keys, [f"(json ->> {literal(pointer)})" for pointer in pointers])

    def _delimited(self) -> None:
        """The header is the first line that names most of our columns, under any separator.

        DuckDB can find both by itself, but one broken row makes it choose another separator or
        skip rows, and then no message could name that row.
        """
        with self._text() as file:
            top = [line[:65_536].rstrip("\r\n") for line in islice(file, HEADER_WITHIN)]
        if any("\0" in line for line in top):
            raise InputError(f"{self.path}, line 1: {CAUSES['INVALID ENCODING']}")
        readings = [
            (
                number,
                separator,
                next(csv.reader([line], delimiter=separator, skipinitialspace=True)),
            )
            for number, line in enumerate(top, 1)
            for separator in SEPARATORS
            if line
        ]
        if not readings:
            raise InputError(f"{self.path} is empty")
        self._header_line, self._separator, headers = max(
            readings, key=lambda reading: (len(self.columns.matched(reading[2])), len(reading[2]))
        )
        cells = [f"c{number}" for number in range(len(headers))]
        rows = f"""read_csv({self._file}, auto_detect = false, header = false, store_rejects = true,
            rejects_limit = 100000, skip = {self._header_line}, delim = {literal(self._separator)},
            quote = '{self._quote}', escape = '{self._quote}', hive_partitioning = false,
            columns = {dict.fromkeys(cells, "TEXT")})"""
        self._select(rows, headers, cells)

    def _select(self, rows: str, headers: Sequence[str], cells: Sequence[str]) -> None:
        columns, places = self.columns, self.columns.matched(headers)
        where = f"{self.path}, line {self._header_line}" if self._header_line else self.path
        names = (*columns.required, *columns.optional)
        for name in names:
            if name not in places and (name in columns.required or name in columns.renamed):
                raise InputError(
                    f"{where}: no column {columns.renamed.get(name, name)!r} among"
                    f" {', '.join(map(repr, headers))[:300]}; name it with --column {name}=NAME"
                )
            if len(places.get(name, ())) > 1:
                raise InputError(f"{where}: more than one column could be {name!r}")
        self.present, used = set(places), {found[0] for found in places.values()}
        self.ignored = [header for n, header in enumerate(headers) if n not in used and header]
        selected = [
            f"nullif(trim({cells[places[name][0]] if name in places else 'NULL'}), '') AS {name}"
            for name in names
        ]
        blank = f"coalesce({', '.join(places)}) IS NULL AS blank"
        self.source = f"SELECT *, {blank} FROM (SELECT {', '.join(selected)} FROM {rows})"

    def _text(self) -> Any:
        return self.path.open(encoding="utf-8-sig", errors="replace", newline="")

    def _lines(self) -> Iterator[int]:
        """The line on which each row starts. Only an error pays for this."""
        with self._text() as file:
            if not self._separator:
                yield from (number for number, line in enumerate(file, 1) if line.strip())
                return
            csv.field_size_limit(2**31 - 1)
            quoting: Any = csv.QUOTE_MINIMAL if self._quote else csv.QUOTE_NONE
            rest = islice(file, self._header_line, None)
            rows, ended = csv.reader(rest, delimiter=self._separator, quoting=quoting), 0
            for cells in rows:
                if len(cells) > 1:
                    yield self._header_line + ended + 1
                ended = rows.line_num

    def _line_at(self, position: int) -> int:
        with self.path.open("rb") as file:
            ends = accumulate(map(len, file))
            return next((number for number, end in enumerate(ends, 1) if end >= position), 1)

    def _unreadable(self, error: duckdb.Error) -> NoReturn:
        cause = str(error).splitlines()[0]
        if "invalid state" in cause:
            cause = "its lines end in different ways (CRLF and LF); save it again with one of them"
        raise InputError(f"{self.path}: {cause}") from None


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _key(header: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())
