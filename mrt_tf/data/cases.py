"""Held-out events as questions and answers, for the metrics and for the ranker to learn from."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences, spans


@dataclasses.dataclass(frozen=True)
class Cases:
    """Case `c` wants the events `starts[c]:ends[c]`, given the same user's earlier ones.

    A query has at most the newest `max_history` of those.
    """

    sequences: Sequences
    starts: np.ndarray
    ends: np.ndarray
    max_history: int = 2**31 - 1

    @classmethod
    def of(cls, sequences: Sequences, held_out: np.ndarray, baskets: bool) -> "Cases":
        """One case for each marked event or, with `baskets`, for each user and moment."""
        begins = np.ones(len(sequences), bool)
        if baskets and sequences.times is not None:
            begins[1:] = (np.diff(sequences.times) != 0) | (np.diff(sequences.users) != 0)
        starts = np.flatnonzero(begins)
        ends = np.append(starts[1:], len(sequences))
        return cls(sequences, starts[held_out[starts]], ends[held_out[starts]])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray | slice) -> "Cases":
        return dataclasses.replace(self, starts=self.starts[rows], ends=self.ends[rows])

    @property
    def users(self) -> np.ndarray:
        return self.sequences.users[self.starts]

    @property
    def history_lengths(self) -> np.ndarray:
        return self.starts - self.sequences.offsets[self.users]

    @property
    def sizes(self) -> np.ndarray:
        """How many events each case wants."""
        return self.ends - self.starts

    def sample(self, limit: int, seed: int | tuple[int, ...]) -> "Cases":
        """At most `limit` cases, drawn at random and kept in order."""
        if len(self) <= limit:
            return self
        return self[np.sort(np.random.default_rng(seed).choice(len(self), limit, replace=False))]

    def chunks(self, max_rows: int, max_cells: int = 2**19) -> Iterator[np.ndarray]:
        """Yields rows of like length, so few that their padded events fit in `max_cells`."""
        widths = np.minimum(self.history_lengths, self.max_history) + self.sizes
        order = np.argsort(widths, kind="stable")
        while len(order):
            cells = widths[order[:max_rows]] * np.arange(1, min(max_rows, len(order)) + 1)
            rows, order = np.split(order, [max(1, int(np.count_nonzero(cells <= max_cells)))])
            yield rows

    def query(self) -> Query:
        """The histories, padded to the longest, asked at the moment of the wanted events."""
        length = min(int(self.history_lengths.max(initial=1)), self.max_history)
        return self.sequences.query(
            self.users, self.starts, length, self.sequences.seconds[self.starts]
        )

    def wanted(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns (case, item) for each wanted event."""
        rows, events = spans(self.starts, self.ends)
        return rows, self.sequences.items[events]

    def distinct_wanted(self) -> tuple[np.ndarray, np.ndarray]:
        """Like `wanted`, in order of case and item, with an item once however many lines it has."""
        rows, items = self.wanted()
        stride = self.sequences.num_items + 1
        return np.divmod(np.unique(rows * stride + items), stride)
