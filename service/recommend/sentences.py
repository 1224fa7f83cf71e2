"""Reasons in a reader's language, from `sentences.toml` and a site's own file of that form."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any

import regex
from pydantic import TypeAdapter, ValidationError

from gateformer.errors import InputError, describe
from gateformer.wire.schemas import Language
from service.recommend.reasons import Reason

SHIPPED = Path(__file__).with_name("sentences.toml")
DEFAULT = "en"
ALIASES = {"no": "nb", "iw": "he", "in": "id"} | {
    f"zh-{at}": "zh-hant" for at in ("tw", "hk", "mo")
}
_TABLES = TypeAdapter(dict[Language, dict[str, str]])
_PLACE = re.compile(r"\{[^{}]*\}")
_HEADLINE = regex.compile(r"\X{1,70}$|\X{40,69}(?= )|\X{69}")
"""All of a short one. A longer one is cut between words where it can be, and never in a letter."""
_CONTROLS = regex.compile(r"\p{Bidi_Control}")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")


class Wording:
    """One language's sentences. With none, every text is empty."""

    def __init__(self, sentences: dict[str, str]) -> None:
        self._sentences = sentences

    def worded(self, reasons: list[Reason]) -> dict[str, Any]:
        """An item's `reasons`, each with its text, and the `reason` that they make."""
        for reason in reasons:
            reason["text"] = self._text(reason, reason.pop("headline", ""))
        texts = filter(None, (reason["text"] for reason in reasons))
        return {"reason": self._sentences.get("between", "").join(texts), "reasons": reasons}

    def _text(self, reason: Reason, headline: str) -> str:
        name = reason["kind"] + (f"_{reason['within']}" if "within" in reason else "")
        parts = [reason["name"]] if "name" in reason else reason.get("words", [])
        if name == "read_about" and not parts:
            name, parts = "read_headline", [headline]
        sentence = self._sentences.get(name, "")
        if "{" not in sentence:
            return sentence
        named = self._sentences.get("and", "").join(_quoted(part, sentence) for part in parts)
        return _PLACE.sub(lambda _: named, sentence)


class Sentences:
    def __init__(self, own: Path | None = None) -> None:
        self._tables = _read(SHIPPED)
        model = self._tables[DEFAULT]
        for tag, table in sorted(_read(own).items()) if own else ():  # de before de-CH
            self._tables[tag] = self._nearest(tag) | table
            if fault := _fault(self._tables[tag], model):
                raise InputError(f"--sentences: {own}: [{tag}] {fault}")

    def language(self, tag: str | None) -> Wording:
        return Wording(self._nearest(_plain(tag or DEFAULT)))

    def _nearest(self, tag: str) -> dict[str, str]:
        """RFC 4647's lookup: de-CH-1996, then de-CH, then de."""
        while tag and tag not in self._tables:
            tag = ALIASES.get(tag) or tag.rpartition("-")[0]
        return self._tables.get(tag, {})


def _read(path: Path) -> dict[str, dict[str, str]]:
    try:
        tables = _TABLES.validate_python(tomllib.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError) as error:
        fault = describe(error) if isinstance(error, ValidationError) else error
        raise InputError(f"--sentences: cannot read {path}: {fault}") from None
    return {_plain(tag): table for tag, table in tables.items()}


def _plain(tag: str) -> str:
    return tag.lower().replace("_", "-")


def _fault(table: dict[str, str], model: dict[str, str]) -> str | None:
    if unknown := sorted(table.keys() - model.keys()):
        return f"has no use for {', '.join(unknown)}; the sentences are {', '.join(model)}"
    if missing := [name for name in model if name not in table]:
        return f'is a new language, and lacks {", ".join(missing)}; give "" for one to go unsaid'
    for name, sentence in table.items():
        allowed = _PLACE.findall(model[name])
        if wrong := sorted({*_PLACE.findall(sentence)} - {*allowed}):
            return f"{name} cannot hold {wrong[0]}; it takes {''.join(allowed) or 'no such part'}"
    return None


@lru_cache(1024)
def _quoted(text: str, sentence: str) -> str:
    """An article's words, which must not reorder the sentence around them."""
    text = " ".join(_CONTROLS.sub("", text).split())
    if (start := _HEADLINE.match(text)) and start[0] != text:
        text = f"{start[0]}…"
    return f"\u2068{text}\u2069" if _RIGHT_TO_LEFT.search(text + sentence) else text
