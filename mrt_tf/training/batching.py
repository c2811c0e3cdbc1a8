"""Training batches that are fair samples and, once packed, have almost no padding."""

from collections.abc import Callable, Iterator

import numpy as np

from mrt_tf.data.batches import Batch
from mrt_tf.data.sequences import Sequences

# When training continues, old predictions weigh this much for each new one, so none is forgotten.
REPLAY_RATIO = 3
# Where histories are long that would take a great weight, and the new events would be memorised.
_MAX_NEW_WEIGHT = 3
# So many histories are shown without their times, so that requests need not have any.
UNTIMED_SHARE = 0.2
_WHOLE = 1000  # Shares are integers, so that every epoch has exactly the same length quantiles.


class Batches:
    """Deals examples into batches by history length.

    Row `j` of every batch is drawn from the `j`-th quantile of lengths. Each batch is therefore a
    fair sample, and one plan packs them all tightly.

    Args:
        sequences: The events to learn from.
        batch_size: Predictions in a batch.
        length: Columns of `Batch.histories`; longer histories are cut.
        num_targets: Columns of `Batch.targets`.
        every_position: Whether an example predicts the item after each of its own, or one item.
        fresh: Marks the events that are new to the model. The others are only sampled.
        parts: How many equal parts each batch will be dealt into.
        cells: How many cells of a packed row histories of given lengths take.
    """

    def __init__(
        self,
        sequences: Sequences,
        batch_size: int,
        length: int,
        num_targets: int = 1,
        every_position: bool = False,
        fresh: np.ndarray | None = None,
        parts: int = 1,
        cells: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        self.sequences, self.length, self.num_targets = sequences, length, num_targets
        before, stride = sequences.before(), length if every_position else 1
        # Each example is named by the last event that it predicts.
        self._events = np.flatnonzero((before > 0) & (sequences.after() % stride == 0))
        self._lengths = np.minimum(before[self._events], length).astype(np.int16)
        sizes = np.minimum(self._lengths, stride).astype(np.int64)
        self._shares, self._weights = self._favour(fresh, sizes)
        examples, predictions = self._shares.sum() / _WHOLE, self._shares @ sizes / _WHOLE
        rows = np.clip(round(batch_size * examples / predictions), 1, int(examples))
        self.batch_size = int(-(-rows // parts) * parts)
        self.steps = -(-int(examples) // self.batch_size)
        widths = self._lengths[self._deal(np.arange(len(self._events)))[:, -1]].astype(int)
        # Rows are dealt in turn and get longer, so the last part's widths bound every part's.
        places = first_fit(cells(widths[parts - 1 :: parts]), int(cells(np.array(length))))
        self._places = np.repeat(places, parts, axis=0)

    def _favour(self, fresh: np.ndarray | None, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each example's share of an epoch, and the weight of predicting each event."""
        shares, weights = np.full(len(sizes), _WHOLE), np.ones(len(self.sequences), np.float32)
        if fresh is None:
            return shares, weights
        totals = np.cumsum(fresh)
        new = totals[self._events] - totals[self._events - sizes]
        if new.any():
            # Some old predictions come with the new ones, in the same histories.
            wanted, given = REPLAY_RATIO * new.sum(), (sizes - new)[new > 0].sum()
            replayed = _WHOLE * max(new.sum(), wanted - given) // max(1, sizes[new == 0].sum())
            shares[new == 0] = np.clip(replayed, 1, _WHOLE)
            weights[fresh] = np.clip(shares @ (sizes - new) / _WHOLE / wanted, 1, _MAX_NEW_WEIGHT)
        return shares, weights

    def _deal(self, order: np.ndarray) -> np.ndarray:
        """Samples `[batch_size, steps]` examples in proportion to their shares, shortest first."""
        order = order[np.argsort(self._lengths[order], kind="stable")]
        totals = np.cumsum(self._shares[order])
        count = self.batch_size * self.steps
        marks = (np.arange(count) + 0.5) * (totals[-1] / count)
        return order[np.searchsorted(totals, marks)].reshape(self.batch_size, self.steps)

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        sequences, length = self.sequences, self.length
        dealt = rng.permuted(self._deal(rng.permutation(len(self._events))), axis=1)
        for events in self._events[dealt.T]:
            users = sequences.users[events]
            items, times = sequences.window(users, events - length, length + self.num_targets)
            times = times[:, : length + 1] * (rng.random((len(users), 1)) >= UNTIMED_SHARE)
            weights = self._weights.take(events[:, None] + np.arange(1 - length, 1), mode="clip")
            yield Batch(
                items[:, :length], items[:, length:], users + 1, times, weights, self._places
            )


def first_fit(sizes: np.ndarray, width: int) -> np.ndarray:
    """Puts each size, largest first, into the first row with room. Returns (row, first cell)."""
    filled = np.zeros(len(sizes), int)
    places = np.empty((len(sizes), 2), np.int32)
    for index in np.argsort(-sizes, kind="stable"):
        row = np.argmax(filled + sizes[index] <= width)
        places[index] = row, filled[row]
        filled[row] += sizes[index]
    return places
