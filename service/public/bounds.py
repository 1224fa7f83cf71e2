"""One address counts as a few readers, however many tokens it has, or none.

For each article and each test it has a few *places*, which the first comers take for the day: a
reader, or a page that we filled. All the events of one that has a place count, and none of the
others', so an office's clicks are never counted without its impressions, nor the reverse.
"""

import secrets
from collections.abc import Sequence

from model_store.events.kinds import Event
from model_store.events.outcomes import DAILY_SAY, SAY_OF_CLICK
from model_store.events.reports import NO_VARIANT, arm_of, view_of
from service.public.day_table import DayTable

FEW = 3
"""Of the pages that showed an article, and of the readers who opened it elsewhere."""
TEST_READERS, TEST_PAGES = 5, 40
SAY = FEW * DAILY_SAY
"""An address takes no place once it has spent this. So it cannot fill the table either."""
LATELY = 600


class Bounds:
    def __init__(self, table: DayTable) -> None:
        self._table = table

    @property
    def lately_unbounded(self) -> bool:
        """Whether any worker has just had events from no address."""
        return self._table.clock() - self._table["unbounded",] < LATELY

    def forget_if_due(self) -> None:
        with self._table.turn():
            pass

    def marked(self, events: Sequence[Event], address: str) -> list[Event]:
        """Each with what it is left out of. With no address, all count."""
        with self._table.turn():
            if not address:
                self._table["unbounded",] = int(self._table.clock())
                return [*events]
            return [
                event._replace(
                    uncounted=not self._counts(event, address) or None,
                    unreported=not self._is_reported(event, address) or None,
                )
                for event in events
            ]

    def note_erasure(self, user_id: str) -> None:
        """An erased reader's events count afresh, so they need new places."""
        with self._table.turn():
            self._table["erasures", user_id] += 1

    def view_of_shared(self, address: str, request_id: str, *what: str | None) -> str:
        """For a caller who does not say. Its nth report of one thing is from its nth view."""
        table, page = self._table, (address, request_id)
        with table.turn():
            if address and not self._spend(address, 1, SAY):
                return secrets.token_hex(4)
            table[page] = table[page] or secrets.randbits(32)
            table[report := (*page, repr(what))] += 1
            return f"{table[page] + table[report]:x}"

    def _counts(self, event: Event, address: str) -> bool:
        if event.type == "dwell":
            who = self._reader(event) or event.request_id or ""
            place = self._take((address, "dwells", event.article_id), FEW, who)
            return place == "new" or bool(place and who)
        if not event.is_traffic:
            return True
        # Those who have a place go on after `SAY`, or the last impressions would lose their clicks.
        if not self._spend(address, 0, 2 * SAY):
            return False
        views, counts = (address, "views", event.article_id), True
        if event.type == "click" and not event.user_id:
            # An address's passers-by open an article once, by our link or otherwise.
            counts = self._take(views, FEW, "") == "new"
        if event.request_id is not None:
            counts = bool(self._take((address, "shown", event.article_id), FEW, event.request_id))
        elif event.user_id:
            counts = bool(self._take(views, FEW, self._reader(event)))
        self._spend(address, SAY_OF_CLICK * (counts and event.type == "click"), 2 * SAY)
        return counts

    def _is_reported(self, event: Event, address: str) -> bool:
        if not (page := event.request_id) or not (arm := arm_of(page)) or arm.variant == NO_VARIANT:
            return True
        who = self._reader(event) or view_of(page) or page
        return bool(
            self._take((address, "readers", arm.test), TEST_READERS, who)
            and self._take((address, "pages", arm.test), TEST_PAGES, page)
        )

    def _reader(self, event: Event) -> str:
        return event.user_id and f"{self._table['erasures', event.user_id]} {event.user_id}"

    def _take(self, places: tuple[str, str, str], most: int, who: str) -> str | None:
        """Whether their place is `held` or `new`. None if there is none for them."""
        number = self._table.number_for(*places, who)
        for index in range(most):
            if (holder := self._table[*places, index]) == number:
                return "held"
            if not holder:
                if not self._spend(places[0], 1, SAY):
                    return None
                self._table[*places, index] = number
                return "new"
        return None

    def _spend(self, address: str, amount: int, most: int) -> bool:
        if allowed := (spent := self._table["say", address]) < most:
            self._table["say", address] = spent + amount
        return allowed
