"""Adding a newer log to the events that a run already has."""

import dataclasses

import numpy as np
import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.disguises import refuse_disguised_events, refuse_other_spellings
from mrt_tf.data.overlaps import copies, repeated_start
from mrt_tf.data.sequences import Sequences, among
from mrt_tf.errors import InputError
from mrt_tf.reading.events import frequent_rows


@dataclasses.dataclass(frozen=True)
class Merge:
    """A corpus after a newer log has joined it.

    Attributes:
        fresh: Marks the events of `corpus.sequences` that the model has not learned from.
        known: How many events of the newer log the run had already.
    """

    corpus: Corpus
    fresh: np.ndarray
    known: int = 0


def merge(old: Corpus, new: Corpus, options: LogOptions, force: bool = False) -> Merge:
    """The newer log may repeat all or part of the older one, or hold only what came after it.

    Old users and items keep their numbers. The minimums of `options` count both logs, and drop
    nothing that has been learned. `force` takes a log that looks like the old one in disguise.
    """
    ignored = pd.concat([old.ignored, new.ignored]).drop_duplicates(ignore_index=True)
    if not len(new.log):
        return Merge(dataclasses.replace(old, ignored=ignored), np.zeros(len(old.sequences), bool))
    log, is_new = _joined(old, new.log, force)
    learned = old.sequences
    had_user = among(log.user_ids, learned.user_ids)[log.users]
    had_item = among(log.item_ids, learned.logged_items())[log.items - 1]
    frequent = frequent_rows(log.users, log.items, options.min_user_events, options.min_item_events)
    keep = had_user | np.isin(log.users, log.users[frequent])
    keep &= had_item | np.isin(log.items, log.items[frequent])

    kept = log.select(keep).compact()
    users, user_ids = _numbered(kept.users, kept.user_ids, learned.user_ids)
    items, item_ids = _numbered(kept.items - 1, kept.item_ids, learned.item_ids)
    order = np.argsort(users, kind="stable")
    sequences = Sequences.from_rows(users, items + 1, kept.times, user_ids, item_ids, order)
    fresh = (is_new | ~(had_user & had_item))[keep][order]
    corpus = Corpus(sequences, old.catalog, None if keep.all() else log, ignored)
    return Merge(corpus, fresh, known=len(new.log) - int(is_new.sum()))


def _joined(corpus: Corpus, new: Sequences, force: bool) -> tuple[Sequences, np.ndarray]:
    """Returns the events of both logs, each once, and a mask of those that only `new` has."""
    old = corpus.log
    if (before := _kind_of_times(old)) != (now := _kind_of_times(new)):
        raise InputError(f"The run's log had {before}, but this one has {now}. They must match.")
    users, user_ids = _numbered(new.users, new.user_ids, old.user_ids)
    items, item_ids = _numbered(new.items - 1, new.item_ids, old.item_ids)
    older, newer = _rows(old, old.users, old.items), _rows(new, users, items + 1)
    if old.times is None:
        known = repeated_start(old, new.renumber(item_ids), force)
    else:
        known = copies(newer, older[older.time >= newer.time.min()])
    if not force:
        refuse_other_spellings("user", new.user_ids, old.user_ids)
        refuse_other_spellings("item", new.item_ids, corpus.item_ids)
        refuse_disguised_events(older, newer, known, old.times is not None, old.has_clock)
    rows = pd.concat([older, newer[~known]])
    users, items = rows.user.to_numpy(), rows.item.to_numpy()
    times = None if old.times is None else rows.time.to_numpy()
    order = Sequences.order(users, times)
    return Sequences.from_rows(users, items, times, user_ids, item_ids, order), order >= len(old)


def _kind_of_times(sequences: Sequences) -> str:
    if sequences.times is None:
        return "no time column"
    if sequences.has_clock:
        return "dates"
    return "times that are plain numbers, which give only an order"


def _rows(sequences: Sequences, users: np.ndarray, items: np.ndarray) -> pd.DataFrame:
    times = sequences.before() if sequences.times is None else sequences.times
    return pd.DataFrame({"user": users, "item": items, "time": times}, dtype=np.int64)


def _numbered(codes: np.ndarray, ids: pd.Index, known: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Turns positions in `ids` into positions in `known`, which grows by the ids that it lacks."""
    numbers = known.get_indexer(ids)
    unknown = numbers < 0
    numbers[unknown] = len(known) + np.arange(unknown.sum())
    return numbers[codes], known.append(ids[unknown])
