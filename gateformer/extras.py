"""Name the command that installs a missing extra, for the way that this copy was installed."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from gateformer.errors import EXTRA_OF_MODULE, InputError


def require(*modules: str) -> None:
    """Stop now for what would otherwise be missed only after minutes of work."""
    if absent := [module for module in modules if not find_spec(module)]:
        raise _missing(absent)


@contextmanager
def naming_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in EXTRA_OF_MODULE:
            raise
        raise _missing([error.name]) from error


def _missing(modules: list[str]) -> InputError:
    extras = ",".join(sorted({EXTRA_OF_MODULE[module] for module in modules}))
    command = shlex.join(["pip", "install", *_requirement(f"[{extras}]")])
    return InputError(f"cannot import {' or '.join(modules)}; run: {command}")


def _requirement(extras: str) -> list[str]:
    """Never the bare name, which an index may know as someone else's package."""
    origin = None
    with suppress(metadata.PackageNotFoundError):
        origin = json.loads(metadata.distribution("gateformer").read_text("direct_url.json") or "0")
    if not origin:
        return [f"{Path(__file__).parents[1]}{extras}"]
    if vcs := origin.get("vcs_info"):
        # The pip that comes with Python 3.11 refuses such a URL if it has no host.
        source = origin["url"].replace("file:///", "file://localhost/")
        return [f"gateformer{extras} @ {vcs['vcs']}+{source}@{vcs['commit_id']}"]
    if (url := urlsplit(origin["url"])).scheme != "file":
        return [f"gateformer{extras} @ {origin['url']}"]
    editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
    return [*editable, f"{url2pathname(url.path)}{extras}"]
