"""One address counts as a few readers, however many tokens it has, or none.

For each article and each test it has a few *places*, which the first comers take for the day: a
reader, or a page that we filled. All the events of one that has a place count, and none of the
others', so an office's clicks are never counted without its impressions, nor the reverse.
"""

import secrets
from collections.abc import Sequence
from typing import Self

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
        self._table, self.turn = table, table.turn

    @property
    def lately_unbounded(self) -> bool:
        """Whether any worker has just had events from no address."""
        return self._table.clock() - self._table[self._table.hashed("unbounded")] < LATELY

    def forget_if_due(self) -> None:
        with self.turn():
            pass

    def marked(self, events: Sequence[Event], address: str) -> list[Event]:
        """Each with what it is left out of. With no address, all count."""
        with self.turn():
            if not address:
                self._table[self._table.hashed("unbounded")] = int(self._table.clock())
                return [*events]
            with Address(self._table, address) as its:
                return [*map(its.marked, events)]

    def note_erasure(self, user_id: str) -> None:
        """An erased reader's events count afresh, so they need new places."""
        with self.turn():
            self._table[self._table.hashed("erasures", user_id)] += 1

    def view_of_shared(self, address: str, request_id: str, *what: str | None) -> str:
        """For a caller who does not say. Its nth report of one thing is from its nth view."""
        table = self._table
        with self.turn(), Address(table, address) as its:
            if address and not its.spends(1, SAY):
                return secrets.token_hex(4)
            page = table.hashed(address, request_id)
            table[page] = table[page] or secrets.randbits(32)
            table[report := table.hashed(address, request_id, repr(what))] += 1
            return f"{table[page] + table[report]:x}"


class Address:
    """One address's places, during a turn."""

    def __init__(self, table: DayTable, address: str) -> None:
        self._table, self._address, self._say = table, address, table.hashed("say", address)
        self._spent, self._numbers = table[self._say], dict[str, int]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._table[self._say] = self._spent

    def marked(self, event: Event) -> Event:
        counts, is_reported = self._counts(event), self._is_reported(event)
        if counts and is_reported:
            return event
        return event._replace(uncounted=not counts or None, unreported=not is_reported or None)

    def spends(self, amount: int, most: int) -> bool:
        if allowed := self._spent < most:
            self._spent += amount
        return allowed

    def _counts(self, event: Event) -> bool:
        article = event.article_id
        if event.type == "dwell":
            who = self._reader(event) or event.request_id or ""
            place = self._take("dwells", article, FEW, who)
            return place == "new" or bool(place and who)
        if not event.is_traffic:
            return True
        # Those who have a place go on after `SAY`, or the last impressions would lose their clicks.
        if self._spent >= 2 * SAY:
            return False
        counts = True
        if event.type == "click" and not event.user_id:
            # An address's passers-by open an article once, by our link or otherwise.
            counts = self._take("views", article, FEW, "") == "new"
        if event.request_id is not None:
            counts = bool(self._take("shown", article, FEW, event.request_id))
        elif event.user_id:
            counts = bool(self._take("views", article, FEW, self._reader(event)))
        self._spent += SAY_OF_CLICK * (counts and event.type == "click")
        return counts

    def _is_reported(self, event: Event) -> bool:
        if not (page := event.request_id) or not (arm := arm_of(page)) or arm.variant == NO_VARIANT:
            return True
        who = self._reader(event) or view_of(page) or page
        return bool(
            self._take("readers", arm.test, TEST_READERS, who)
            and self._take("pages", arm.test, TEST_PAGES, page)
        )

    def _reader(self, event: Event) -> str:
        table, user_id = self._table, event.user_id
        return user_id and f"{table[table.hashed('erasures', user_id)]} {user_id}"

    def _take(self, kind: str, of: str, most: int, who: str) -> str | None:
        """Whether their place is `held` or `new`. None if there is none for them."""
        table, first = self._table, self._table.hashed(self._address, kind, of)
        if who not in self._numbers:
            self._numbers[who] = table.hashed(self._address, who)
        number = self._numbers[who] % 2**32 | 1
        for place in range(first, first + most):
            if (holder := table[place]) == number:
                return "held"
            if not holder:
                if not self.spends(1, SAY):
                    return None
                table[place] = number
                return "new"
        return None
