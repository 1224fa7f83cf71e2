"""Files of any kind as one DuckDB table of clean text, with a tally of the rows passed over."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Any, cast

import duckdb

from gateformer.errors import InputError, harmless, warn
from gateformer.files.cleaners import FAULTS, cleaned
from gateformer.files.columns import Columns
from gateformer.files.formats import REPEATED_HEADER, Sheet, Source, literal, sheets_of
from gateformer.files.paths import Paths, files_of
from gateformer.scratch import scratch_folder

MEMORY_LIMIT = "2GB"
ODD, EMPTY, REFUSED = "odd rows", "empty rows", "refused rows"
NAMED = 5
"""How many odd rows a warning is printed for. Of other kinds, only the first is named."""
SAMPLED = 5000


@dataclass
class FileOptions:
    """How to read the files, and a tally of all that was passed over."""

    renamed: Mapping[str, str] = field(default_factory=dict)
    time_format: str | None = None
    encoding: str | None = None
    events: Mapping[str, str] = field(default_factory=dict)
    """From `--event`: a type of event, and what it counts as."""
    skipped: Counter[str] = field(default_factory=Counter)
    ignored_columns: list[str] = field(default_factory=list)

    def passed_over(self) -> dict[str, Any]:
        return {"skipped": dict(+self.skipped), "ignored_columns": self.ignored_columns}


@contextmanager
def scratch_database() -> Iterator[duckdb.DuckDBPyConnection]:
    """It is on disk and spills there, so a file may be larger than memory."""
    with (
        scratch_folder() as folder,
        duckdb.connect(folder / "work.duckdb", config={"memory_limit": MEMORY_LIMIT}) as db,
    ):
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        db.execute("SET asof_loop_join_threshold = 0")  # the loop join is quadratic
        db.execute("PRAGMA disable_checkpoint_on_shutdown")  # the file is about to be deleted
        yield db


@contextmanager
def table_of(
    paths: Paths, required: list[str], optional: list[str], options: FileOptions
) -> Iterator["Table"]:
    files, columns = files_of(paths), Columns(required, optional, options.renamed)
    name = f"{files[0]}" + f" and {len(files) - 1} more" * (len(files) > 1)
    with scratch_database() as db, scratch_folder() as folder:
        table = Table(db, name, columns, options)
        for file in files:
            with _reading(file):
                source = Source(file, options.encoding, columns, db, folder / "rows.jsonl")
                for sheet in sheets_of(source):
                    table.append(file, sheet)
        if not table.headers:
            raise InputError(f"{name} is empty")
        with _reading(name):
            table.skip(EMPTY, f"coalesce({', '.join(table.headers)}) IS NULL")
            for names, pattern, cause in FAULTS:
                for column in sorted(names):
                    table.skip_like(ODD, column, pattern, cause.replace("NAME", column))
            yield table


@contextmanager
def _reading(name: str | Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise InputError(f"{name}: {str(error).splitlines()[0]}") from None


def like(name: str, pattern: str) -> str:
    """SQL for whether the whole of a cell matches, whatever its case."""
    return f"regexp_full_match({name}, {literal(pattern)}, 'i')"


class Table:
    """`rows` has a text column for each of ours, in the files' order. `kept` is what is left."""

    def __init__(
        self, db: duckdb.DuckDBPyConnection, name: str, columns: Columns, options: FileOptions
    ) -> None:
        self.db, self.name, self.columns, self.options = db, name, columns, options
        self.headers: dict[str, str] = {}
        """Those of our columns that a file has, and its name for each."""
        self.unused: dict[str, set[str]] = {}
        """The other columns, each with some short values from the first rows of a file."""
        self._sheets: list[tuple[str, set[str]]] = []
        """Of each, what its lines are called and which of our columns it has."""
        self._function_names = (f"python_{number}" for number in count())
        cells = ", ".join(f"{name} TEXT" for name in columns.names)
        db.execute(
            f"""CREATE TABLE rows (sheet INT, line BIGINT, skipped TEXT, cause TEXT, {cells});
            CREATE VIEW kept AS SELECT rowid AS row, * FROM rows WHERE skipped IS NULL"""
        )

    def run(self, query: str) -> list[Any]:
        return self.db.execute(query).fetchall()

    def arrays(self, query: str) -> dict[str, Any]:
        return self.db.execute(query).fetchnumpy()

    def holds(self, condition: str) -> bool:
        return bool(self.run(f"FROM kept WHERE {condition} LIMIT 1"))

    def has(self, name: str) -> str:
        """SQL for whether a row's own file has this column."""
        sheets = [number for number, (_, names) in enumerate(self._sheets) if name in names]
        return f"sheet IN ({', '.join(map(str, sheets))})" if sheets else "false"

    def call(self, function: Callable[[str], Any], text: str, kind: str = "TEXT") -> str:
        """SQL for what a function makes of an expression's text. NULL stays NULL."""

        @lru_cache(2**15)  # a log repeats its readers, its articles and its types of event
        def unless_null(given: str | None) -> Any:
            return None if given is None else function(given)

        name, define = next(self._function_names), cast(Any, self.db.create_function)
        define(name, unless_null, ["TEXT"], kind, null_handling="special")
        return f"{name}({text})"

    def append(self, path: Path, sheet: Sheet) -> None:
        cells = self._cells(path, sheet)
        self.run(
            f"""INSERT INTO rows (sheet, line, {", ".join(cells)}, cause, skipped)
            SELECT {len(self._sheets)}, line, {", ".join(cells.values())},
                nullif(fault, '{REPEATED_HEADER}') AS cause, if(cause NOTNULL, '{ODD}', fault)
            FROM ({sheet.rows})"""
        )
        self._sheets.append((f"{path}, {sheet.unit}", set(cells)))

    def skip(self, reason: str, condition: str, cause: str = "", value: str = "''") -> None:
        """Pass over the rows that meet a condition. A warning gives the cause, if there is one.

        A `{}` in the cause stands for the row's `value`, which is SQL.
        """
        self.run(
            f"""UPDATE rows SET skipped = '{reason}',
                cause = replace(nullif({literal(cause)}, ''), '{{}}', left({value}, 200))
            WHERE skipped IS NULL AND ({condition})"""
        )

    def skip_like(self, reason: str, name: str, pattern: str, cause: str = "") -> None:
        if header := self.headers.get(name):
            self.skip(reason, like(name, pattern), cause or f"its {header} is {{}}", name)

    def refuse(self, condition: str, cause: str, value: str) -> None:
        """Stop if a kept row meets the condition."""
        self.skip(REFUSED, condition, cause, value)
        if messages := self._named(REFUSED, 1):
            raise InputError(messages[0])

    def tally(self) -> None:
        """Count and report what was skipped. Stop if too much of it was odd."""
        counts = dict(self.run("SELECT skipped, count(*) FROM rows GROUP BY 1 ORDER BY 1"))
        kept, odd = counts.pop(None, 0), counts.get(ODD, 0)
        total = kept + sum(counts.values()) - counts.get(EMPTY, 0)
        if odd > max(bool(kept), min(5, total // 4), total // 100):
            raise InputError(f"{self._named(ODD, 1)[0]} ({odd} of {total} rows cannot be read)")
        self.options.skipped.update(counts)
        for reason, rows in counts.items():
            for message in self._named(reason, NAMED if reason == ODD else 1):
                warn(f"{message} (skipped {reason}: {rows})")

    def _named(self, reason: str, most: int) -> list[str]:
        first = self.run(
            f"""SELECT sheet, line, cause FROM rows
            WHERE skipped = '{reason}' AND cause NOTNULL ORDER BY rowid LIMIT {most}"""
        )
        return [f"{self._sheets[n][0]} {line}: {harmless(cause)}" for n, line, cause in first]

    def _cells(self, path: Path, sheet: Sheet) -> dict[str, str]:
        """An expression for each of our columns that the sheet has."""
        columns, places, cells = self.columns, self.columns.matched(sheet.headers), {}
        where = f"{path}, {sheet.unit} {sheet.header_line}" if sheet.header_line else path
        for name in columns.names:
            if name not in places and (name in columns.required or name in columns.renamed):
                raise InputError(
                    f"{where}: no column {columns.renamed.get(name, name)!r} among"
                    f" {', '.join(map(repr, sheet.headers))[:300]};"
                    f" name it with --column {name}=NAME"
                )
        for name, ((number, keys), *others) in places.items():
            if others:
                raise InputError(f"{where}: more than one column could be {name!r}")
            cell, self.headers[name] = sheet.cells[number], sheet.headers[number]
            cells[name] = self.call(partial(cleaned, name, keys), cell)
        whole = (found[0] for name, found in places.items() if name != "protected")
        self._note_unused(sheet, {place.number for place in whole})
        return cells

    def _note_unused(self, sheet: Sheet, used: set[int]) -> None:
        unused = {h: sheet.cells[n] for n, h in enumerate(sheet.headers) if h and n not in used}
        ignored = self.options.ignored_columns
        ignored += [header for header in unused if header not in ignored]
        if unused:
            lists = ", ".join(f"list(DISTINCT left({cell}, 40))" for cell in unused.values())
            top = f"FROM ({sheet.rows}) WHERE fault IS NULL LIMIT {SAMPLED}"
            (samples,) = self.run(f"SELECT {lists} FROM ({top})")
            for header, values in zip(unused, samples, strict=True):
                self.unused.setdefault(header, set()).update(filter(None, values or ()))
