"""The catalogue as a list to browse and search, newest first. It runs on the inference thread."""

from typing import Any

import numpy as np
from pydantic import Field

from gateformer.wire.article import BLANK, Article, Label
from gateformer.wire.schemas import Strict
from model_store.config import label_key
from service.catalogue.answers import MAX_ANSWER_BYTES
from service.catalogue.catalogue import NO_SECTION, Catalogue
from service.runtimes.index import Mask, top

PAGE_BYTES = MAX_ANSWER_BYTES // 2


class Search(Strict):
    q: Label = Field(
        "",
        description="Each word must start a word of the title or abstract, or be a form of one.",
    )
    category: Label = Field("", description="Only articles in this one.")
    limit: int = Field(20, ge=1, le=1000, description="The most articles to return.")
    cursor: str | None = Field(
        None, pattern="^[0-9a-f]{32}$", description="The last page's `next_cursor`."
    )


def list_articles(catalogue: Catalogue, search: Search, until: float) -> dict[str, Any]:
    """A cursor is the last article's place in the order, so changes shift no page."""
    wanted = _published(catalogue, until)
    if search.category:
        section = catalogue.section_of.get(label_key(search.category), -1)
        wanted &= catalogue.sections[: catalogue.size] == section
    if search.q.strip():
        wanted &= catalogue.matching(search.q)
    rows = np.flatnonzero(wanted)
    total = len(rows)
    if search.cursor:
        time, key = np.frombuffer(bytes.fromhex(search.cursor), "<f8, <u8")[0]
        times = catalogue.recency[rows]
        rows = rows[(times < time) | ((times == time) & (catalogue.keys[rows] < key))]
    if more := len(rows) > search.limit:
        rows = rows[top([catalogue.recency[rows], catalogue.keys[rows]], search.limit)]
    rows = rows[np.lexsort([catalogue.keys[rows], catalogue.recency[rows]])[::-1]]
    sizes = np.cumsum([len(catalogue.body(row)) for row in rows.tolist()])
    if (fitting := sizes.searchsorted(PAGE_BYTES, "right")) < len(rows):
        rows, more = rows[:fitting], True
    places = [(catalogue.recency[row], catalogue.keys[row]) for row in rows[-1:]]
    return {
        "articles": [whole(catalogue.article(row)) for row in rows.tolist()],
        "next_cursor": np.array(places, "<f8, <u8").tobytes().hex() if more else None,
        "total": total,
    }


def list_categories(catalogue: Catalogue, until: float) -> dict[str, Any]:
    """The largest first. Spellings that differ only in case are one category."""
    in_a_section = catalogue.sections[: catalogue.size] != NO_SECTION
    rows = np.flatnonzero(_published(catalogue, until) & in_a_section)
    _, first, counts = np.unique(catalogue.sections[rows], return_index=True, return_counts=True)
    names = [catalogue.article(row)["category"].strip() for row in rows[first].tolist()]
    ordered = sorted(zip(names, counts.tolist(), strict=True), key=lambda c: (-c[1], c[0]))
    return {"categories": [{"name": name, "articles": count} for name, count in ordered]}


def whole(stored: dict[str, Any]) -> dict[str, Any]:
    """With every field of an article, in their order, and no other."""
    return {name: stored.get(name, BLANK.get(name)) for name in Article.model_fields}


def _published(catalogue: Catalogue, until: float) -> Mask:
    return catalogue.present[: catalogue.size] & ~(catalogue.published[: catalogue.size] > until)
