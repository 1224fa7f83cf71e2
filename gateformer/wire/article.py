"""The article: one schema for training files, bundles, stores and the API."""

import hashlib
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any

import orjson
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
)

from gateformer.wire import TEXT_FIELDS
from gateformer.wire.times import EPOCH, in_utc, read_time

MAX_ID, MAX_ABSTRACT, MAX_LABEL, MAX_TAGS = 2048, 20_000, 256, 100
MAX_METADATA_BYTES, MAX_METADATA_DEPTH = 4096, 32


def moment(seconds: float) -> datetime:
    """Unlike `fromtimestamp`, it takes times before 1970 on every platform."""
    return EPOCH + timedelta(seconds=seconds)


def _digits(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _read(value: Any) -> Any:
    if type(value) in (int, float) and 1e9 < value < 1.9e9:  # only seconds, which pydantic reads
        return value
    return read_time(str(value)) if type(value) in (str, int, float) else value


def _unless_unset(time: datetime | None) -> datetime | None:
    """Go and .NET send the year 1 for no time. Any other may be meant, as 0 is to end a story."""
    return in_utc(time) if time and time.year > 1 else None


def _is_set(time: datetime) -> datetime:
    if time.year == 1:
        raise ValueError("that stands for no time; give one, or leave the field out")
    return in_utc(time)


Id = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID), BeforeValidator(_digits)]
Label = Annotated[str, StringConstraints(max_length=MAX_LABEL)]
Moment = Annotated[datetime, BeforeValidator(_read), AfterValidator(_is_set)]
OptionalMoment = Annotated[datetime | None, BeforeValidator(_read), AfterValidator(_unless_unset)]


def if_any(description: str | None = None, default: Any = None, **limits: Any) -> Any:
    """A field that is left out of the JSON while it has its default."""
    return Field(default, description=description, exclude_if=lambda v: v == default, **limits)


class Versioned(BaseModel):
    @property
    def etag(self) -> str:
        """The version that a client read from the service, for a write's `if_match`.

        Without one it is empty, which a write refuses, where None would make it unconditional.
        """
        return vars(self).get("_etag", "")


class Article(Versioned):
    """A piece of news. Times without a zone are UTC."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: Id
    title: str = Field(max_length=2000)
    abstract: str = Field("", max_length=MAX_ABSTRACT)
    category: Label = ""
    tags: list[Label] = Field([], max_length=MAX_TAGS)
    authors: list[Label] = Field([], max_length=MAX_TAGS)
    url: str | None = Field(None, max_length=4096)
    published_at: OptionalMoment = None
    updated_at: OptionalMoment = None
    expires_at: OptionalMoment = None
    metadata: dict[str, Any] = {}

    @field_validator("abstract", "category", "tags", "authors", "metadata", mode="before")
    @classmethod
    def _null_is_absent(cls, value: Any, info: Any) -> Any:
        return cls.model_fields[info.field_name].get_default() if value is None else value

    @field_validator("title")
    @classmethod
    def _has_text(cls, title: str) -> str:
        if not title.strip():
            raise ValueError("the title is empty")
        return title

    @field_validator("metadata")
    @classmethod
    def _is_small_json(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        try:
            text = orjson.dumps(metadata)
        except TypeError as error:
            raise ValueError(f"cannot be stored as JSON: {error}") from None
        if orjson.loads(text) != metadata:
            raise ValueError("holds a value that JSON has no form for, such as NaN")
        if (size := len(text)) > MAX_METADATA_BYTES:
            raise ValueError(f"takes {size} bytes as JSON; the limit is {MAX_METADATA_BYTES}")
        if _depth(metadata) > MAX_METADATA_DEPTH:
            raise ValueError(f"is nested more than {MAX_METADATA_DEPTH} deep")
        return metadata

    def to_json(self) -> bytes:
        """The stored form, which leaves out what was not given."""
        return self.model_dump_json(exclude_defaults=True).encode()

    @property
    def text_hash(self) -> str:
        return text_hash(vars(self))


BLANK = Article(id="-", title="-").model_dump(exclude={"id", "title"})
"""What stands for each field that the stored form leaves out."""


class ArticlePatch(Article):
    """The fields to change. A null empties one."""

    id: Id | None = None  # type: ignore[assignment]
    title: str = Field("", max_length=2000)


class HeldField(BaseModel):
    value: Any = Field(description="The editor's.")
    source: Any = Field(description="What the source last sent; null while it is deleted.")


class Edits(BaseModel):
    """What editors hold of one article, whatever its source sends."""

    fields: dict[str, HeldField] = {}
    deleted: bool = False
    at: datetime | None = Field(None, description="When the article was last sent or changed.")


def text_hash(fields: Mapping[str, Any]) -> str:
    """Names the text that the networks read, so that equal texts share one encoding."""
    text = orjson.dumps([fields.get(name, "") for name in TEXT_FIELDS])
    return hashlib.blake2b(text, digest_size=16).hexdigest()
