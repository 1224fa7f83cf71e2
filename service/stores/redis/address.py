"""From a `--redis` URL to a client. No error quotes the URL, since it may hold a password."""

import re
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import redis
from redis.connection import parse_url
from redis.sentinel import MasterNotFoundError, Sentinel

from service.stores.base import StoreError

SENTINEL, SENTINEL_PORT = "+sentinel", 26379
SCHEMES = ("redis", "rediss", "unix", f"redis{SENTINEL}", f"rediss{SENTINEL}")


def connect(url: str, timeout: float) -> Any:
    """It checks the URL, and contacts nobody yet."""
    try:
        client = _client(url.strip(), {"socket_timeout": timeout, "socket_connect_timeout": 1})
        pool = client.connection_pool
        connection = pool.connection_class(**pool.connection_kwargs)  # which checks the options
    except (ValueError, TypeError, AttributeError, redis.RedisError):
        raise StoreError(
            "--redis: the URL cannot be read, or has options that redis-py does not take; in a"
            " password, write / as %2F, # as %23, ? as %3F, [ as %5B and ] as %5D"
        ) from None
    if connection.encoder.decode_responses:
        raise StoreError("--redis: leave out the option decode_responses")
    return client


def name_of(url: str) -> str:
    """Of a URL that `connect` took: without its user, password and options."""
    parts = urlsplit(url.strip())
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _client(url: str, defaults: dict[str, float]) -> Any:
    if (parts := urlsplit(url)).scheme not in SCHEMES:
        raise StoreError(f"--redis: the URL must start with {'://, '.join(SCHEMES)}://")
    path = "" if parts.scheme == "unix" else parts.path.strip("/")
    if "#" in url or "@" in path + parts.query.partition("=")[0]:
        raise ValueError("part of a password would be taken for the host")
    is_watched = parts.scheme.endswith(SENTINEL)
    name, _, database = path.partition("/") if is_watched else ("", "", path)
    if not re.fullmatch(r"\d*", database):
        raise StoreError(
            "--redis: the database must be a number, and is 0 if left out; to keep two sites apart"
            " by name, give --namespace"
        )
    if is_watched:
        return _through_sentinels(parts, name, database, defaults)
    return redis.Redis.from_url(url, **defaults)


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


def _through_sentinels(url: SplitResult, name: str, database: str, defaults: dict[str, Any]) -> Any:
    if not name:
        raise StoreError(f"--redis: name the primary, as in {url.scheme}://HOST,HOST/NAME")
    login, at, hosts = url.netloc.rpartition("@")
    given = parse_url(f"redis://{login}{at}/{database}?{url.query}")  # type: ignore[no-untyped-call]
    options = defaults | given | ({"ssl": True} if url.scheme.startswith("rediss") else {})
    own = {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    shared = {key: value for key, value in options.items() if key.startswith("ssl")}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    sentinels = _Sentinels(
        [(address.hostname or "", address.port or SENTINEL_PORT) for address in addresses],
        sentinel_kwargs=shared | own | dict.fromkeys(defaults, 1) | {"retry": None},
    )
    return sentinels.master_for(unquote(name), **options)
