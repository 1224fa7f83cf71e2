"""Limits on how often one caller may come, in one worker's memory.

They ask no store, so that a flood reaches none and rails outlive an outage.
"""

from collections import OrderedDict
from collections.abc import Callable

MOST_CALLERS = 100_000
"""Past this the longest absent is forgotten, and so has a full allowance again."""


class Rate:
    """A caller may make `allowance` calls at once, and regains them evenly over `seconds`."""

    def __init__(self, allowance: float, seconds: float, clock: Callable[[], float]) -> None:
        self._allowance, self._per_second, self._clock = allowance, allowance / seconds, clock
        self._spent: OrderedDict[int, tuple[float, float]] = OrderedDict()

    def wait(self, caller: str, calls: float = 1) -> float:
        """0 if the caller may go ahead, which is then counted. Otherwise the seconds to wait."""
        key, now = hash(caller), self._clock()
        spent, then = self._spent.pop(key, (0, now))
        spent = max(spent - max(now - then, 0) * self._per_second, 0)
        calls = min(calls, self._allowance)  # or the wait would have no end
        short = max(spent + calls - self._allowance, 0)
        self._spent[key] = (spent if short else spent + calls, now)
        if len(self._spent) > MOST_CALLERS:
            self._spent.popitem(last=False)
        return short / self._per_second
