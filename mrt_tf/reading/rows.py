"""Which rows of a log count, and in which order."""

import numpy as np
import pandas as pd

from mrt_tf.reading.sources import Reading

TIME_ROLES = ("time", "clock", "minute", "second")
_ODD_MULTIPLIER = 0x1E3779B97F4A7C15


class RowFilter:
    """Tracks the rows still kept, and counts each dropped row under its first reason."""

    def __init__(self, rows: int) -> None:
        self.kept = np.ones(rows, dtype=bool)
        self.dropped: dict[str, int] = {}

    def drop(self, unwanted: np.ndarray, reason: str) -> None:
        if count := int(np.sum(unwanted & self.kept)):
            self.dropped[reason] = count
            self.kept &= ~unwanted

    def causes(self) -> str:
        return "; ".join(f"{why} ({rows:,})" for why, rows in self.dropped.items())


def frequent_rows(
    user_codes: np.ndarray, item_codes: np.ndarray, min_user_events: int, min_item_events: int
) -> np.ndarray:
    """Marks the k-core: drops rare users and items again and again, until none is left."""
    kept = np.ones(len(user_codes), dtype=bool)
    limits = [(user_codes, min_user_events), (item_codes, min_item_events)]
    limits = [(codes, minimum) for codes, minimum in limits if minimum > 1]
    previous = 0
    while (count := int(kept.sum())) not in (0, previous):
        previous = count
        for codes, minimum in limits:
            kept &= (np.bincount(codes, weights=kept) >= minimum)[codes]
    return kept


def copied_rows(
    log: Reading, users: np.ndarray, items: np.ndarray, times: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """Marks the kept rows that equal an earlier one in every column."""
    # A hash finds the few rows that could be copies; only for those is the rest read.
    hashes = (users.astype(np.int64) << 32 | items) * _ODD_MULTIPLIER + times
    ordered = np.sort(hashes[kept])
    copies = kept & pd.Series(hashes).isin(ordered[1:][ordered[1:] == ordered[:-1]]).to_numpy()
    if copies.any():
        others = log.other_cells(copies, known=("user", "item", *TIME_ROLES))
        cells = dict(enumerate([users[copies], items[copies], times[copies], others]))
        copies[copies] = pd.DataFrame(cells).duplicated()
    return copies


def is_newest_first(users: np.ndarray, times: np.ndarray, otherwise: bool) -> bool:
    """Whether a file runs backwards in time, as a whole or user by user, despite a few seams."""

    def steps(times: np.ndarray, among: np.ndarray | bool) -> tuple[int, int]:
        earlier, later = times[:-1], times[1:]
        return int(np.sum((later < earlier) & among)), int(np.sum((later > earlier) & among))

    same_user = users[1:] == users[:-1]
    is_grouped = np.sum(~same_user) < np.count_nonzero(np.bincount(users))
    back, forward = steps(times, same_user | ~is_grouped)
    if not back + forward and steps(times, True)[0] >= 3:  # Each user has one time; not chance.
        back, forward = steps(times, True)
    if back <= 9 * forward:
        return otherwise and not forward
    # A file that is grouped by item may run backwards only within each item.
    order = np.argsort(users, kind="stable")
    same_user = np.diff(users[order]) == 0
    back, forward = steps(times[order], same_user)
    return back >= 1.5 * forward
