"""The ways in which an export says that a row is no published story."""

from gateformer.files.cleaners import NO, YES
from gateformer.files.tables import Table, like

UNPUBLISHED, NO_STORY = "unpublished articles", "rows that are no stories"
STATUS = (
    "(auto.?)?draft|pending.*|private|future|scheduled|embargoed|inherit|trash(ed)?|deleted|removed"
    "|(un|not.?)published|withdrawn|retracted|spiked|killed|archived|expired|hidden|inactive"
    "|disabled|rejected|spam|(in|needs)?.?review|password.*"
)
REAL_TIME = r"(.*\D)?20\d\d.*|1\d{9,}.*|\d\d?[./-]\d\d?[./-][1-5]\d\b.*"
"""In any layout. A stand-in for "never" has another year."""
PATTERNS = {
    **dict.fromkeys(("status", "state", "visibility"), STATUS),
    **dict.fromkeys(("is_draft", "is_private"), YES),
    "is_deleted": f"{YES}|{REAL_TIME}",
    "is_published": NO,
}
OTHER_KINDS = r"page|attachment|revision|nav_menu_item|wp_\w+|custom_css|customize_changeset|acf-.*"
SIGN_COLUMNS = [*PATTERNS, "protected", "password", "post_type"]


def skip_unpublished(table: Table) -> None:
    """A status of 0 means so only beside a 1, and a file of nothing but pages was asked for."""
    if table.holds(f"NOT {like('post_type', OTHER_KINDS)}"):
        table.skip_like(NO_STORY, "post_type", OTHER_KINDS)
    if table.holds(like("status", YES)):
        table.skip_like(UNPUBLISHED, "status", NO)
    for name, pattern in PATTERNS.items():
        table.skip_like(UNPUBLISHED, name, pattern)
    is_locked = f"{like('protected', YES)} OR NOT {like('password', f'{NO}|none')}"
    table.skip(UNPUBLISHED, is_locked, "its password is set")
