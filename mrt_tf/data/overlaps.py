"""Finding the events of a newer log that an older one already has."""

import numpy as np
import pandas as pd

from mrt_tf.data.sequences import Sequences, spans

# Fewer events than this may well have all happened before.
_MIN_REPLAYED = 5
_HASH_BASE = np.uint64(0x9E3779B97F4A7C15)


def copies(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Marks the rows that one of `others` equals. Each of those accounts for one row at most."""
    both = pd.concat([rows, others], ignore_index=True)
    kinds = both.groupby(list(both), sort=False).ngroup().to_numpy()
    ours, theirs = np.split(kinds, [len(rows)])
    earlier = pd.Series(ours).groupby(ours, sort=False).cumcount().to_numpy()
    return earlier < np.bincount(theirs, minlength=len(both))[ours]


def repeated_start(old: Sequences, new: Sequences, force: bool = False) -> np.ndarray:
    """For logs without times, marks the new events that repeat the end of a user's old ones.

    A user may also just do the same again, so the log is judged as a whole: it repeats the old one
    if they overlap more than the two halves of the old histories do. With `force` it does so only
    if it begins with the whole of every returning user's history.
    """
    users = old.user_ids.get_indexer(new.user_ids)
    returning = np.flatnonzero(users >= 0)
    starts, ends = old.offsets[users[returning]], old.offsets[users[returning] + 1]
    newer = new.offsets[returning], new.offsets[returning + 1]
    inside, at_end = _overlaps(old.items, (starts, ends), new.items, newer)
    lengths = np.zeros(new.num_users, np.int64)
    if (at_end == ends - starts).all():
        lengths[returning] = at_end
    elif force:
        pass
    elif inside.sum() == len(new) >= at_end.sum() + _MIN_REPLAYED:
        lengths[returning] = inside
    elif at_end.sum() == len(new) or at_end.sum() > _most_by_chance(old, len(returning)):
        lengths[returning] = at_end
    return new.before() < lengths[new.users]


def _most_by_chance(old: Sequences, users: int) -> float:
    starts, ends = old.offsets[:-1], old.offsets[1:]
    starts, ends = starts[ends - starts > 1], ends[ends - starts > 1]
    middles = (starts + ends) // 2
    _, lengths = _overlaps(old.items, (starts, middles), old.items, (middles, ends))
    if not len(lengths):
        return 0
    # Few halves may show no overlap, although a repeat is as likely to be of the last item as any.
    least = old.repeat_share() / old.before().mean()
    return users * max(lengths.mean(), least) + 3 * np.sqrt(users * max(lengths.var(), least))


def _overlaps(
    old: np.ndarray,
    old_ranges: tuple[np.ndarray, np.ndarray],
    new: np.ndarray,
    new_ranges: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """Slides each new range along its old one, until the start of it fits all the way.

    Returns the longest fit anywhere, and the longest that reaches the old range's end.
    """
    rows, starts = spans(*old_ranges)
    new_starts, new_ends = (bounds[rows] for bounds in new_ranges)
    left = old_ranges[1][rows] - starts
    lengths = np.minimum(left, new_ends - new_starts)
    # Polynomial hashes compare any two stretches in constant time.
    powers = np.cumprod(np.full(max(len(old), len(new)), _HASH_BASE))

    def hashes(items: np.ndarray, begins: np.ndarray) -> np.ndarray:
        sums = np.append(np.uint64(0), np.cumsum(items.astype(np.uint64) * powers[: len(items)]))
        return sums[begins + lengths] - sums[begins]

    fits = hashes(old, starts) * powers[new_starts] == hashes(new, new_starts) * powers[starts]
    anywhere, at_end = np.zeros((2, len(old_ranges[0])), np.int64)
    np.maximum.at(anywhere, rows, lengths * fits)
    np.maximum.at(at_end, rows, lengths * (fits & (lengths == left)))
    return anywhere, at_end
