"""Which backbone a fit starts from: the one that was named, or one that reads the articles."""

from collections.abc import Sequence
from typing import NamedTuple

from gateformer.errors import InputError
from gateformer.wire.article import Article
from model_store.bundle import Bundle
from model_store.networks.networks import Networks
from model_store.tokens import ArticleTokenizer
from training.data.dataset import Dataset
from training.recipe import ENGLISH_BACKBONE, MULTILINGUAL_BACKBONE, Recipe
from training.stages import languages
from training.stages.backbone import Unavailable, pretrained, with_frozen_mft


class Choice(NamedTuple):
    name: str
    reason: str
    kept: Bundle | None = None
    """The previous bundle, if its MFT stays."""


def starting_model(
    recipe: Recipe, data: Dataset, previous: Bundle | None
) -> tuple[Choice, Networks, ArticleTokenizer]:
    """If the backbone that the articles call for cannot be loaded, a previous one stays."""
    choice = choose_backbone(recipe.backbone, data.articles, previous)
    parts = recipe.model, data.categories(), data.articles
    if choice.kept:
        return choice, *with_frozen_mft(choice.kept, *parts)
    try:
        return choice, *pretrained(choice.name, *parts)
    except Unavailable as error:
        if recipe.backbone:
            raise
        advice = f"It is needed since {choice.reason}. Go online, or give fit --backbone its folder"
        if not previous:
            raise InputError(f"{error}. {advice}") from None
    stay = Choice(ENGLISH_BACKBONE, f"{choice.name} cannot be loaded. {advice}", previous)
    return stay, *with_frozen_mft(previous, *parts)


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
    return Choice(MULTILINGUAL_BACKBONE, f"the articles' languages are {found}")


def _backbone_of(bundle: Bundle) -> str:
    """Bundles before format 3 have it in the recipe alone."""
    record = bundle.manifest.training
    return record.get("backbone") or record.get("recipe", {}).get("backbone", "")
