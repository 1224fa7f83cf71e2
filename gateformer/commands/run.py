"""Keep a whole site going from one folder: train, serve, follow, retrain and back up."""

import argparse
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stderr, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from gateformer.client import Client, ServiceError
from gateformer.commands import site
from gateformer.commands.apart import apart
from gateformer.commands.backup import back_up_dated
from gateformer.commands.connection import WRITE_KEY, advising
from gateformer.commands.following import follow
from gateformer.commands.ingest import add_source_flags, duration
from gateformer.commands.past_clicks import load_clicks
from gateformer.commands.retrain import Retrain
from gateformer.commands.schedule import Job, Schedule
from gateformer.commands.source import Source
from gateformer.errors import warn
from gateformer.extras import require
from gateformer.files.click_rows import CLICK_COLUMNS
from gateformer.files.flags import add_file_flags, file_options
from model_store import pointer
from model_store.feed.counts import DAY, HOUR
from service import server
from service.flags import add_flags, from_flags
from service.settings import Settings
from service.stores import open_existing_store

DEFAULTS = """By default the model is in DIR/models and the store in DIR/state. --retrain-hours is
24, and 0 turns retraining off. Keys that no variable gives are made, and kept in DIR/keys.env."""
READY = """
Ready. The console is at {url}/ and takes the write key.
Keys that no variable gave are in {keys}.
Put these two lines on your front page, and on articles with rail="after-article":

<script type="module" async src="{url}/widget.js"></script>
<gateformer-rail rail="home"></gateformer-rail>

For other machines, put your proxy's address in place of {url}.
Pages may call from: {origins}. Add others with --cors-origins.
"""


def main(argv: Sequence[str], prog: str) -> None:
    parser = argparse.ArgumentParser(prog, description=__doc__, epilog=DEFAULTS)
    add = parser.add_argument
    add("--dir", type=Path, default=Path("site"), help="for all that it keeps (site)")
    add("--every", type=duration, default="5m", metavar="5m", help="between reads of each source")
    add_source_flags(parser)
    add("--backbone", metavar="NAME", help="for fit: an encoder's name or folder")
    add("--config", type=Path, metavar="FILE", help="for fit: TOML that overrides its recipe")
    add_flags(parser, Settings)
    args = parser.parse_intermixed_args(argv)
    options = file_options(args)
    sources = [Source(name, options, args.user_agent) for name in dict.fromkeys(args.sources)]
    settings = _prepare(args, sources)
    with _client(settings) as client:
        jobs = _jobs(args, settings, sources, client)
        # The retrains' own record tells the alerts what to expect.
        update = {"jobs": tuple(job.name for job in jobs), "retrain_hours": 0}
        origins = settings.cors_origins.replace(",", ", ") or "nowhere"
        greeting = READY.format(url=_address(settings), keys=args.dir / site.KEYS, origins=origins)
        with redirect_stderr(sys.stdout):  # the sources' remarks would break up the JSON log
            server.serve(
                settings.model_copy(update=update), _kept(jobs, settings, client, greeting)
            )


def _prepare(args: argparse.Namespace, sources: list[Source]) -> Settings:
    """The settings and the port are checked before the minutes of training."""
    args.dir.mkdir(parents=True, exist_ok=True)
    lock = FileLock(args.dir / ".lock")
    try:
        held = lock.acquire(timeout=0)
    except TimeoutError:
        print(f"Waiting for the instance that is setting up {args.dir}.", flush=True)
        held = lock.acquire()
    with held:
        site.adopt_keys(args.dir)
        defaults = {"MODEL": args.dir / "models", "STATE": args.dir / "state", "RETRAIN_HOURS": 24}
        for name, value in defaults.items():
            os.environ[f"GATEFORMER_{name}"] = os.getenv(f"GATEFORMER_{name}") or str(value)
        settings = from_flags(args, Settings)
        is_new = not (
            pointer.current(models := settings.model) or (models / pointer.MANIFEST).exists()
        )
        uses_torch = is_new or settings.retrain_hours or settings.runtime == "torch"
        require(*["onnxruntime"] * (settings.runtime == "onnx"), *["torch"] * bool(uses_torch))
        server.bind(settings).close()
        listed = site.first_articles(sources) if is_new else {}
        if is_new:
            site.train(models, listed, _click_flags(args) | _fit_flags(args))
        origins = [settings.cors_origins, *site.origins(args.dir, sources, listed)]
    args.cors_origins = ",".join(origins)
    return from_flags(args, Settings)


def _jobs(
    args: argparse.Namespace, settings: Settings, sources: list[Source], client: Client
) -> list[Job]:
    jobs = [Job(source.name, args.every, partial(follow, source, client)) for source in sources]
    if args.clicks:
        ingest = partial(_load_clicks, args, settings)
        name, after = ", ".join(map(str, args.clicks)), [source.name for source in sources]
        # Once, since a reader who was erased meanwhile would come back.
        jobs += [Job(name, 0, lambda _: apart("ingest", ingest), after)]
    if (every := settings.retrain_hours * HOUR) and not pointer.current(settings.model):
        warn(f"--model {settings.model} is one version, so it is not retrained; give its folder")
    elif every:
        jobs += [Retrain(settings.model, settings, _fit_flags(args), every).job(at_once=False)]
    back_up = partial(back_up_dated, settings, args.dir / "backups")
    return [*jobs, Job("backup", DAY, lambda _: apart("backup", back_up))]


def _load_clicks(args: argparse.Namespace, settings: Settings) -> str:
    with _client(settings) as client, advising(WRITE_KEY):
        load_clicks(args.clicks, file_options(args), client)
    return "loaded"


def _fit_flags(args: argparse.Namespace) -> dict[str, Any]:
    return {"backbone": args.backbone, "config": args.config}


def _click_flags(args: argparse.Namespace) -> dict[str, Any]:
    """Without the articles' columns, which the sources have mapped already."""
    add_file_flags(parser := argparse.ArgumentParser())
    flags = {name: getattr(args, name) for name in ["clicks", *vars(parser.parse_args([]))]}
    renamed = file_options(args).renamed
    return flags | {"column": [f"{c}={renamed[c]}" for c in CLICK_COLUMNS if c in renamed]}


def _client(settings: Settings) -> Client:
    """The service is on this machine, so no proxy may stand between, and see the key."""
    key = settings.keys["write"]
    return Client(_address(settings), key=key, timeout=300, retries=4, trust_env=False)


def _address(settings: Settings) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://[{host}]:{settings.port}" if ":" in host else f"http://{host}:{settings.port}"


@contextmanager
def _kept(jobs: list[Job], settings: Settings, client: Client, greeting: str) -> Iterator[None]:
    """The jobs are done from when the service answers until it has stopped."""
    stopping = threading.Event()

    def keep() -> None:
        while not stopping.wait(0.2):
            with suppress(ServiceError):
                client.ready()
                print(greeting, flush=True)
                Schedule(jobs, store).keep(stopping)

    with closing(open_existing_store(settings.state, settings.redis, settings.namespace)) as store:
        (thread := threading.Thread(target=keep, name="jobs", daemon=True)).start()
        try:
            yield
        finally:
            stopping.set()
            thread.join(10)
