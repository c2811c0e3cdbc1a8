"""What a recommendation is asked for."""

from typing import Any, NamedTuple


class Query(NamedTuple):
    """A batch of histories, each with the moment of its request. Arrays or tensors.

    Times are Unix seconds, and 0 where they are not known.

    Attributes:
        items: `int32[batch, length]` item numbers, oldest first, padded on the left with 0.
        times: `int64[batch, length]`, when each of them happened.
        now: `int64[batch]`.
    """

    items: Any
    times: Any
    now: Any

    def newest(self, length: int) -> "Query":
        return Query(self.items[:, -length:], self.times[:, -length:], self.now)
