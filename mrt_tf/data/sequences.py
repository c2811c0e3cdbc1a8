"""Every user's items in time order, as one flat array. Raw ids become numbers here."""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mrt_tf.data.queries import Query
from mrt_tf.reading.events import Rows

PADDING = 0
# Smaller times (before 1973) are counters or serial numbers, which give only an order.
_CLOCK_FROM = 10**17


def spans(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lists every position in the ranges `[start, end)`: (which range, position)."""
    sizes = ends - starts
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return rows, np.arange(len(rows)) + (ends - np.cumsum(sizes))[rows]


def among(ids: pd.Index | pd.Series, known: pd.Index) -> np.ndarray:
    """Marks the ids that are known. `isin` is far slower on text."""
    return known.get_indexer(ids) >= 0


@dataclasses.dataclass(frozen=True)
class Sequences:
    """Events grouped by user.

    Attributes:
        items: Item numbers, from 1. User `u` has `items[offsets[u]:offsets[u + 1]]`, oldest first.
        offsets: Where each user's events begin, then their total.
        times: When each event happened, if the log said.
        user_ids: The raw id of each user, counted from 0.
        item_ids: The raw id of each item: item number `i` is `item_ids[i - 1]`.
    """

    items: np.ndarray
    offsets: np.ndarray
    times: np.ndarray | None
    user_ids: pd.Index
    item_ids: pd.Index

    @classmethod
    def from_events(cls, events: Rows) -> "Sequences":
        users, items = events.users, events.items
        return cls.from_rows(
            users.codes, items.codes.astype(np.int32) + 1, events.times,
            users.categories, items.categories,
        )  # fmt: skip

    @classmethod
    def from_rows(
        cls,
        users: np.ndarray,
        items: np.ndarray,
        times: np.ndarray | None,
        user_ids: pd.Index,
        item_ids: pd.Index,
        order: np.ndarray | None = None,
    ) -> "Sequences":
        order = cls.order(users, times) if order is None else order
        offsets = np.append(0, np.cumsum(np.bincount(users, minlength=len(user_ids))))
        times = None if times is None else times[order]
        return cls(items[order].astype(np.int32), offsets, times, user_ids, item_ids)

    @classmethod
    def from_histories(cls, histories: Mapping[Any, Sequence[str]]) -> "Sequences":
        """Takes each user's raw item ids, oldest first."""
        ids = pd.Index([item for history in histories.values() for item in history], dtype=str)
        codes, item_ids = ids.factorize()
        offsets = np.cumsum([0, *map(len, histories.values())])
        user_ids = pd.Index(list(histories), tupleize_cols=False)
        return cls(codes.astype(np.int32) + 1, offsets, None, user_ids, item_ids)

    @staticmethod
    def order(users: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        """Groups rows by user and orders them by time. Ties keep the order of the rows."""
        return np.lexsort((users,) if times is None else (times, users))

    def __len__(self) -> int:
        return len(self.items)

    @property
    def num_items(self) -> int:
        return len(self.item_ids)

    @property
    def num_users(self) -> int:
        return len(self.user_ids)

    @functools.cached_property
    def users(self) -> np.ndarray:
        """The user of each event."""
        return np.repeat(np.arange(self.num_users, dtype=np.int32), np.diff(self.offsets))

    @functools.cached_property
    def has_clock(self) -> bool:
        """Whether the times are real moments, and not only an order."""
        return self.times is not None and bool(self.times.max(initial=0) >= _CLOCK_FROM)

    @functools.cached_property
    def seconds(self) -> np.ndarray:
        """Each event's Unix time, or 0 if that is not known."""
        if self.times is None or not self.has_clock:
            return np.zeros(len(self), np.int64)
        return np.maximum(self.times // 10**9, 0)

    @functools.cached_property
    def newest_second(self) -> int:
        return int(self.seconds.max(initial=0))

    def before(self, events: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How many of the same user's events precede each of `events`."""
        return np.arange(len(self))[events] - self.offsets[self.users[events]]

    def after(self) -> np.ndarray:
        """How many of the same user's events follow each event."""
        return self.offsets[self.users + 1] - np.arange(1, len(self) + 1)

    def counts(self) -> np.ndarray:
        """How often each item number occurs, padding included."""
        return np.bincount(self.items, minlength=self.num_items + 1)

    def logged_items(self) -> pd.Index:
        """The ids of the items that have an event."""
        return self.item_ids[self.counts()[1:] > 0]

    def repeat_share(self) -> float:
        """The share of events whose item the user already had."""
        pairs = np.sort(self.users.astype(np.int64) * (self.num_items + 1) + self.items)
        return float(np.count_nonzero(pairs[1:] == pairs[:-1]) / len(self))

    def window(
        self, users: np.ndarray, starts: np.ndarray, length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns `length` items and seconds from each start; 0 where they are not that user's."""
        positions = starts[:, None] + np.arange(length)
        own = (positions >= self.offsets[users, None]) & (positions < self.offsets[users + 1, None])
        items, seconds = np.zeros(own.shape, np.int32), np.zeros(own.shape, np.int64)
        events = positions[own]
        items[own], seconds[own] = self.items[events], self.seconds[events]
        return items, seconds

    def query(self, users: np.ndarray, ends: np.ndarray, length: int, now: np.ndarray) -> Query:
        """Asks with each user's `length` events before the position in `ends`."""
        return Query(*self.window(users, ends - length, length), now)

    def select(self, keep: np.ndarray) -> "Sequences":
        """Keeps the marked events. Every user and item keeps its number."""
        offsets = np.append(0, np.cumsum(keep))[self.offsets]
        times = None if self.times is None else self.times[keep]
        return Sequences(self.items[keep], offsets, times, self.user_ids, self.item_ids)

    def of_users(self, users: np.ndarray) -> "Sequences":
        """Keeps these users, numbered in this order."""
        starts, ends = self.offsets[users], self.offsets[users + 1]
        events, offsets = spans(starts, ends)[1], np.append(0, np.cumsum(ends - starts))
        times = None if self.times is None else self.times[events]
        return Sequences(self.items[events], offsets, times, self.user_ids[users], self.item_ids)

    def compact(self) -> "Sequences":
        """Drops the users and items that have no event, and closes the gaps in the numbers."""
        return self.of_users(np.flatnonzero(np.diff(self.offsets))).renumber(self.logged_items())

    def renumber(self, item_ids: pd.Index) -> "Sequences":
        """Switches to another vocabulary. Items that it lacks become padding."""
        if item_ids is self.item_ids:
            return self
        numbers = np.append(PADDING, item_ids.get_indexer(self.item_ids) + 1).astype(np.int32)
        return dataclasses.replace(self, items=numbers[self.items], item_ids=item_ids)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for array in (self.items, self.offsets, () if self.times is None else self.times):
            digest.update(np.ascontiguousarray(array).data)
        for ids in (self.user_ids, self.item_ids):
            digest.update("\0".join(ids.tolist()).encode())
        return digest.hexdigest()
