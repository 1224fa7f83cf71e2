"""A reader for each kind of file. Each gives DuckDB rows of text that know their lines."""

import csv
import glob
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import orjson
from python_calamine import CalamineError, CalamineWorkbook

from gateformer.errors import InputError
from gateformer.files.columns import Columns, key_of
from gateformer.files.documents import records_of
from gateformer.files.paths import lines_of, not_encoded

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30
MAX_CELL = 2**21
BAD_QUOTE = 'a quote is never closed, or a " inside quotes is not doubled'
REPEATED_HEADER = "repeated headers"
ACCESS_LOG = re.compile(r'^[^{].* "[A-Z]+ \S+ HTTP/[\d.]+"|^#(Software|Version|Fields): ')

Row = tuple[int, list[str] | None]
"""The line on which it starts, and its cells, or None if its quotes are wrong."""


class Source(NamedTuple):
    path: Path
    encoding: str | None
    columns: Columns
    db: duckdb.DuckDBPyConnection
    scratch: Path
    """A file that the reader may write, and that is read before the next sheet is asked for."""

    def lines(self) -> Iterator[str]:
        return lines_of(self.path, self.encoding)


class Sheet(NamedTuple):
    rows: str
    """A query with the columns `line` and `fault`, which is NULL in a sound row."""
    headers: Sequence[str]
    cells: Sequence[str]
    """For each header, an expression over `rows` that gives text."""
    unit: str
    """What `line` counts."""
    header_line: int | None = None


def sheets_of(source: Source) -> Iterator[Sheet]:
    """An empty file has none. `clicks.json.gz` is read by its `.json`."""
    endings = (ending.lower() for ending in reversed(source.path.suffixes[-2:]))
    return next((READERS[ending] for ending in endings if ending in READERS), _delimited)(source)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _delimited(source: Source) -> Iterator[Sheet]:
    """The header is the first line that names most of our columns, under any separator.

    DuckDB could find both, but one broken row makes it choose another separator or skip rows.
    It also refuses mixed line ends, and does not tell the line of a row.
    """
    csv.field_size_limit(MAX_CELL)
    top = [line[:32_768] for line in islice(source.lines(), HEADER_WITHIN)]
    if not (opening := "".join(top).strip()[:2]):
        return
    if "\0" in opening:
        raise not_encoded(source.path, source.encoding)
    readings = {
        (skip, mark): next(csv.reader(top[skip:], delimiter=mark, skipinitialspace=True))
        for skip in range(len(top))
        for mark in SEPARATORS
    }
    skip, mark = max(readings, key=lambda reading: _likeness(source, readings[reading]))
    if not source.columns.are_among(readings[skip, mark]):
        if opening[0] == "<":
            raise InputError(f"{source.path} is XML or HTML, not a table")
        if ACCESS_LOG.search(top[0]):
            raise InputError(
                f"{source.path} is a web server's access log, which names no columns; convert it,"
                " or have the server log JSON, and name its fields with --column"
            )
        if opening[0] == "{" or opening == "[{":
            yield from _json(source)
            return
    rows = partial(_split, source, skip, delimiter=mark)
    # In the other kind of TSV, a quote is plain text.
    plain = mark == "\t" and any(cells is None for _, cells in rows())
    yield _grid(source, rows(quoting=csv.QUOTE_NONE) if plain else rows(), "line")


def _split(source: Source, skip: int, **dialect: Any) -> Iterator[Row]:
    parse = partial(csv.reader, strict=True, skipinitialspace=True, **dialect)
    line, last = skip + 1, ""
    reader = parse((last := raw) for raw in islice(source.lines(), skip, None))
    while True:
        try:
            for cells in reader:
                yield line, cells
                line = skip + reader.line_num + 1
            return
        except csv.Error as error:
            too_long = "limit" in str(error)
        if too_long or skip + reader.line_num > line:  # it has swallowed other rows
            yield line, None
            cause = f"a cell is over {MAX_CELL} characters, or " * too_long + BAD_QUOTE
            raise InputError(f"{source.path}, line {line}: {cause}")
        try:  # a space after a closing quote does no harm
            yield line, next(parse([re.sub(r'" +(?=[,;|\t]|$)', '"', last)]))
        except csv.Error:
            yield line, None
        line += 1


def _workbook(source: Source) -> Iterator[Sheet]:
    """Each sheet that has our columns or, for the message's sake, the one most like that."""
    try:
        with CalamineWorkbook.from_path(source.path) as book:
            grids = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise InputError(f"{source.path} cannot be read as a workbook: {error}") from None
    tables = {}
    for name, grid in grids.items():
        if rows := [(line, list(map(_shown, cells))) for line, cells in enumerate(grid, 1)]:
            line, _ = max(rows[:HEADER_WITHIN], key=lambda row: _likeness(source, row[1]))
            tables[name] = rows[line - 1 :]
    ours = [name for name, rows in tables.items() if source.columns.are_among(rows[0][1])]
    for name in ours or sorted(tables, key=lambda name: _likeness(source, tables[name][0][1]))[-1:]:
        yield _grid(source, iter(tables[name]), f"sheet {name!r}, row")


def _shown(value: Any) -> str:
    """A spreadsheet keeps 15 digits of a number, so a longer one must not pass for exact."""
    return f"{value:.15G}" if isinstance(value, float) else str(value)


def _likeness(source: Source, cells: Sequence[str]) -> tuple[int, int]:
    """How much these cells look like our header."""
    return len(source.columns.matched(cells)), sum(map(bool, cells))


def _grid(source: Source, rows: Iterator[Row], unit: str) -> Sheet:
    """The first row is the header."""
    header_line, headers = next(rows)
    if headers is None:
        raise InputError(f"{source.path}, {unit} {header_line}: {BAD_QUOTE}")
    top = list(islice(rows, HEADER_WITHIN))
    # Some programs end each row with a separator, but not the header.
    spare = [cells[len(headers) :] for _, cells in top if cells]
    if len(spare) > 1 and all(cells == [""] for cells in spare):
        headers = [*headers, ""]
    keys, width = list(map(key_of, headers)), len(headers)
    telltales = {headers[places[0].number] for places in source.columns.matched(headers).values()}

    def fault_of(line: int, cells: list[str] | None) -> str | None:
        if cells is None:
            return BAD_QUOTE
        if not telltales.isdisjoint(cells) and source.columns.are_among(cells):
            if list(map(key_of, cells)) == keys[: len(cells)]:
                return REPEATED_HEADER
            raise InputError(
                f"{source.path}, {unit} {line}: a second header, with other columns than the"
                " first; give the files one by one, not joined"
            )
        if len(cells) > width and "".join(cells).strip():
            return "more cells than the header; put text that holds the separator in quotes"
        if any(keys[len(cells) :]) and "".join(cells).strip():
            return "fewer cells than the header"
        return None

    with source.scratch.open("wb") as file:
        for line, cells in chain(top, rows):
            if cells and len(cells) == width and telltales.isdisjoint(cells):
                file.write(orjson.dumps({"line": line, "cells": cells}) + b"\n")
            elif cells != []:
                row = {"line": line, "cells": cells, "fault": fault_of(line, cells)}
                file.write(orjson.dumps(row) + b"\n")
    query = f"""FROM read_ndjson({_file(source.scratch)},
        columns = {{line: 'BIGINT', cells: 'TEXT[]', fault: 'TEXT'}})"""
    return Sheet(query, headers, [f"cells[{n + 1}]" for n in range(width)], unit, header_line)


def _json(source: Source) -> Iterator[Sheet]:
    """Objects on a line each, or one document that holds a list of them."""
    lines = (line.strip("\ufeff \t\n") for line in source.lines())
    top = list(islice(filter(None, lines), 2))
    if len(top) == 2 and top[0][0] != "[" and any(re.fullmatch("{.+}", line) for line in top):
        objects = (line.strip("\ufeff \t\n").encode() or b"null" for line in source.lines())
        yield from _objects(source, objects, "line")
    elif top:
        text = "".join(source.lines()).removeprefix("\ufeff")
        records = records_of(source.path, text, source.columns)
        yield from _objects(source, map(orjson.dumps, records), "record")


def _objects(source: Source, lines: Iterable[bytes], unit: str) -> Iterator[Sheet]:
    """Values stay as written: left to infer types, DuckDB would guess at dates."""
    with source.scratch.open("wb") as file:
        file.writelines(line + b"\n" for line in lines)
    objects = f"read_ndjson_objects({_file(source.scratch)}, ignore_errors = true)"
    query = f"""SELECT *, if(starts_with(json, '{{'), NULL, 'not one JSON object') AS fault
        FROM (SELECT row_number() OVER () AS line, json FROM {objects})
        WHERE json::TEXT IS DISTINCT FROM 'null'"""
    found = source.db.execute(f"SELECT DISTINCT unnest(json_keys(json)) FROM {objects} ORDER BY 1")
    if keys := [key for (key,) in found.fetchall()]:
        pointers = ("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
        yield Sheet(query, keys, [f"(json ->> {literal(pointer)})" for pointer in pointers], unit)


def _parquet(source: Source) -> Iterator[Sheet]:
    rows = f"read_parquet({_file(source.path)}, hive_partitioning = false)"
    described = source.db.execute(f"DESCRIBE FROM {rows}").fetchall()
    cells = [
        f"to_json(c{n})::TEXT" if re.search(r"\]$|^STRUCT|^MAP", kind) else f"c{n}::TEXT"
        for n, (_, kind, *_) in enumerate(described)
    ]
    names = ", ".join(f"c{n}" for n in range(len(cells)))
    query = f"SELECT *, row_number() OVER () AS line, NULL AS fault FROM {rows} t({names})"
    yield Sheet(query, [column[0] for column in described], cells, "row")


def _archive(source: Source) -> Iterator[Sheet]:
    raise InputError(f"{source.path} is an archive; unpack it, and give the file or the folder")


def _file(path: Path) -> str:
    return literal(glob.escape(str(path.resolve())))


READERS: dict[str, Callable[[Source], Iterator[Sheet]]] = {
    **dict.fromkeys((".csv", ".tsv"), _delimited),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json),
    ".parquet": _parquet,
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _workbook),
    **dict.fromkeys((".zip", ".tar", ".tgz", ".7z", ".zst"), _archive),
}
