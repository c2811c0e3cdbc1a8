"""Which events train, which validate and which test."""

import dataclasses
import enum
from typing import Any

import numpy as np

from mrt_tf.config import Config
from mrt_tf.data.cases import Cases
from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError
from mrt_tf.reading.times import parse_moment

HELD_OUT_SHARE = 0.05
# A split by date is chosen only if it leaves this much to learn from, and to judge by.
MIN_TRAINING_SHARE, MIN_CASES = 0.5, 10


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
        moment: When the test begins, or None if each user's last events are held out.
        baskets: Whether one user's events at one moment are held out and predicted together.
        remark: Why the split is not the one that was asked for.
    """

    sequences: Sequences
    parts: np.ndarray
    moment: int | None = None
    baskets: bool = False
    remark: str = ""

    @property
    def by_date(self) -> bool:
        return self.moment is not None

    def through(self, part: Part) -> Sequences:
        """Returns the events up to and including `part`: all that a stage may learn from."""
        return self.sequences.select(self.parts <= part)

    def cases(self, part: Part) -> Cases:
        return Cases.of(self.sequences, self.parts == part, self.baskets)

    def known(self) -> np.ndarray:
        """Marks the item numbers that have an event (under a split by date, before the test)."""
        return (self.through(Part.VALID) if self.by_date else self.sequences).counts() > 0

    def facts(self) -> dict[str, Any]:
        """What a run records, so that `make_split` can make this split again."""
        return {"split_moment": self.moment, "split_baskets": self.baskets}

    def name(self) -> str:
        if self.moment is not None:
            return f"from {_spell(self.moment, self.sequences)}"
        return "last basket" if self.baskets else "leave-one-out"

    def describe(self) -> str:
        if self.by_date:
            valid, test = (np.mean(self.parts == part) for part in (Part.VALID, Part.TEST))
            return (
                f"Testing on the events {self.name()} on ({test:.1%}), "
                f"and validating on the {valid:.1%} before them."
            )
        unit = "basket" if self.baskets else "event"
        plan = f"Testing on each user's last {unit}, and validating on the one before it."
        return f"{self.remark} {plan}".strip()


def choose_split(sequences: Sequences, config: Config) -> Split:
    """Makes the split that the options ask for, or the nearest that the log allows."""
    if config.split_date:
        if config.split == "last":
            raise InputError("--split=last takes no --split_date. Leave out one of the two.")
        return make_split(sequences, parse_moment(config.split_date, config.date_order))
    if config.split == "last":
        return make_split(sequences)
    if sequences.times is None or not sequences.has_clock:
        return dataclasses.replace(make_split(sequences), remark="The log has no real times.")
    split = _split_at(sequences, sequences.times, newest_share_begins(sequences.times))
    cases = min(len(split.cases(part)) for part in (Part.VALID, Part.TEST))
    trains = np.mean(split.parts == Part.TRAIN) >= MIN_TRAINING_SHARE
    if cases >= MIN_CASES and trains and _can_learn(split):
        return split
    split = _leave_last_out(sequences, baskets=True)
    remark = "The log has too few events, or too few distinct times, to be split by date."
    if not split.parts.any():
        split = make_split(sequences)
        remark += " Events at one moment are taken in the order of their rows."
    return dataclasses.replace(split, remark=remark)


def make_split(sequences: Sequences, moment: int | None = None, baskets: bool = False) -> Split:
    """Holds out each user's last two events or `baskets` or, given a moment, all from then on."""
    times = sequences.times
    if moment is None:
        split = _leave_last_out(sequences, baskets)
        if not split.parts.any():
            raise InputError("No user has three events: two to learn from and one to test on.")
    elif times is None:
        raise InputError("--split_date needs a log with a time column.")
    elif not times.min() < moment <= times.max():
        first, last = (_spell(time, sequences) for time in (times.min(), times.max()))
        raise InputError(f"--split_date must fall inside the log, from {first} to {last}.")
    else:
        split = _split_at(sequences, times, moment)
    if not _can_learn(split):
        raise InputError("No user has two training events, so there is no next item to learn.")
    return split


def newest_share_begins(times: np.ndarray) -> int:
    """The moment from which on `HELD_OUT_SHARE` of the events lie, or more if many share it."""
    return int(np.quantile(times, 1 - HELD_OUT_SHARE, method="higher"))


def _can_learn(split: Split) -> bool:
    return bool(split.sequences.before()[split.parts == Part.TRAIN].any())


def _leave_last_out(sequences: Sequences, baskets: bool) -> Split:
    cases = Cases.of(sequences, np.ones(len(sequences), bool), baskets)
    users = cases.users
    later = np.cumsum(np.bincount(users))[users] - np.arange(1, len(cases) + 1)
    # A user's first two events always train, so short histories are not lost to evaluation.
    parts = np.clip(Part.TEST - later, Part.TRAIN, None) * (cases.history_lengths >= 2)
    return Split(sequences, np.repeat(parts.astype(np.int8), cases.sizes), None, baskets)


def _split_at(sequences: Sequences, times: np.ndarray, moment: int) -> Split:
    parts, early = np.where(times < moment, Part.TRAIN, Part.TEST).astype(np.int8), times < moment
    if early.any():
        valid = early & (times >= newest_share_begins(times[early]))
        if valid.sum() <= early.sum() / 2:  # One huge moment is better learned than held out.
            parts[valid] = Part.VALID
    return Split(sequences, parts, moment, baskets=True)


def _spell(time: int, sequences: Sequences) -> str:
    if not sequences.has_clock:
        return f"{time / 10**9:.12g}"
    text = str(np.datetime64(int(time) // 10**9, "s"))
    return text.removesuffix("T00:00:00").replace("T", " ")
