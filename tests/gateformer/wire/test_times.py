"""Times as other platforms send them."""

import pytest

from gateformer.wire.article import Article, moment
from gateformer.wire.schemas import Pin
from tests.servers import report

YEAR_ONE = ["0001-01-01T00:00:00Z", "0001-01-01T00:00:00", "0001-01-01T00:00:00+01:00"]


def test_an_event_whose_time_is_unset_happened_now(client, clock):
    unset = [*YEAR_ONE, "1601-01-01", "1753-01-01", "1899-12-30", "1970-01-01T00:00:00Z", 0, -1]
    for at in [*unset, "9999-12-31T23:59:59Z"]:
        report(client, "click", "wine-1", user_id="ada", at=at)
    assert {event.at for event in client.engine.store.events_of("ada")} == {clock.now}


@pytest.mark.parametrize("time", YEAR_ONE)
def test_an_unset_time_neither_dates_nor_ends_an_article_or_a_pin(time):
    assert Article(id=1, title="t", published_at=time, expires_at=time) == Article(id=1, title="t")
    assert Pin(article_id=1, position=1, until=time).until is None


@pytest.mark.parametrize(
    ("given", "seconds"),
    [
        ("20240413", 0),
        (20240413, 0),
        ("20240413093005", 34_205),
        ("20240413T093005Z", 34_205),
        ("20240413T0930+0200", 27_000),
        ("1712966400", 0),
        (1_712_966_400_000, 0),
    ],
)
def test_a_compact_date_is_not_taken_for_an_epoch(given, seconds):
    article = Article(id=1, title="t", published_at=given)
    assert article.published_at == moment(1_712_966_400 + seconds)


def test_a_compact_date_that_does_not_exist_is_refused():
    with pytest.raises(ValueError, match="day"):
        Article(id=1, title="t", published_at="20240231")
