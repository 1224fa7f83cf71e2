"""The ways in which an export says that a row is no published story."""

from gateformer.files.formats import literal
from gateformer.files.tables import Table

UNPUBLISHED, NO_STORY = "unpublished articles", "rows that are no stories"
STATUS = (
    "(auto.?)?draft|pending.*|private|future|scheduled|embargoed|inherit|trash(ed)?|deleted|removed"
    "|(un|not.?)published|withdrawn|retracted|spiked|killed|archived|expired|hidden|inactive"
    "|disabled|rejected|spam|(in|needs)?.?review|password.*"
)
YES, NO = "true|t|yes|y|1", "false|f|no|n|0"
PATTERNS = {
    **dict.fromkeys(("status", "state", "visibility"), STATUS),
    **dict.fromkeys(("is_draft", "is_private", "protected"), YES),
    "is_deleted": rf"{YES}|20\d\d-.*|1\d{{9,}}",
    "is_published": NO,
    "password": ".+",
}
OTHER_KINDS = r"page|attachment|revision|nav_menu_item|wp_\w+|custom_css|customize_changeset|acf-.*"
SIGN_COLUMNS = [*PATTERNS, "post_type"]


def skip_unpublished(table: Table) -> None:
    """A status of 0 means so only beside a 1, and a file of nothing but pages was asked for."""

    def holds(name: str, pattern: str) -> str:
        return f"regexp_full_match(lower({name}), '{pattern}')"

    def cause(name: str) -> str:
        header = "status" if name == "status" else table.headers.get(name, name)
        value = "'set'" if name in ("password", "protected") else name
        return f"{literal(f'its {header} is ')} || {value}"

    if table.run(f"FROM kept WHERE NOT {holds('post_type', OTHER_KINDS)} LIMIT 1"):
        table.skip(NO_STORY, holds("post_type", OTHER_KINDS), cause("post_type"))
    if table.run(f"FROM kept WHERE {holds('status', YES)} LIMIT 1"):
        table.skip(UNPUBLISHED, holds("status", NO), cause("status"))
    for name in filter(table.headers.__contains__, PATTERNS):
        unset = f" AND NOT {holds(name, f'{NO}|none|-')}" * (name == "password")
        table.skip(UNPUBLISHED, holds(name, PATTERNS[name]) + unset, cause(name))
