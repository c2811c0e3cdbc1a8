"""Which events train, which validate and which test."""

import dataclasses
import enum

import numpy as np

from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError

VALIDATION_SHARE = 0.05


class Part(enum.IntEnum):
    """In time order: a user's training events precede validation, which precedes test."""

    TRAIN = 0
    VALID = 1
    TEST = 2


@dataclasses.dataclass(frozen=True)
class Split:
    """Events, each in one part.

    Attributes:
        sequences: All events.
        parts: The `Part` of each event.
        known_items: Item numbers above this first occur after the split date.
    """

    sequences: Sequences
    parts: np.ndarray
    known_items: int

    def through(self, part: Part) -> Sequences:
        """Returns the events up to and including `part`: all that a stage may learn from."""
        return self.sequences.select(self.parts <= part)


def make_split(sequences: Sequences, moment: int | None = None) -> Split:
    """Holds out each user's last two events or, given a moment, all events from then on."""
    split = _leave_one_out(sequences) if moment is None else _split_at(sequences, moment)
    if not split.through(Part.TRAIN).before().any():
        raise InputError("No user has two training events, so there is no next item to learn.")
    return split


def _leave_one_out(sequences: Sequences) -> Split:
    # A user's first two events always train, so short histories are not lost to evaluation.
    held_out = np.clip(Part.TEST - sequences.after(), Part.TRAIN, None)
    parts = (held_out * (sequences.before() >= 2)).astype(np.int8)
    if not parts.any():
        raise InputError("No user has three events: two to learn from and one to test on.")
    return Split(sequences, parts, sequences.num_items)


def _split_at(sequences: Sequences, moment: int) -> Split:
    times = sequences.times
    if times is None:
        raise InputError("--split_date needs a log with a time column.")
    early = times < moment
    if early.all() or not early.any():
        first, last = np.array([times.min(), times.max()], "datetime64[ns]").astype("datetime64[s]")
        raise InputError(f"--split_date must fall inside the log, from {first} to {last}.")
    validation_start = np.quantile(times[early], 1 - VALIDATION_SHARE, method="lower")
    parts = np.where(early, times > validation_start, Part.TEST).astype(np.int8)
    # Items from the future are numbered last, so a model of the past has no row for them.
    known = np.bincount(sequences.items[early], minlength=sequences.num_items + 1)[1:] > 0
    item_ids = sequences.item_ids[np.argsort(~known, kind="stable")]
    return Split(sequences.renumber(item_ids), parts, int(known.sum()))
