"""Single impressions and clicks, as columns."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class EventLog:
    times: NDArray[Any]
    readers: NDArray[Any]
    articles: NDArray[Any]
    clicked: NDArray[Any]
    served: NDArray[Any]
    """Which were about a page of this service."""
    positions: NDArray[Any]
    """-1 where it is not known."""

    def __getitem__(self, chosen: NDArray[Any] | slice) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))

    def followed_by(self, other: Self) -> Self:
        return type(self)(*map(np.append, vars(self).values(), vars(other).values()))
