"""What a model learns from in one step."""

from typing import Any, NamedTuple


class Batch(NamedTuple):
    """The examples of one step, as arrays or tensors.

    Attributes:
        histories: `[batch, length]` item numbers, oldest first, padded on the left with 0.
        targets: `[batch, num_targets]` the next item and those after it, padded with 0.
        users: `[batch]` user numbers from 1, or 0 for an unknown user.
        times: `[batch, length + 1]` Unix seconds of the items and of the next; 0 where unknown.
        weights: `[batch, length]` the sample weight of predicting what follows each item.
        places: `[batch, 2]` where each history goes in a `PackedLayout`, or None for no packing.
    """

    histories: Any
    targets: Any
    users: Any
    times: Any
    weights: Any
    places: Any = None

    def part(self, index: Any, count: int) -> "Batch":
        """Deals the rows out like cards, so that each of `count` parts is a fair sample too."""
        return self if count == 1 else Batch(*(values[index::count] for values in self))
