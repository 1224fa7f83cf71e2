"""`If-None-Match: *`, by which a write only creates."""

from typing import Annotated

from fastapi import Depends, Header, Request


def _documented(
    if_none_match: Annotated[str, Header(description="`*` refuses, with a 412, to replace.")] = "",
) -> None:
    pass


CREATE_ONLY = Depends(_documented)


def is_create_only(request: Request) -> bool:
    """Any other value names a version, and nothing here has one to match."""
    return request.headers.get("if-none-match", "").strip() == "*"
