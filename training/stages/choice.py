"""Which backbone a fit starts from: the one that was named, or one that reads the articles."""

from collections.abc import Sequence
from typing import NamedTuple

from gateformer.errors import InputError
from gateformer.wire.article import Article
from model_store.bundle import Bundle
from training.recipe import ENGLISH_BACKBONE, MULTILINGUAL_BACKBONE
from training.stages import languages
from training.stages.backbone import from_hub


class Choice(NamedTuple):
    name: str
    reason: str
    kept: Bundle | None = None
    """The previous bundle, if its MFT stays."""


def choose_backbone(
    named: str | None, articles: Sequence[Article], previous: Bundle | None = None
) -> Choice:
    """A previous MFT stays, unless another backbone is named or it cannot read the articles."""
    before = previous and _backbone_of(previous)
    keep = Choice(before or "", "the previous model has it", previous)
    if named:
        return keep if named == before else Choice(named, "it was named")
    if previous and before != ENGLISH_BACKBONE:
        return keep
    shares = languages.languages(articles)
    if shares.keys() <= {languages.ENGLISH}:
        return keep if previous else Choice(ENGLISH_BACKBONE, "the articles are in English")
    found = ", ".join(
        f"{share:.0%} {'others' if name == languages.OTHER else name}"
        for name, share in shares.items()
    )
    reason = f"the articles' languages are {found}"
    try:
        from_hub(MULTILINGUAL_BACKBONE)
    except InputError as error:
        advice = f"It is needed since {reason}. Go online, or give fit --backbone its folder"
        if not previous:
            raise InputError(f"{error}. {advice}") from None
        return keep._replace(reason=f"{MULTILINGUAL_BACKBONE} cannot be loaded. {advice}")
    return Choice(MULTILINGUAL_BACKBONE, reason)


def _backbone_of(bundle: Bundle) -> str:
    """Bundles before format 3 have it in the recipe alone."""
    record = bundle.manifest.training
    return record.get("backbone") or record.get("recipe", {}).get("backbone", "")
