"""The service's settings. Each is a flag and a `GATEFORMER_*` variable; the flag wins."""

import ipaddress
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from service.stores.base import Retention

DAY = 86_400
MOST_DEFAULT_WORKERS = 8
SHORTEST_SECRET = 32
KEY, KEY_RULE = "[!-~]+", "a key is printable ASCII with no spaces"


class Variables(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="GATEFORMER_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )


class StoreSettings(Variables):
    state: Path = Field(Path("state"), description="the folder of the SQLite store")
    redis: str | None = Field(None, description="a Redis URL, to store there instead", repr=False)
    namespace: str = Field("", description="keeps two sites apart in one Redis")

    @field_validator("namespace")
    @classmethod
    def _names_part_of_a_redis(cls, name: str, info: ValidationInfo) -> str:
        if not re.fullmatch("[A-Za-z0-9_-]{0,64}", name):
            raise ValueError("a namespace is at most 64 letters, digits, - and _")
        if name and not info.data.get("redis"):
            raise ValueError("needs --redis; with SQLite, give each site its own --state")
        return name


class EngineSettings(StoreSettings):
    model: Path = Field(description="the folder that fit wrote")
    no_seed: bool = Field(False, description="do not fill a new store with the bundle's articles")
    device: Literal["cpu", "cuda"] = Field("cpu", description="where the networks run")
    runtime: Literal["onnx", "torch"] = Field("onnx", description="what runs the networks")
    reader_cache: int = Field(30_000, ge=0, description="encoded readers that the workers share")
    duplicate_similarity: float = Field(
        0.9, gt=0, le=1, description="the cosine from which articles are kept off one page"
    )
    sentences: Path | None = Field(None, description="a TOML file of your own wording for reasons")
    retrain_hours: float = Field(
        0, ge=0, description="hours between retrains, which `run` does and the alerts expect"
    )
    jobs: tuple[str, ...] = ()
    """The names of those that `run` does beside this service."""


class ApiSettings(Variables):
    pooled_from: int = Field(
        12, ge=0, description="requests in a worker's queue from which the pooled encoder answers"
    )
    queue_limit: int = Field(64, ge=1, description="requests in a worker's queue; more get a 429")
    store_wait_ms: float = Field(
        500, gt=0, le=1e6, description="how long a reader waits for the store before memory answers"
    )
    cors_origins: str = Field("", description="origins whose pages may call, with commas between")
    trusted_proxies: str = Field(
        "127.0.0.1,::1", description="addresses or networks whose X-Forwarded-For is believed"
    )
    address_rate: int = Field(
        3000, ge=5, description="public calls a minute that a worker takes from one address"
    )
    new_readers: int = Field(
        1000, ge=1, description="anonymous readers an hour that a worker makes for one address"
    )
    no_access_log: bool = Field(False, description="do not log a line for each request")
    # The keys have no flags, since every user of a machine can read a command line.
    read_key: SecretStr | None = None
    events_key: SecretStr | None = None
    write_key: SecretStr | None = None
    editor_keys: SecretStr | None = None
    token_secret: SecretStr | None = None

    @field_validator("read_key", "events_key", "write_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if key is None:
            return None
        key = SecretStr(key.get_secret_value().strip())
        if not re.fullmatch(KEY, key.get_secret_value()):
            raise ValueError(KEY_RULE)
        if info.field_name == "write_key" and key in info.data.values():
            raise ValueError("must differ from the other keys, or they would allow everything")
        return key

    @field_validator("editor_keys")
    @classmethod
    def _tell_editors_apart(cls, text: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        """A fault is given by its place, since a name that is faulty may be a key."""
        names, keys = ["write key"], [*_keys(info.data).values()]
        for place, (name, key) in enumerate(_editors(text), 1):
            faults = {
                "write a name, a colon and a key, with commas between editors": not (name and key),
                "a name is at most 64 characters, on one line": not re.fullmatch(".{,64}", name),
                KEY_RULE: not re.fullmatch(KEY, key),
                "the name is taken": name in names,
                "the key must differ from all other keys": key in keys,
            }
            if fault := next((fault for fault, holds in faults.items() if holds), None):
                raise ValueError(f"editor {place}: {fault}")
            names, keys = [*names, name], [*keys, key]
        return text

    @field_validator("token_secret")
    @classmethod
    def _cannot_be_guessed(cls, text: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        """Anyone can get a token, and then try guesses against it at leisure."""
        for secret in _listed(text.get_secret_value()) if text else ():
            if not re.fullmatch(f"[!-~]{{{SHORTEST_SECRET},}}", secret):
                raise ValueError(
                    f"a secret is at least {SHORTEST_SECRET} characters of printable ASCII with no"
                    " spaces, and commas part one from the next"
                )
            if secret in _keys(info.data).values():
                raise ValueError("must differ from the keys, or their holders could be any reader")
        return text

    @field_validator("trusted_proxies")
    @classmethod
    def _are_networks(cls, text: str) -> str:
        return ",".join(str(ipaddress.ip_network(each)) for each in _listed(text) if each)

    @field_validator("cors_origins")
    @classmethod
    def _are_origins(cls, text: str) -> str:
        origins = [origin.rstrip("/").lower() for origin in _listed(text)]
        for origin in filter(None, origins):
            if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^/\s*?#]+", origin):
                raise ValueError(f"{origin!r} is not an origin such as https://example.org")
        return ",".join(filter(None, origins))

    @model_validator(mode="after")
    def _opens_to_pages_only_with_keys(self) -> Self:
        if "*" in self.cors_origins and not self.keys:
            raise ValueError("--cors-origins '*' needs keys, or any web page could write here")
        return self

    @property
    def keys(self) -> dict[str, str]:
        """By their holder: `read`, `events`, `write`, or `editor` and a name."""
        return _keys(vars(self))

    @property
    def token_secrets(self) -> list[str]:
        return _listed(self.token_secret.get_secret_value()) if self.token_secret else []

    @property
    def proxy_networks(self) -> list[str]:
        """A socket that listens on `::` gives an IPv4 peer's address in the form of IPv6."""
        given = [ipaddress.ip_network(each) for each in self.trusted_proxies.split(",") if each]
        mapped = [f"::ffff:{n[0]}/{96 + n.prefixlen}" for n in given if n.version == 4]
        return [*map(str, given), *mapped]


class Settings(ApiSettings, EngineSettings):
    host: str = Field("127.0.0.1", description="the address to listen on")
    no_auth: bool = Field(False, description="serve other machines though no key is set")
    port: int = Field(8000, ge=1, le=65_535, description="the port to listen on")
    workers: int | None = Field(
        None, ge=1, description="processes; by default one per core up to 8, and one on a GPU"
    )
    linger_seconds: int = Field(
        0, ge=0, le=3600, description="how long to go on serving after SIGTERM, before draining"
    )
    keep_events_days: float = Field(30, gt=0, description="days that an event is kept")
    keep_readers_days: float = Field(180, gt=0, description="days that an idle reader is kept")
    keep_articles_days: float = Field(
        math.inf, gt=0, description="days after an article's last upload"
    )
    keep_changes_minutes: float = Field(60, gt=0, description="minutes of change log")

    @field_validator("port", mode="before")
    @classmethod
    def _unless_from_kubernetes(cls, port: object) -> object:
        """Kubernetes sets this variable in each pod, to the address of a Service `gateformer`."""
        link = re.fullmatch(r"(tcp|udp|sctp)://.+", os.environ.get("GATEFORMER_PORT", ""))
        return cls.model_fields["port"].default if link and port == link[0] else port

    @property
    def retention(self) -> Retention:
        days = (self.keep_events_days, self.keep_readers_days, self.keep_articles_days)
        events, readers, articles = (DAY * kept for kept in days)
        return Retention(events, readers, articles, 60 * self.keep_changes_minutes)

    @property
    def worker_count(self) -> int:
        return self.workers or (1 if self.device == "cuda" else min(cores(), MOST_DEFAULT_WORKERS))


def cores(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The cores that this process may use, within its container's CPU limit."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    quota, period = quota_file.read_text().split() if quota_file.exists() else ("max", "")
    return count if quota == "max" else min(count, math.ceil(int(quota) / int(period)))


def _keys(fields: Mapping[str, Any]) -> dict[str, str]:
    given = {role: fields.get(f"{role}_key") for role in ("read", "events", "write")}
    keys = {role: key.get_secret_value() for role, key in given.items() if key}
    return keys | {f"editor {name}": key for name, key in _editors(fields.get("editor_keys"))}


def _editors(text: SecretStr | None) -> list[tuple[str, str]]:
    entries = _listed(text.get_secret_value().strip().removesuffix(",")) if text else []
    return [(name.strip(), key.strip()) for name, _, key in (e.partition(":") for e in entries)]


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]
