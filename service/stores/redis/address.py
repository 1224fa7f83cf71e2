"""From a `--redis` URL to a client. No error quotes the URL, since it may hold a password."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.connection import parse_url
from redis.sentinel import MasterNotFoundError, Sentinel

from service.stores.base import StoreError

SENTINEL, SENTINEL_PORT = "+sentinel", 26379
SCHEMES = ("redis", "rediss", "unix", f"redis{SENTINEL}", f"rediss{SENTINEL}")
ESCAPES = "in a password, write / as %2F, # as %23, ? as %3F, [ as %5B and ] as %5D"


def connect(url: str, timeout: float) -> Any:
    """It checks the URL, and contacts nobody yet."""
    defaults = {"socket_timeout": timeout, "socket_connect_timeout": 1}
    with _refusing(f"the URL cannot be read; {ESCAPES}"):
        parts = urlsplit(url := url.strip())
    if parts.scheme not in SCHEMES:
        raise StoreError(f"--redis: the URL must start with {'://, '.join(SCHEMES)}://")
    at_in_a_name = "@" in parts.query.partition("=")[0]
    if "#" in url or at_in_a_name or (parts.scheme != "unix" and "@" in parts.path):
        raise StoreError(f"--redis: the URL cannot be read; {ESCAPES}")
    with _refusing(f"its port or one of its options is not one that redis-py takes; {ESCAPES}"):
        if parts.scheme.endswith(SENTINEL):
            client = _through_sentinels(url, defaults)
        else:
            _check_database("" if parts.scheme == "unix" else parts.path)
            client = redis.Redis.from_url(url, **defaults)
        pool = client.connection_pool
        if pool.connection_class(**pool.connection_kwargs).encoder.decode_responses:
            raise StoreError("--redis: leave out the option decode_responses")
    return client


def name_of(url: str) -> str:
    """Of a URL that `connect` took: without its user, password and options."""
    parts = urlsplit(url.strip())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class _Sentinels(Sentinel):
    """While they are slow, down or in doubt, a new connection goes where the open ones do."""

    _last_named: Any = None

    def discover_master(self, service_name: str) -> Any:
        try:
            self._last_named = super().discover_master(service_name)
        except MasterNotFoundError:
            if not self._last_named:
                raise
        return self._last_named


def _through_sentinels(url: str, defaults: dict[str, float]) -> Any:
    parts = urlsplit(url)
    login, at, hosts = parts.netloc.rpartition("@")
    name, _, database = parts.path.strip("/").partition("/")
    if not name:
        raise StoreError(f"--redis: name the primary, as in {parts.scheme}://HOST,HOST/NAME")
    _check_database(database)
    given = parse_url(f"redis://{login}{at}/{database}?{parts.query}")  # type: ignore[no-untyped-call]
    secure = {"ssl": True} if parts.scheme.startswith("rediss") else {}
    options: dict[str, Any] = defaults | given | secure
    own = {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    shared = {key: value for key, value in options.items() if key.startswith("ssl")}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    sentinels = _Sentinels(
        [(address.hostname or "", address.port or SENTINEL_PORT) for address in addresses],
        sentinel_kwargs=shared | own | dict.fromkeys(defaults, 1) | {"retry": None},
    )
    return sentinels.master_for(unquote(name), **options)


def _check_database(path: str) -> None:
    if not re.fullmatch(r"/?\d*/?", path):
        raise StoreError(
            "--redis: the database must be a number, and is 0 if left out; to keep two sites apart"
            " by name, give --namespace"
        )


@contextmanager
def _refusing(reason: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError, redis.RedisError):
        raise StoreError(f"--redis: {reason}") from None
