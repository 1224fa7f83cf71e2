"""The one rule for events. The service runs it on each write, and training on an export."""

from bisect import insort
from collections.abc import Container, Iterable
from operator import attrgetter, itemgetter

from model_store.events import reports, traffic
from model_store.events.kinds import Event, Increment
from model_store.events.reports import arm_of
from model_store.events.state import (
    DISMISSED_LIMIT,
    HISTORY_LIMIT,
    MAILED_LIMIT,
    SHOWN_LIMIT,
    Lasting,
    ReaderState,
)
from model_store.feed.counts import DAY

_TIME = itemgetter(1)


def fold(
    state: ReaderState, events: Iterable[Event], now: float, unknown: Container[str] = ()
) -> list[Increment]:
    """Take one reader's events, which arrived together `now`, into their state.

    They count in order of time, each against those before it. No later call changes what they
    added. The site does not hold the `unknown` articles. For passers-by the state is that of a page
    view, and serves only the reports and its readings.
    """
    events, today = sorted(events, key=attrgetter("at")), int(now // DAY)
    increments = reports.count(state, (e for e in events if not e.unreported), unknown)
    for event in events:
        is_of_view = event.type == "dwell" and arm_of(event.request_id)
        reader = state if event.user_id or is_of_view else ReaderState()
        if not event.uncounted:
            increments += traffic.count(reader, event, today)
        _remember(reader, event, today)
    _trim(state)
    return increments


def join(state: ReaderState, other: ReaderState) -> None:
    """Give a reader another's history and dismissals."""
    ours, theirs = state.lasting, other.lasting
    ours.history = sorted(ours.history + theirs.history, key=_TIME)
    ours.dismissed = theirs.dismissed | ours.dismissed
    _trim(state)


def _remember(state: ReaderState, event: Event, today: int) -> None:
    if event.type == "click" and not _is_reloaded(state.lasting, event):
        insort(state.lasting.history, [event.article_id, event.at], key=_TIME)
    elif event.mailing:  # it may never be opened, so it is not passed over
        _note_mailed(state.lasting, event)
    elif event.type == "impression" and event.request_id is not None:
        insort(state.recent.shown, [event.article_id, event.at, today], key=_TIME)
    elif event.type == "dismiss":
        state.lasting.dismissed.setdefault(event.article_id, event.at)
    elif event.type == "undismiss" and state.lasting.dismissed.get(event.article_id, 0) <= event.at:
        state.lasting.dismissed.pop(event.article_id, None)


def _note_mailed(lasting: Lasting, event: Event) -> None:
    """A later mailing may write a letter anew. The newest is kept whole, however long."""
    letters, request_id = lasting.letters, event.request_id or ""
    mailing, articles = letters.pop(request_id, (None, []))
    articles = [*articles, event.article_id] if mailing == event.mailing else [event.article_id]
    while letters and sum(len(held) for _, held in letters.values()) > MAILED_LIMIT - len(articles):
        del letters[next(iter(letters))]
    letters[request_id] = event.mailing, articles


def _is_reloaded(lasting: Lasting, click: Event) -> bool:
    """A history outlives the ids of its events, so an old log may bring its clicks again."""
    if click.event_id is None or click.request_id is not None:
        return False
    history = lasting.history
    return bool(history) and history[-1][1] >= click.at and [click.article_id, click.at] in history


def _trim(state: ReaderState) -> None:
    del state.lasting.history[:-HISTORY_LIMIT], state.recent.shown[:-SHOWN_LIMIT]
    if len(state.lasting.dismissed) > DISMISSED_LIMIT:
        state.lasting.dismissed = dict(dismissals(state)[-DISMISSED_LIMIT:])


def dismissals(state: ReaderState) -> list[tuple[str, float]]:
    """Oldest first, with ties by id."""
    return sorted(state.lasting.dismissed.items(), key=itemgetter(1, 0))
