"""What a catalogue's text shows: its common words, and whether the backbone knows its language."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from gateformer.wire.article import Article
from model_store.tokens import MANY_LANGUAGES, ArticleTokenizer
from training.corpus import thinned
from training.recipe import MULTILINGUAL_BACKBONE
from training.stages.languages import everyday_words

SAMPLE = 20_000

FEWEST_ARTICLES, FEWEST_HOLDERS = 50, 15
"""Below these, counts cannot tell a catalogue's topics from its language's grammar."""
SHORT, SELDOM = 4, 0.1
LINKING_SHARE, SHORT_SHARE, LONG_SHARE = 0.005, 0.05, 0.1
STALE = 0.1
"""The share of the common words that must differ before a retraining renews them."""

BAD_SHARE, BAD_TITLES = 0.1, 3


def common_words(tokenizer: ArticleTokenizer, articles: Sequence[Article]) -> tuple[str, ...]:
    """The words that the articles or their languages use too often, the commonest first."""
    sample = thinned(articles, SAMPLE)
    holders, endings, lower_case = Counter[str](), Counter[str](), set[str]()
    for row in map(tokenizer.pieces, sample if len(sample) >= FEWEST_ARTICLES else ()):
        text = [piece for piece in row if piece.field != "category"]
        holders.update({piece.word.casefold() for piece in text if piece.word})
        lower_case.update(p.word.casefold() for p in text if p.word == p.word.lower())
        endings.update(
            piece.word.casefold()
            for piece, after in zip_longest(text, text[1:])
            if not after or not after.word or after.field != piece.field
        )

    def allowed_share(word: str) -> float:
        """Words that link others are short, are no names, and seldom stand before punctuation."""
        if len(word) > SHORT:
            return LONG_SHARE
        links = word in lower_case and endings[word] < SELDOM * holders[word]
        return LINKING_SHARE if links else SHORT_SHARE

    common = everyday_words(articles) | {
        word
        for word, count in holders.items()
        if count > max(FEWEST_HOLDERS, allowed_share(word) * len(sample))
    }
    return tuple(sorted(common, key=lambda word: (-holders[word], word)))


def renewed_common_words(
    tokenizer: ArticleTokenizer, articles: Sequence[Article]
) -> tuple[str, ...]:
    """The tokenizer's own while they are nearly right, since a change rewrites every encoding."""
    old, new = tokenizer.config.common_words or (), common_words(tokenizer, articles)
    return new if len({*old} ^ {*new}) > STALE * len(new) else old


def backbone_warning(tokenizer: ArticleTokenizer, articles: Sequence[Article]) -> str | None:
    """What to tell the user, if the backbone's vocabulary does not fit the titles."""
    sample = thinned(articles, SAMPLE)
    bad = sum(tokenizer.reads_badly(tokenizer.pieces(article)) for article in sample)
    if bad < max(BAD_TITLES, BAD_SHARE * len(sample)):
        return None
    multilingual = tokenizer.config.backbone.vocabulary >= MANY_LANGUAGES
    return (
        f"the backbone does not know the words of {bad / len(sample):.0%} of the titles, which"
        " may be in a language that it was not trained on. Fit with --backbone"
        f" {'and an encoder for that language' if multilingual else MULTILINGUAL_BACKBONE}"
    )
