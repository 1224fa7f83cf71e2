"""The running service that a command asks, with its key, and its faults as advice."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from gateformer.client import DEFAULT_URL, Client, ServiceError
from gateformer.errors import InputError, harmless, warn

URL_HELP = f"ask this service (GATEFORMER_URL, or {DEFAULT_URL})"
READ_KEY, WRITE_KEY = "GATEFORMER_READ_KEY", "GATEFORMER_WRITE_KEY"
CALL_BYTES = 4 * 2**20
Item = TypeVar("Item")


@contextmanager
def connection(
    url: str | None, *variables: str, instead: str = "--url", **options: Any
) -> Iterator[Client]:
    """With the key in the first of the `variables` that is set. The options are the client's."""
    key = next(filter(None, map(os.environ.get, variables)), None)
    url = url or os.environ.get("GATEFORMER_URL") or DEFAULT_URL
    with warnings.catch_warnings(), Client(url, key=key, **options) as client:
        warnings.simplefilter("always", RuntimeWarning)  # as the client calls a degraded answer
        warnings.showwarning = lambda message, *_, **__: warn(str(message))
        with advising(*variables, instead=instead):
            yield client


@contextmanager
def advising(*variables: str, instead: str = "--url") -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        advice = {
            None: f"; start it with gateformer serve, or give {instead}",
            401: f"; set {' or '.join(variables)}",
            403: f"; set {WRITE_KEY}",
        }
        raise InputError(harmless(f"{error}{advice.get(error.status, '')}")) from None


def calls_of(
    items: Iterable[Item], most: int, packed: Callable[[Item], bytes]
) -> Iterator[list[Item]]:
    """As many as one call should carry."""
    call, size = list[Item](), 0
    for item in items:
        call.append(item)
        size += len(packed(item))
        if len(call) == most or size > CALL_BYTES:
            yield call
            call, size = [], 0
    if call:
        yield call


def json_object(text: str | bytes, where: str, example: str) -> dict[str, Any]:
    """The fields that a user gives for a call."""
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{where} is not JSON: {error}") from None
    if not isinstance(given, dict):
        raise InputError(f"{where} must hold an object, as in {example}")
    return given
