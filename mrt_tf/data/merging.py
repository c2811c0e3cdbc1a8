"""Adding a newer log to the events that a run already has."""

import numpy as np
import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError
from mrt_tf.reading.events import frequent_rows


def merge(old: Sequences, new: Sequences, options: LogOptions) -> tuple[Sequences, np.ndarray]:
    """Returns all the events, and a mask of those that `old` lacked.

    The newer log may repeat the older one or hold only what came after it. Old users and items
    keep their numbers. The minimums of `options` count both logs, and drop only new events.
    """
    if (old.times is None) != (new.times is None):
        state = "no" if old.times is None else "a"
        raise InputError(f"The run's log had {state} time column, so the newer log must match.")
    users, user_ids = _append_ids(old.users, old.user_ids, new.users, new.user_ids)
    items, item_ids = _append_ids(old.items - 1, old.item_ids, new.items - 1, new.item_ids)
    is_new = np.arange(len(users)) >= len(old)
    if old.times is None or new.times is None:
        times, keep = None, ~_repeats_sequence(old, new, users[is_new], items[is_new] + 1)
    else:
        times = np.append(old.times, new.times)
        keep = ~_repeats_event(pd.DataFrame({"user": users, "item": items, "time": times}), is_new)
    minimums = options.min_user_events, options.min_item_events
    keep[keep] = frequent_rows(users[keep], items[keep], *minimums) | ~is_new[keep]
    if not is_new[keep].any():
        raise InputError("The log has no event that the run has not learned from already.")

    used_users, users = np.unique(users[keep], return_inverse=True)
    used_items = np.union1d(np.arange(old.num_items), items[keep])
    items = np.searchsorted(used_items, items[keep])
    times = None if times is None else times[keep]
    merged = Sequences.from_rows(
        users, items + 1, times, user_ids[used_users], item_ids[used_items]
    )
    return merged, is_new[keep][Sequences.order(users, times)]


def _append_ids(
    old_codes: np.ndarray, old_ids: pd.Index, new_codes: np.ndarray, new_ids: pd.Index
) -> tuple[np.ndarray, pd.Index]:
    numbers = old_ids.get_indexer(new_ids)
    unknown = numbers < 0
    numbers[unknown] = len(old_ids) + np.arange(unknown.sum())
    return np.append(old_codes, numbers[new_codes]), old_ids.append(new_ids[unknown])


def _repeats_event(rows: pd.DataFrame, is_new: np.ndarray) -> np.ndarray:
    """Marks new rows that an old one equals. Each old row cancels one new row at most."""
    event = rows.groupby(list(rows), sort=False).ngroup()
    copy = event.groupby(2 * event + is_new, sort=False).cumcount().to_numpy()
    return is_new & (copy < np.bincount(event, weights=~is_new)[event])


def _repeats_sequence(
    old: Sequences, new: Sequences, users: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """Without times, a user's new events repeat the old ones if they begin with all of them."""
    offsets = np.pad(old.offsets, (0, new.num_users), mode="edge")
    lengths, before = np.diff(offsets), new.before()
    overlaps = before < lengths[users]
    matches = overlaps & (items == old.items.take(offsets[users] + before, mode="clip"))
    whole = np.bincount(users, weights=matches, minlength=len(lengths)) == lengths
    return np.append(np.zeros(len(old), bool), overlaps & whole[users])
