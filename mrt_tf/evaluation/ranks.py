"""The evaluator: where each held-out item ranks among the others."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mrt_tf.config import Config
from mrt_tf.data.sequences import Sequences, spans
from mrt_tf.data.splits import Part, Split
from mrt_tf.evaluation.candidates import popularity_negatives
from mrt_tf.runtime import in_lanes

Ranks = dict[str, np.ndarray]
# Left-padded histories to `[batch, num_items + 1]` scores.
ScoreFunction = Callable[[np.ndarray], Any]

# Beyond so many scores (events times items), a fixed random sample of the events is ranked.
REPORT_BUDGET, EPOCH_BUDGET = 5_000_000_000, 400_000_000
MIN_EVENTS, MAX_EVENTS = 2_000, 200_000


def rows_per_chunk(num_items: int) -> int:
    """How many histories to score at once: enough to be quick, few enough for the memory."""
    return int(np.clip(2**22 // num_items, 64, 512))


class Evaluator:
    """Ranks the events of one part of a split, each from the same user's preceding events.

    Ranks count from 1, and ties count against the target. A target that cannot be recommended
    (unknown before the split date or, over the whole catalogue, left out as seen) ranks `inf`.
    """

    def __init__(
        self, split: Split, part: Part, config: Config, budget: int = REPORT_BUDGET
    ) -> None:
        self.sequences, self.num_items = split.sequences, split.sequences.num_items
        self.max_length, self.exclude_seen = config.max_length, config.exclude_seen
        self.seed = (config.seed, int(part))
        events = np.flatnonzero(split.parts == part)
        self.held_out = len(events)
        limit = np.clip(budget // self.num_items, MIN_EVENTS, MAX_EVENTS)
        if len(events) > limit:
            events = np.sort(np.random.default_rng(self.seed).choice(events, limit, replace=False))
        self.users, self.targets = self.sequences.users[events], self.sequences.items[events]
        known = self.sequences.items <= self.num_items
        self._known: Sequences = self.sequences if known.all() else self.sequences.select(known)
        self._ends: np.ndarray = np.cumsum(known)[events] - known[events]
        self.history_lengths = self._ends - self._known.offsets[self.users]

    def __len__(self) -> int:
        return len(self.users)

    @functools.cached_property
    def negatives(self) -> np.ndarray:
        """They depend on the data and the seed alone, so every model meets the same ones."""
        rng = np.random.default_rng(self.seed)
        return popularity_negatives(self.sequences, self.users, self.sequences.counts() > 0, rng)

    def chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields (rows, histories), with histories of like length together."""
        order, size = np.argsort(self.history_lengths), rows_per_chunk(self.num_items)
        for rows in np.split(order, range(size, len(order), size)):
            yield rows, self.histories(rows)

    def histories(self, rows: np.ndarray) -> np.ndarray:
        length = int(np.clip(self.history_lengths[rows].max(), 1, self.max_length))
        return self._known.window(self.users[rows], self._ends[rows] - length, length)[0]

    def seen(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns (index in `rows`, item) for all that those events' users had before them."""
        owners, events = spans(self._known.offsets[self.users[rows]], self._ends[rows])
        return owners, self._known.items[events]

    def rank(self, score: ScoreFunction, sampled: bool = True) -> Ranks:
        """Returns each event's "full" rank and, unless told not to, its "sampled" rank."""
        ranks = {kind: np.empty(len(self)) for kind in ("sampled", "full")[not sampled :]}
        negatives = self.negatives if sampled else None

        def rank_chunk(chunk: tuple[np.ndarray, np.ndarray]) -> None:
            rows, histories = chunk
            scores = np.asarray(score(histories))[:, : self.num_items + 1]
            if not np.isfinite(scores.max()):
                raise FloatingPointError("The model's scores are not finite.")
            targets = np.where(self.targets[rows] <= self.num_items, self.targets[rows], 0)
            ahead = scores >= np.take_along_axis(scores, targets[:, None], axis=1)
            ahead[:, 0] = False
            if negatives is not None:
                beaten = np.take_along_axis(ahead, negatives[rows], axis=1).sum(axis=1)
                ranks["sampled"][rows] = np.where(targets > 0, beaten + 1, np.inf)
            if self.exclude_seen:
                ahead[self.seen(rows)] = False
            # Row by row is several times quicker than NumPy's count along an axis.
            counts = [np.count_nonzero(row) for row in ahead]
            ranks["full"][rows] = np.where(ahead[np.arange(len(rows)), targets], counts, np.inf)

        list(in_lanes(rank_chunk, self.chunks()))
        return ranks
