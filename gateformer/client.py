"""The clients of a running service. They differ only in how they wait."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import httpx
import socksio
import tenacity
from pydantic import BaseModel

from gateformer.calls import Call, Calls
from gateformer.errors import InputError

DEFAULT_URL = "http://127.0.0.1:8000"
LONGEST_WAIT = 10
"""Seconds. A longer `Retry-After` is left to the caller."""


class ServiceError(Exception):
    """A call failed. `status` is None if no answer came; `errors` maps fields to their faults."""

    def __init__(
        self,
        detail: str,
        status: int | None = None,
        errors: dict[str, str] | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(f"the service answered {status}: {detail}" if status else detail)
        self.detail, self.status = detail, status
        self.errors, self.retry_after = errors or {}, retry_after


class _Connected(Calls):
    _kind: type[httpx.Client | httpx.AsyncClient]

    def __init__(
        self,
        url: str = DEFAULT_URL,
        *,
        key: str | None = None,
        timeout: float | httpx.Timeout = 30,
        retries: int = 2,
        **options: Any,
    ) -> None:
        with naming_the_proxy():
            self._http: Any = self._kind(timeout=timeout, **_connection(url, key, options))
        self._retries = retries

    def _request(self, call: Call[Any]) -> Any:
        return self._http.request(
            call.method, call.path, content=call.body, headers=call.conditions
        )


class Client(_Connected):
    """Calls the service at `url`. Threads may share one. Other options go to `httpx.Client`."""

    _kind = httpx.Client

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, call: Call[Any]) -> Any:
        def once() -> Any:
            with _reaching(self._http.base_url):
                return _answer(call, self._request(call))

        return tenacity.Retrying(**_retry_policy(call, self._retries))(once)


class AsyncClient(_Connected):
    """`Client` for asyncio. Other options go to `httpx.AsyncClient`."""

    _kind = httpx.AsyncClient

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _send(self, call: Call[Any]) -> Any:
        async def once() -> Any:
            with _reaching(self._http.base_url):
                return _answer(call, await self._request(call))

        return await tenacity.AsyncRetrying(**_retry_policy(call, self._retries))(once)


def _connection(url: str, key: str | None, options: dict[str, Any]) -> dict[str, Any]:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError(f"{url!r} is not an address such as {DEFAULT_URL}")
    headers = httpx.Headers({"Content-Type": "application/json"})
    headers.update(options.get("headers"))
    if key := (key or "").strip():
        if not (key.isascii() and key.isprintable()):  # httpx's own error would show the key
            raise InputError("the key holds a character that a header cannot carry")
        headers["Authorization"] = f"Bearer {key}"
    return proxy_options(address) | options | {"base_url": address, "headers": headers}


def proxy_options(address: httpx.URL) -> dict[str, Any]:
    """A proxy named in the environment has a loopback of its own, so ours is reached directly."""
    if address.host not in ("127.0.0.1", "localhost", "::1"):
        return {}
    # With `trust_env`, httpx refuses a proxy that it cannot speak to, even one that is not used.
    direct = dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"])
    return {"trust_env": address.scheme == "https", "mounts": direct}


@contextmanager
def naming_the_proxy() -> Iterator[None]:
    """Around the making of an httpx client."""
    try:
        yield
    except ValueError as error:
        if "proxy" not in str(error):
            raise
        raise InputError(
            "a proxy's address, as in ALL_PROXY or HTTPS_PROXY, must start with http://, https://,"
            " socks5:// or socks5h://"
        ) from None


@contextmanager
def _reaching(url: httpx.URL) -> Iterator[None]:
    try:
        yield
    except (httpx.RequestError, socksio.SOCKSError) as error:
        cause = "timed out" if isinstance(error, httpx.TimeoutException) else str(error)
        where = url.copy_with(userinfo=b"")
        raise ServiceError(f"no answer from {where}: {cause or type(error).__name__}") from error


def _answer(call: Call[Any], response: httpx.Response) -> Any:
    if not response.is_success:
        raise _refusal(response)
    if reason := response.headers.get("X-Degraded"):  # on answers that have no `degraded`
        warnings.warn(f"this answer is degraded: {reason}", RuntimeWarning, stacklevel=1)
    if not issubclass(call.answer, BaseModel):
        return response.content.decode("utf-8-sig") if call.answer is str else None
    try:  # a newer service may answer with more fields
        answer = call.answer.model_validate_json(response.content, extra="ignore")
    except ValueError as error:
        detail = f"this is not GateFormer's answer: {response.text[:200]!r}"
        raise ServiceError(detail, response.status_code) from error
    if tag := response.headers.get("ETag"):
        vars(answer)["_etag"] = tag  # not a field, so that it is neither compared nor sent
    return answer


def _refusal(response: httpx.Response) -> ServiceError:
    try:
        problem = response.json()
        detail = str(problem["detail"])
        errors = {found["field"]: found["message"] for found in problem.get("errors", ())}
    except (ValueError, LookupError, TypeError):  # a proxy's page, not one of our problems
        detail, errors = response.reason_phrase, {}
    wait = response.headers.get("Retry-After", "")
    return ServiceError(
        detail, response.status_code, errors, int(wait) if wait.isdecimal() else None
    )


def _retry_policy(call: Call[Any], retries: int) -> dict[str, Any]:
    def is_safe(error: BaseException) -> bool:
        if not isinstance(error, ServiceError) or (error.retry_after or 0) > LONGEST_WAIT:
            return False
        if error.status == 429 or isinstance(error.__cause__, httpx.ConnectError):
            return True  # nothing was done
        # A timeout is not among these: it is the caller's limit on waiting.
        broken = isinstance(error.__cause__, httpx.NetworkError | httpx.RemoteProtocolError)
        is_repeatable = call.repeatable and not call.conditions  # a first try may have spent it
        return is_repeatable and (broken or error.status in (502, 503, 504))

    def as_asked(state: tenacity.RetryCallState) -> float:
        return getattr(state.outcome and state.outcome.exception(), "retry_after", None) or 0

    return {
        "retry": tenacity.retry_if_exception(is_safe),
        "wait": lambda state: as_asked(state) + tenacity.wait_random_exponential(0.25, 4)(state),
        "stop": tenacity.stop_after_attempt(retries + 1),
        "reraise": True,
    }
