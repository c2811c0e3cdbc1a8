"""Checking what is asked for, and turning its raw ids into numbers. None of it needs TensorFlow."""

import dataclasses
import difflib
import functools
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from rich.console import Console

from mrt_tf.config import MAX_K
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.disguises import respelled_in_log
from mrt_tf.data.sequences import PADDING, Sequences, among
from mrt_tf.errors import InputError
from mrt_tf.reading.cells import cell_text
from mrt_tf.reading.ids import bare, refuse_respelled, to_histories, to_id, to_ids
from mrt_tf.reading.times import parse_times


@dataclasses.dataclass(frozen=True)
class Histories:
    """The users to answer.

    Attributes:
        sequences: Their events of items that the model knows, in its numbers.
        seen: By user number, the items that count as seen although they are in no history.
        now: The moment of the request, or of each user's, in Unix seconds; 0 if it has no times.
    """

    sequences: Sequences
    seen: dict[int, np.ndarray]
    now: int | np.ndarray


@dataclasses.dataclass(frozen=True)
class Filters:
    """What may be recommended. `allowed` is a mask over item numbers."""

    k: int
    exclude_seen: bool
    allowed: np.ndarray | None = None
    max_per_category: int | None = None


@dataclasses.dataclass(frozen=True)
class Requests:
    """Reads requests for a model of `corpus`, and tells `console` what it had to skip."""

    corpus: Corpus
    console: Console
    date_order: str | None = None

    def from_lists(self, histories: Any, times: Any, now: Any) -> Histories:
        if not (by_user := to_histories(histories)):
            raise InputError("There are no histories. For a new user, pass [[]].")
        sequences = Sequences.from_histories(by_user)
        self._numbers(sequences.item_ids, "history")
        if times is not None:
            sequences = dataclasses.replace(sequences, times=self._times_of(by_user, times))
            if ((np.diff(sequences.seconds) < 0) & (np.diff(sequences.users) == 0)).any():
                raise InputError("The times of a history are out of order. Put the oldest first.")
        return self._histories(Corpus(sequences), now)

    def from_log(self, log: Corpus, now: Any) -> Histories:
        known, logged = self.corpus.sequences.item_ids, log.sequences.item_ids
        refuse_respelled(respelled_in_log(logged, self.corpus.item_ids), known, "log")
        items = logged.union(pd.Index(log.ignored["item"].unique()))
        unknown = items[~among(items, known)]
        # An item that was only ever filtered out has no number, but is no stranger.
        if len(unknown) == len(items) and not items.isin(self.corpus.ignored["item"]).any():
            raise InputError(
                f"The model knows no item of this log. Its own ids are like {known[0]!r}, and the "
                f"log's like {unknown[:1].tolist()}."
            )
        if len(unknown):
            self.console.print(
                f"The model does not know {len(unknown):,} of the log's {len(items):,} items, "
                f"such as {unknown[0]!r}. Their events are skipped."
            )
        return self._histories(log, now)

    def from_users(self, users: Any, now: Any) -> Histories:
        """Takes the histories that the run has stored."""
        ids, known = pd.Index(_one_or_many(users, "user"), dtype=str), self.corpus.user_ids
        unknown = ids[~among(ids, known)]
        refuse_respelled(unknown, known, "list of users")
        if len(unknown) or not len(ids):
            raise InputError(
                f"The run has no user {', '.join(map(repr, unknown[:3]))}. For a newcomer, give "
                "a history, which may be empty."
            )
        return self._histories(self.corpus.of_users(ids), now)

    def filters(
        self,
        k: int,
        exclude_seen: bool,
        allow: Any = None,
        deny: Any = None,
        category: Any = None,
        max_per_category: int | None = None,
    ) -> Filters:
        masks = []
        if allow is not None:
            masks.append(self._listed(allow, "allow list"))
        if deny is not None:
            masks.append(~self._listed(deny, "deny list"))
        by_category = category is not None or max_per_category is not None
        if by_category and self.corpus.categories is None:
            raise InputError("The run has no categories. Add them with `mrt update --catalog`.")
        if category is not None:
            masks.append(self._in_categories(_one_or_many(category, "category")))
        if max_per_category is not None:
            max_per_category = checked_count(max_per_category, "max_per_category")
        allowed = np.logical_and.reduce(masks) if masks else None
        return Filters(checked_count(k), bool(exclude_seen), allowed, max_per_category)

    def item(self, item: Any) -> int:
        id, known = to_id(item, "request"), self.corpus.sequences.item_ids
        if id not in known:
            self._refuse_respelled(pd.Index([id]), "request")
            raise InputError(f"The model does not know the item {id!r}.")
        return known.get_loc(id) + 1

    def _numbers(self, ids: Sequence[str] | pd.Index, what: str) -> np.ndarray:
        known, asked = self.corpus.sequences.item_ids, pd.Index(ids, dtype=str)
        numbers = known.get_indexer(asked) + 1
        if len(unknown := asked[numbers == PADDING].unique()):
            self._refuse_respelled(unknown, what)
            self.console.print(
                f"The {what} has {len(unknown):,} unknown id(s), such as {unknown[0]!r}."
            )
        return numbers

    def _refuse_respelled(self, unknown: pd.Index, what: str) -> None:
        """Compares with the few ids that can match, since spelling out a million takes long."""
        rows = self._bare_ids.get_indexer_for(_bare(unknown))
        refuse_respelled(unknown, self.corpus.item_ids[rows[rows >= 0]], what)

    @functools.cached_property
    def _bare_ids(self) -> pd.Index:
        return _bare(self.corpus.item_ids)

    def _listed(self, ids: Any, what: str) -> np.ndarray:
        numbers = self._numbers(to_ids(ids, what), what)
        return np.bincount(numbers, minlength=self.corpus.sequences.num_items + 1) > 0

    def _in_categories(self, names: list[str]) -> np.ndarray:
        members = self.corpus.members
        for name in set(names) - members.keys():
            guesses = difflib.get_close_matches(name, members, n=1) or sorted(members)[:5]
            raise InputError(
                f"The catalogue has no category {name!r}. It has {', '.join(map(repr, guesses))}."
            )
        mask = np.zeros(self.corpus.sequences.num_items + 1, bool)
        for name in names:
            mask[members[name]] = True
        return mask

    def _histories(self, asked: Corpus, now: Any) -> Histories:
        known, user_ids, sequences = self.corpus.sequences.item_ids, asked.user_ids, asked.sequences
        if not self.corpus.sequences.has_clock:
            sequences = dataclasses.replace(sequences, times=None)
        moment = self._moment(now, int(sequences.seconds.max(initial=0)))
        offsets = np.pad(sequences.offsets, (0, len(user_ids) - sequences.num_users), mode="edge")
        sequences = dataclasses.replace(sequences, offsets=offsets, user_ids=user_ids)
        sequences = sequences.renumber(known)
        seen = _seen_items(asked, known) if len(asked.ignored) else {}
        return Histories(sequences.select(sequences.items != PADDING), seen, moment)

    def _moment(self, now: Any, newest: int) -> int:
        if now is None:
            # At the very second of an event, the question would be what else is in its basket.
            return newest and 1 + max(newest, self.corpus.sequences.newest_second)
        moment = int(self._nanoseconds([now], "--now")[0] // 10**9)
        if moment < newest:
            raise InputError(
                f"--now={now} is before the newest event of the histories, at "
                f"{pd.Timestamp(newest, unit='s')} UTC."
            )
        return moment

    def _times_of(self, histories: dict[Any, list[str]], times: Any) -> np.ndarray | None:
        try:
            rows = [list(times[user]) for user in histories]
        except (LookupError, TypeError):
            raise InputError("`times` needs a list for each history, in the same form.") from None
        if [*map(len, rows)] != [*map(len, histories.values())] or len(times) != len(rows):
            raise InputError("`times` needs one time for each item of each history.")
        values = [time for row in rows for time in row]
        return self._nanoseconds(values, "`times`") if values else None

    def _nanoseconds(self, values: list[Any], what: str) -> np.ndarray:
        """Reads times in any way that a log may spell them."""
        if not self.corpus.sequences.has_clock:
            raise InputError(f"The run's log had no dates, so the model cannot use {what}.")
        texts = [cell_text(value.numpy() if hasattr(value, "numpy") else value) for value in values]
        try:
            times = parse_times(pa.chunked_array([texts]), self.date_order)
        except InputError as error:
            raise InputError(f"In {what}: {error}") from error
        if not times.is_calendar:
            raise InputError(f"{what} takes dates or Unix times; got {values[0]!r}.")
        return times.nanoseconds


def checked_count(count: int, name: str = "k") -> int:
    if not (isinstance(count, numbers.Integral) and 1 <= count <= MAX_K):
        raise InputError(f"--{name} must be from 1 to {MAX_K}; got {count!r}.")
    return int(count)


def _bare(ids: pd.Index) -> pd.Index:
    return pd.Index(bare(pa.array(ids.tolist(), pa.large_string())).to_pylist(), dtype=object)


def _seen_items(asked: Corpus, known: pd.Index) -> dict[int, np.ndarray]:
    items = known.get_indexer(asked.ignored["item"]) + 1
    rows = pd.Series(items).groupby(asked.user_ids.get_indexer(asked.ignored["user"])).indices
    return {user: items[positions] for user, positions in rows.items()}


def _one_or_many(values: Any, what: str) -> list[str]:
    is_one = isinstance(values, str | bytes) or not hasattr(values, "__iter__")
    return to_ids([values] if is_one else values, what)
