"""Name the command that installs a missing extra, for the way that this copy was installed."""

import json
import shlex
import sys
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

MODULES = {
    "serve": "cachetools cryptography fastapi fastapi_offline jwt numba prometheus_client psutil"
    " py3langid simplemma starlette Stemmer threadpoolctl tokenizers uvicorn",
    "cpu": "onnxruntime",
    "train": "accelerate matplotlib onnx safetensors torch transformers wordfreq",
    "loadtest": "aiohttp litserve locust",
}
EXTRA_OF = {module: extra for extra, modules in MODULES.items() for module in modules.split()}


def require(*modules: str) -> None:
    """End a command now, for what it would otherwise miss only after minutes of work."""
    if absent := [module for module in modules if not find_spec(module)]:
        sys.exit(f"error: {advice(*absent)}")


def advice(*modules: str) -> str:
    extras = ",".join(sorted({EXTRA_OF[module] for module in modules}))
    if extras == "serve" and not find_spec("onnxruntime"):
        extras = "cpu"  # which includes it, and would be missed next
    command = shlex.join(["pip", "install", *_requirement(f"[{extras}]")])
    return f"cannot import {' or '.join(modules)}; run: {command}"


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
