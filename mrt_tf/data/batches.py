"""Training batches that all have the same shape and almost no padding."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mrt_tf.data.sequences import Sequences

# When training continues, this many old examples accompany each new one, so none is forgotten.
REPLAY_RATIO = 3
_WHOLE = 1000  # Shares are integers, so that every epoch has exactly the same length quantiles.


class Batch(NamedTuple):
    """The examples of one step.

    Attributes:
        histories: `[batch, length]` item numbers, oldest first, padded on the left with 0.
        targets: `[batch, num_targets]` the next item and those after it, padded with 0.
        users: `[batch]` user numbers from 1, or 0 for an unknown user.
    """

    histories: Any
    targets: Any
    users: Any

    def part(self, index: int, count: int) -> "Batch":
        """Deals the rows out like cards, so that each of `count` parts is a fair sample too."""
        return Batch(*(values[index::count] for values in self))


class Batches:
    """Deals examples into batches by history length.

    Row `j` of every batch is drawn from the `j`-th quantile of lengths. Each batch is therefore a
    fair sample, and row `j` never exceeds `widths[j]`, which lets a model pack rows tightly.

    Args:
        sequences: The events to learn from.
        batch_size: Predictions in a batch. An example makes up to `stride` of them.
        max_length: The longest history.
        num_targets: Columns of `Batch.targets`.
        stride: Events between a user's examples: 1 makes every prefix an example.
        fresh: Marks the events that are new to the model. The others are only sampled.
        parts: The batch size is rounded up to a multiple of this.
    """

    def __init__(
        self,
        sequences: Sequences,
        batch_size: int,
        max_length: int,
        num_targets: int = 1,
        stride: int = 1,
        fresh: np.ndarray | None = None,
        parts: int = 1,
    ) -> None:
        self.sequences, self.num_targets = sequences, num_targets
        before, after = sequences.before(), sequences.after()
        self._events = np.flatnonzero((before > 0) & (after % stride == 0))
        self._lengths = np.minimum(before[self._events], max_length).astype(np.int16)
        self._shares = np.full(len(self._events), _WHOLE)
        if fresh is not None and (new := fresh[self._events]).any():
            replayed = REPLAY_RATIO * _WHOLE * new.sum() // max(1, (~new).sum())
            self._shares[~new] = np.clip(replayed, 1, _WHOLE)
        examples = int(self._shares.sum() // _WHOLE)
        #: The share of all examples that one epoch visits.
        self.share = examples / len(self._events)
        rows = max(1, round(batch_size * len(self._events) / np.count_nonzero(before)))
        self.batch_size = -(-min(rows, examples) // parts) * parts
        self.steps = -(-examples // self.batch_size)
        self.widths = self._lengths[self._deal(np.arange(len(self._events)))[:, -1]].astype(int)

    def _deal(self, order: np.ndarray) -> np.ndarray:
        """Samples `[batch_size, steps]` examples in proportion to their shares, shortest first."""
        order = order[np.argsort(self._lengths[order], kind="stable")]
        totals = np.cumsum(self._shares[order])
        count = self.batch_size * self.steps
        marks = (np.arange(count) + 0.5) * (totals[-1] / count)
        return order[np.searchsorted(totals, marks)].reshape(self.batch_size, self.steps)

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        sequences, length = self.sequences, int(self.widths[-1])
        dealt = rng.permuted(self._deal(rng.permutation(len(self._events))), axis=1)
        for events in self._events[dealt.T]:
            users = sequences.users[events]
            items, _ = sequences.window(users, events - length, length + self.num_targets)
            yield Batch(items[:, :length], items[:, length:], users + 1)
