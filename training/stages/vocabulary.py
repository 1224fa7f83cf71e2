"""What a catalogue's text shows: its common words, and whether the backbone knows its language."""

import math
from collections import Counter
from collections.abc import Sequence

from gateformer.wire.article import Article
from model_store.tokens import ArticleTokenizer, Piece

SAMPLE = 20_000

COMMON_BEYOND = 20
"""Articles that a word may be in besides its share, so that a small catalogue keeps its topics."""
SHORT, SHORT_SHARE, LONG_SHARE = 4, 0.015, 0.1
"""The words that carry a language's grammar are short. A frequent long one is usually a topic."""

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MANY_LANGUAGES = 100_000
"""A vocabulary this large serves many languages, and splits the words of all of them."""
SPLIT, UNKNOWN = 1.75, 0.1
"""A title is read badly from this many tokens a word, or this share of unknown words."""
BAD_SHARE, BAD_TITLES = 0.1, 3


def common_words(tokenizer: ArticleTokenizer, articles: Sequence[Article]) -> tuple[str, ...]:
    """The words that too many articles hold to be keywords, the commonest first."""
    sample = _sample(articles)
    holders = Counter(
        word
        for pieces in map(tokenizer.pieces, sample)
        for word in {p.word.casefold() for p in pieces if p.word and p.field != "category"}
    )
    common = [
        word
        for word, count in holders.items()
        if count > COMMON_BEYOND + len(sample) * (SHORT_SHARE if len(word) <= SHORT else LONG_SHARE)
    ]
    return tuple(sorted(common, key=lambda word: (-holders[word], word)))


def backbone_warning(
    tokenizer: ArticleTokenizer, articles: Sequence[Article], inherited: bool = False
) -> str | None:
    """What to tell the user, if the backbone's vocabulary does not fit the titles."""
    sample = _sample(articles)
    bad = sum(_is_read_badly(tokenizer, tokenizer.pieces(article)) for article in sample)
    if bad < max(BAD_TITLES, BAD_SHARE * len(sample)):
        return None
    multilingual = tokenizer.config.backbone.vocabulary >= MANY_LANGUAGES
    return (
        f"the backbone does not know the words of {bad / len(sample):.0%} of the titles, which"
        " may be in a language that it was not trained on. Fit"
        f"{' without --from and' if inherited else ''} with --backbone"
        f" {'and an encoder for that language' if multilingual else MULTILINGUAL}"
    )


def _is_read_badly(tokenizer: ArticleTokenizer, pieces: list[Piece]) -> bool:
    backbone = tokenizer.config.backbone
    title = [p for p in pieces if p.field == "title" and any(map(str.isalpha, p.word))]
    if not (words := len({piece.start for piece in title})):
        return False
    unknown = sum(piece.token == backbone.unknown for piece in title)
    split = backbone.vocabulary < MANY_LANGUAGES and len(title) >= SPLIT * words
    return split or unknown >= UNKNOWN * words


def _sample(articles: Sequence[Article]) -> Sequence[Article]:
    return articles[:: math.ceil(len(articles) / SAMPLE) or 1]
