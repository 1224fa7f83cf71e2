"""What exports do to a value, and how it is undone. In a rule's SQL, `$cell` is the column."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from gateformer.files.formats import literal

IDS = {"id", "user_id", "article_id", "impression_id", "request_id"}
TIMES = {"timestamp", "published_at", "updated_at", "expires_at"}
TEXTS = {"title", "abstract", "category", "tags", "authors"}
SINGLE = {"id", "user_id", "title", "abstract", "url", *TIMES}
"""The columns in which a list or an object has no meaning."""
UNSEEN = r"[\s\pZ\x00\x1a\x{200b}\x{200e}\x{200f}\x{feff}]"
WRAPPERS = (
    "/rendered",
    "/$oid",
    "/$numberInt",
    "/$numberLong",
    "/$date/$numberLong",
    "/$date",
    "/value",
)
"""Where WordPress's API, MongoDB and BigQuery's clients put a single value."""
WHOLE = "split_part($cell, '.', 1)"


class Cleaner(NamedTuple):
    columns: Collection[str] | None
    """None stands for all."""
    pattern: str
    """Matches the whole of each cell that the rule is for."""
    value: str


def _inside(*pointers: str) -> str:
    values = ", ".join(f"json_extract_string($cell, '{pointer}')" for pointer in pointers)
    return f"coalesce(try(coalesce({values})), $cell)"


# In the order in which they apply.
CLEANERS = [
    Cleaner(SINGLE, r'\[\s*"[^"]*"\s*\]', _inside("/0")),
    Cleaner(SINGLE | {"article_id"}, r"\{.*", _inside(*WRAPPERS)),
    Cleaner(
        None,
        f"{UNSEEN}.*|.*{UNSEEN}",
        f"regexp_replace($cell, '^{UNSEEN}+|{UNSEEN}+$', '', 'g')",
    ),
    Cleaner(None, r"|NULL|null|\\N|NaN|nan|NaT|<NA>|#N/A|[(<](null|NULL)[)>]|\[\]|\{\}", "NULL"),
    # These could be a headline, a section or a tag.
    Cleaner(
        IDS | TIMES | {"abstract", "url", "metadata"},
        r"-|NA|N/A|n/a|None|Null|nil|undefined|\(not set\)",
        "NULL",
    ),
    Cleaner(IDS, '="[^"]+"', "$cell[3:-2]"),  # keeps a spreadsheet from dropping leading zeros
    Cleaner(IDS, r"-?(\d{1,15}\.0|\d+\.00+)", WHOLE),  # a float holds no longer id exactly
    Cleaner(TIMES | {"clicked", "position"}, r"-?\d+\.0+", WHOLE),
    Cleaner(TEXTS | {"url"}, r"<!\[CDATA\[.+\]\]>", "$cell[10:-4]"),
    Cleaner({"url"}, ".*&(amp|#0?38);.*", "regexp_replace($cell, '&(amp|#0?38);', '&', 'g')"),
    Cleaner(TEXTS, ".*", "replace(nfc_normalize($cell), chr(160), ' ')"),
]

# What cannot be undone makes an odd row. Here the value is the cause.
FAULTS = [
    Cleaner(
        IDS,
        r"-?(\d[eE]\+\d+|\d[.,]\d+[eE]\+?\d+|\d{16,}\.0)",
        "'$cell: ' || $cell || ' was rounded as a number; export the column again, as text'",
    ),
    Cleaner(
        SINGLE,
        r"""\{\s*["'][^"']+["']\s*:.*\}|\[\s*(\{.*\}|".*")\s*\]""",
        "'$cell is a list or an object, ' || left($cell, 60)"
        " || '; name the part to read, as in --column $cell=HEADER.KEY'",
    ),
    Cleaner(
        {"user_id"}, r"\[[\d, ]+\]", "'$cell is a list, ' || left($cell, 60) || '; give each a row'"
    ),
]


def cleaned(query: str, names: Sequence[str]) -> str:
    """The query with these of its columns cleaned, and with what was beyond that in `fault`."""
    for cleaner in CLEANERS:
        if cells := [
            f"CASE {when} ELSE {name} END AS {name}" for name, when in _cases(cleaner, names)
        ]:
            query = f"SELECT * REPLACE ({', '.join(cells)}) FROM ({query})"
    faults = " ".join(when for fault in FAULTS for _, when in _cases(fault, names))
    return f"SELECT * REPLACE (coalesce(fault, CASE {faults} END) AS fault) FROM ({query})"


def _cases(rule: Cleaner, names: Sequence[str]) -> list[tuple[str, str]]:
    test = literal(f"(?s){rule.pattern}")
    return [
        (name, f"WHEN regexp_full_match({name}, {test}) THEN {rule.value.replace('$cell', name)}")
        for name in names
        if rule.columns is None or name in rule.columns
    ]
