"""What a service holds, as a source needs to know it during one read."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from gateformer.client import Client, ServiceError
from gateformer.files.addresses import address, story_names
from gateformer.wire.article import Article

MOST_HELD, MOST_FETCHED = 10_000, 100


def catalogue(client: Client) -> Iterator[Article]:
    """Newest first."""
    yield from (page := client.articles(limit=1000)).articles
    while page.next_cursor:
        yield from (page := client.articles(limit=1000, cursor=page.next_cursor)).articles


class Held:
    """Its newest articles are listed when first needed. Older ones are found only by their ids."""

    def __init__(self, client: Client) -> None:
        self._client, self.written = client, set[str]()

    @cached_property
    def newest(self) -> dict[str, Article]:
        return {article.id: article for article in islice(catalogue(self._client), MOST_HELD)}

    def after_writing(self) -> list[Article]:
        """The newest as they are now. A few `written` ones are quicker to fetch than all."""
        if "newest" not in vars(self) or len(self.written) > MOST_FETCHED:
            return [*Held(self._client).newest.values()]
        others = (article for id_, article in self.newest.items() if id_ not in self.written)
        return [*filter(None, map(self._fetch, self.written)), *others]

    def get(self, id_: str) -> Article | None:
        is_listed = id_ in self.newest or len(self.newest) < MOST_HELD
        return self.newest.get(id_) if is_listed else self._fetch(id_)

    def find(self, name: str) -> Article | None:
        """By its id, or by an address of its page."""
        return self.get(name) or (None if "#" in name else self._named.get(address(name)))

    def twin(self, article: Article) -> Article | None:
        """The same story under another id."""
        return next(filter(None, map(self._named.get, story_names(article))), None)

    def as_sent(self, id_: str) -> Article | None:
        """As it is now, but with its source's values where an editor holds a field."""
        if not (article := self._fetch(id_)):
            return None
        sent = {name: held.source for name, held in self._client.edits(id_).fields.items()}
        return Article.model_validate(article.model_dump() | sent)

    @cached_property
    def _named(self) -> dict[str, Article]:
        return {
            name: article
            for article in reversed(self.newest.values())
            for name in (address(article.id), address(article.url or ""), *story_names(article))
            if name
        }

    def _fetch(self, id_: str) -> Article | None:
        try:
            return self._client.article(id_)
        except ServiceError as error:
            if error.status != 404:
                raise
        return None
