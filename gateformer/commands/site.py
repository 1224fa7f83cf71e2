"""What a site needs before it is served, made once and kept in its folder."""

import json
import os
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from gateformer.commands.apart import apart, fit
from gateformer.commands.source import Source
from gateformer.errors import InputError, TooFewClicks, warn
from gateformer.files.addresses import story_names
from gateformer.files.feeds.entries import origin
from gateformer.files.feeds.feed import is_feed
from gateformer.scratch import scratch_folder
from gateformer.wire.article import Article
from model_store.files import written_whole

KEYS, ORIGINS = "keys.env", "origins.json"
SECRETS = [f"GATEFORMER_{name}" for name in ("READ_KEY", "EVENTS_KEY", "WRITE_KEY", "TOKEN_SECRET")]


def adopt_keys(folder: Path) -> None:
    """Put the file's lines in the environment, which wins, and make what neither has."""
    path = folder / KEYS
    with suppress(OSError):  # a volume may be another user's, or read-only
        path.chmod(path.stat().st_mode & 0o600)
    kept = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    os.environ |= {name: value for name, value in kept.items() if value and not os.getenv(name)}
    if made := {name: secrets.token_hex(32) for name in SECRETS if not os.getenv(name)}:
        lines = path.read_bytes().splitlines() if path.exists() else []
        lines += [f"{name}={value}".encode() for name, value in made.items()]
        with written_whole(path, private=True) as file:
            file.writelines(line + b"\n" for line in lines)
        os.environ |= made


def first_articles(sources: Sequence[Source]) -> dict[str, list[Article]]:
    """By source, of those that can be read."""
    found = {}
    for source in sources:
        try:
            found[source.name] = source.read()
        except (InputError, OSError) as error:
            warn(str(error))
    return found


def origins(
    folder: Path, sources: Sequence[Source], listed: Mapping[str, list[Article]]
) -> list[str]:
    """The sources' own sites. Each is remembered, so that a restart waits for no source."""
    known = {}
    with suppress(FileNotFoundError, ValueError):
        known = json.loads((folder / ORIGINS).read_bytes())
    if new := [source for source in sources if source.name not in known]:
        listed = listed or first_articles(new)
        known |= {s.name: _sites(s, listed[s.name]) for s in new if listed.get(s.name)}
        with written_whole(folder / ORIGINS) as file:
            file.write(json.dumps(known, indent=2).encode())
    found = (known.get(source.name) or _sites(source, []) for source in sources)
    return sorted({site for sites in found for site in sites})


def _sites(source: Source, articles: list[Article]) -> list[str]:
    """Besides the one that a feed names, the one that holds most of the stories."""
    homes = Counter(origin(article.url or "") for article in articles)
    sites = {source.site, *(home for home, count in homes.items() if 2 * count > len(articles))}
    return sorted(sites - {""})


def each_story_once(listed: Mapping[str, list[Article]]) -> dict[str, Article]:
    """By id. Files come first, whose ids are final, and a feed adds the stories that they lack."""
    articles, told = dict[str, Article](), set[str]()
    for name in sorted(listed, key=is_feed):
        known = told if is_feed(name) else set()
        articles |= {a.id: a for a in listed[name] if known.isdisjoint(story_names(a))}
        told.update(*map(story_names, listed[name]))
    return articles


def train(models: Path, listed: Mapping[str, list[Article]], flags: Mapping[str, Any]) -> None:
    """`flags` are for `fit`."""
    if not (articles := each_story_once(listed)):
        raise InputError(f"{models} holds no model, and no source gave articles to train one on")
    print(f"Training a first model on {len(articles)} articles. This takes minutes.", flush=True)
    with scratch_folder() as folder:
        # The encoding that was named for the clicks holds for every file that fit reads.
        with (path := folder / "articles.jsonl").open("w", encoding=flags["encoding"]) as file:
            file.writelines(f"{json.dumps(json.loads(a.to_json()))}\n" for a in articles.values())
        flags = {"articles": path, "out": models, **flags}
        try:
            apart("fit", partial(fit, flags), folder, gently=False)
        except TooFewClicks:
            warn("the clicks are too few to learn from, so it trains on the articles alone")
            apart("fit", partial(fit, flags | {"clicks": None}), folder, gently=False)
