"""Reading a user's event log: who touched which item, and when."""

import dataclasses
import functools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mrt_tf.config import LogOptions
from mrt_tf.data import demo
from mrt_tf.errors import InputError
from mrt_tf.reading import columns
from mrt_tf.reading.sources import Reading, Request, Source, read_source
from mrt_tf.reading.summary import LogSummary
from mrt_tf.reading.times import Times, is_missing, parse_times

__all__ = ["Events", "LogSummary", "frequent_rows", "read_events"]


@dataclasses.dataclass(frozen=True)
class Events:
    """The kept rows of a log, in file order.

    Attributes:
        users, items: The categories are the ids as written, sorted, all used and never "".
        times: int64 nanoseconds since 1970 UTC, or None when the log has only its order.
        summary: How the log was read.
    """

    users: pd.Categorical
    items: pd.Categorical
    times: np.ndarray | None
    summary: LogSummary


def read_events(source: Source, options: LogOptions) -> Events:
    """Reads and filters a file, a folder of parts, a DataFrame, "tfds:NAME" or "demo"."""
    request = Request(
        choose_columns=functools.partial(columns.log_columns, options=options),
        is_column_name=functools.partial(columns.is_column_name, options=options),
        demo=demo.events,
        encoding=options.encoding,
        encoding_flag="--encoding",
        format=options.format,
    )
    log = read_source(source, request)
    # Popping frees each column's text as soon as it has been turned into numbers.
    users = _Ids.encode(log.values.pop("user"))
    items = _Ids.encode(log.values.pop("item"))

    rows = _RowFilter(log.name, len(users.codes))
    rows.drop(users.blank[users.codes], f"no user in column {log.columns['user']!r}")
    rows.drop(items.blank[items.codes], f"no item in column {log.columns['item']!r}")
    if "event" in log.values:
        _filter_event_types(log, options.event_types, rows)
    times = _read_times(log, options.date_order, rows) if "time" in log.values else None

    complete = rows.kept.copy()
    minimums = options.min_user_events, options.min_item_events
    frequent = frequent_rows(users.codes[complete], items.codes[complete], *minimums)
    rare = complete.copy()
    rare[complete] = ~frequent
    rows.drop(rare, "below --min_user_events={} or --min_item_events={}".format(*minimums))

    kept_users, kept_items = users.categorical(rows.kept), items.categorical(rows.kept)
    kept_times = times.nanoseconds[frequent] if times else None
    first_time = last_time = None
    if times and times.is_calendar:
        first_time, last_time = _span(times.nanoseconds[frequent])
    summary = LogSummary(
        source=log.name,
        format=log.format,
        columns=log.columns,
        time_spelling=times.spelling if times else None,
        first_time=first_time,
        last_time=last_time,
        users=int(np.sum(~users.blank)),
        items=int(np.sum(~items.blank)),
        events=len(users.codes),
        kept_users=len(kept_users.categories),
        kept_items=len(kept_items.categories),
        kept_events=len(kept_users),
        dropped=rows.dropped,
        notes=[*log.notes, *users.untidy_notes("user"), *items.untidy_notes("item")],
    )
    return Events(kept_users, kept_items, kept_times, summary)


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


@dataclasses.dataclass(frozen=True)
class _Ids:
    """A text column as its distinct values, which of them are blank, and each row's code."""

    distinct: pa.Array
    blank: np.ndarray
    codes: np.ndarray

    @classmethod
    def encode(cls, text: pa.ChunkedArray) -> "_Ids":
        encoded = text.dictionary_encode()
        distinct = encoded.chunks[-1].dictionary  # All chunks share it.
        blank = pc.equal(pc.utf8_trim_whitespace(distinct), "").to_numpy(zero_copy_only=False)
        return cls(distinct, blank, np.concatenate([chunk.indices for chunk in encoded.chunks]))

    def untidy_notes(self, role: str) -> list[str]:
        """Ids are never altered, so the user hears of those that only look like another."""
        untidy = pc.match_substring_regex(self.distinct, r"^[\s\p{Z}]|[\s\p{Z}]$|[\x{300}-\x{36f}]")
        ids = self.distinct.filter(pc.and_(untidy, ~self.blank))
        if not len(ids):
            return []
        return [
            f"Some {role} ids ({len(ids):,}, such as {ids[0].as_py()!a}) have outer spaces or "
            "separate accents. They are kept as written, so they differ from the tidy spelling."
        ]

    def categorical(self, kept: np.ndarray) -> pd.Categorical:
        codes = self.codes[kept]
        used = np.zeros(len(self.distinct), dtype=bool)
        used[codes] = True
        order = pc.sort_indices(self.distinct).to_numpy()
        order = order[used[order]]
        new_codes = np.empty(len(self.distinct), dtype=np.int32)
        new_codes[order] = np.arange(len(order))
        return pd.Categorical.from_codes(new_codes[codes], self.distinct.take(order).to_pandas())


class _RowFilter:
    """Tracks the rows still kept, and counts each dropped row under its first reason."""

    def __init__(self, name: str, rows: int) -> None:
        self.name = name
        self.kept = np.ones(rows, dtype=bool)
        self.dropped: dict[str, int] = {}

    def drop(self, unwanted: np.ndarray, reason: str) -> None:
        if count := int(np.sum(unwanted & self.kept)):
            self.dropped[reason] = count
            self.kept &= ~unwanted
        if not self.kept.any():
            causes = "; ".join(f"{why} ({rows:,})" for why, rows in self.dropped.items())
            raise InputError(f"Every row of {self.name} was dropped: {causes}.")


def _filter_event_types(log: Reading, wanted: tuple[str, ...], rows: _RowFilter) -> None:
    events = _Ids.encode(pc.utf8_lower(pc.utf8_trim_whitespace(log.values.pop("event"))))
    counts = pd.Series(np.bincount(events.codes), events.distinct.to_pylist())
    listing = ", ".join(f"{name!r} ({count:,})" for name, count in counts.nlargest(12).items())
    log.notes.append(f"Event types: {listing}.")
    names = [str(name).strip().lower() for name in wanted]
    if absent := [name for name in names if name not in counts.index]:
        raise InputError(
            f"--event_types names {absent[0]!r}, but column {log.columns['event']!r} of "
            f"{log.name} has no such value. It has: {listing}."
        )
    if names:
        unwanted = ~counts.index.isin(names)
        rows.drop(unwanted[events.codes], f"not of --event_types={','.join(names)}")


def _read_times(log: Reading, date_order: str | None, rows: _RowFilter) -> Times:
    """Drops rows with no time, and returns the times of those still kept."""
    values, column = log.values.pop("time"), log.columns["time"]
    rows.drop(is_missing(values), f"no time in column {column!r}")
    if "clock" in log.values:
        days = pc.replace_substring_regex(values.cast(pa.string()), r" 00:00:00[.0]*$", "")
        values = pc.binary_join_element_wise(days, log.values.pop("clock"), " ")
    try:
        return parse_times(values.filter(rows.kept) if rows.dropped else values, date_order)
    except InputError as error:
        raise InputError(f"In {log.name}, --time_column={column}: {error}") from error


def _span(times: np.ndarray) -> tuple[str, str]:
    first, last = (f"{pd.Timestamp(time):%Y-%m-%d %H:%M:%S}" for time in (times.min(), times.max()))
    return first, last
