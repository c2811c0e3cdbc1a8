"""Reading a user's event log: who touched which item, and when."""

import dataclasses
import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mrt_tf.config import LogOptions
from mrt_tf.data import demo
from mrt_tf.errors import InputError
from mrt_tf.reading import columns
from mrt_tf.reading.cells import matches
from mrt_tf.reading.comparisons import Comparison
from mrt_tf.reading.id_columns import Column, drop_missing_ids, read_id_column, total_rows
from mrt_tf.reading.rows import TIME_ROLES, RowFilter, copied_rows, frequent_rows, is_newest_first
from mrt_tf.reading.sources import Reading, Request, Source, read_source
from mrt_tf.reading.summary import LogSummary
from mrt_tf.reading.tables import Table
from mrt_tf.reading.times import Times, is_missing, parse_times, serials_as_dates, with_clock

__all__ = ["Events", "LogSummary", "Rows", "frequent_rows", "read_events"]

_NEGATIVE = r"^\s*([-−(][\d.,]*[1-9]|[\d.,]*[1-9][\d.,]*-\s*$)"


@dataclasses.dataclass(frozen=True)
class Rows:
    """Rows of a log. Of a user's rows with equal times, the earlier event comes first.

    Attributes:
        users, items: The categories are the ids as written, sorted, all used and never "".
        times: int64 nanoseconds since 1970 UTC, or None when the log has only its order.
    """

    users: pd.Categorical
    items: pd.Categorical
    times: np.ndarray | None


@dataclasses.dataclass(frozen=True)
class Events(Rows):
    """The kept rows of a log.

    Attributes:
        summary: How the log was read.
        filtered: Returns, and what --event_types and --where dropped; a missing time is 0.
        before_minimums: The kept rows with those of rare users and items, if there are any.
    """

    summary: LogSummary
    filtered: Rows
    before_minimums: Rows | None


def read_events(source: Source, options: LogOptions, earlier: LogSummary | None = None) -> Events:
    """Reads and filters a file, a folder of parts, a table, "tfds:NAME" or "demo".

    `earlier` is the summary of a log that this one continues. It settles what a day's events are
    too few to show, and the filters may then match nothing.
    """
    comparisons = [Comparison.parse(text) for text in options.where]
    request = Request(
        choose_columns=functools.partial(_choose_columns, options, comparisons, earlier),
        is_column_name=functools.partial(columns.is_column_name, options=options),
        demo=demo.events,
        encoding=options.encoding,
        encoding_flag="--encoding",
        format=options.format,
    )
    log = read_source(source, request)
    with ThreadPoolExecutor() as pool:  # Numbering the ids is a third of the work.
        users, items = pool.map(functools.partial(read_id_column, log), ("user", "item"))
    log.notes.sort()  # The threads may finish in either order.
    rows = RowFilter(len(users.codes))
    rows.drop(total_rows(log, users, items), "a total")
    counts = [
        drop_missing_ids(log, "user", users, rows),
        drop_missing_ids(log, "item", items, rows),
    ]
    complete = rows.kept.copy()
    usual_order = earlier.date_order if earlier else None
    if "event" in log.values:
        _filter_event_types(log, options.event_types, rows, all_must_occur=not earlier)
    _filter_values(log, comparisons, rows, options.date_order, usual_order)
    filtered = complete & ~rows.kept

    times, newest_first = None, False
    if "time" in log.values:
        times = _read_times(log, rows, complete, options.date_order, earlier)
        copies = copied_rows(log, users.codes, items.codes, times.nanoseconds, rows.kept)
        rows.drop(copies, "an exact copy of an earlier row")
        timed = (rows.kept | filtered) & (times.nanoseconds != 0)
        was_reversed = bool(earlier and earlier.newest_first)
        newest_first = is_newest_first(users.codes[timed], times.nanoseconds[timed], was_reversed)

    def take(marked: np.ndarray) -> Rows:
        step = -1 if newest_first else 1
        moments = times.nanoseconds[marked][::step] if times else None
        return Rows(users.categorical(marked)[::step], items.categorical(marked)[::step], moments)

    minimums = options.min_user_events, options.min_item_events
    rare = rows.kept.copy()
    rare[rare] = ~frequent_rows(users.codes[rare], items.codes[rare], *minimums)
    before_minimums = take(rows.kept) if rare.any() else None
    rows.drop(rare, "below --min_user_events={} or --min_item_events={}".format(*minimums))
    if not rows.kept.any() and not (earlier and filtered.any()):
        raise InputError(f"Every row of {log.name} was dropped: {rows.causes()}.")

    kept = take(rows.kept)
    first_time, last_time = _span(kept.times if times and times.is_calendar else None)
    summary = LogSummary(
        source=log.name,
        format=log.format,
        columns=log.columns,
        time_spelling=times.spelling if times and times.spelling else None,
        first_time=first_time,
        last_time=last_time,
        users=counts[0],
        items=counts[1],
        events=len(users.codes),
        kept_users=len(kept.users.categories),
        kept_items=len(kept.items.categories),
        kept_events=len(kept.users),
        dropped=rows.dropped,
        notes=log.notes,
        newest_first=newest_first,
    )
    return Events(kept.users, kept.items, kept.times, summary, take(filtered), before_minimums)


def _choose_columns(
    options: LogOptions, comparisons: list[Comparison], earlier: LogSummary | None, table: Table
) -> dict[str, int]:
    positions = columns.log_columns(table, options)
    if earlier and earlier.columns.get("time") in table.columns:  # Times must stay comparable.
        unused = set(TIME_ROLES) - set(earlier.columns)
        positions = {role: at for role, at in positions.items() if role not in unused}
    positions |= {
        f"where {number}": test.position(table) for number, test in enumerate(comparisons)
    }
    for role in ("quantity", "rating"):
        if found := columns.usual_positions(table, role, without=positions.values()):
            positions[role] = found[0]
    return positions


def _filter_event_types(
    log: Reading, wanted: tuple[str, ...], rows: RowFilter, all_must_occur: bool
) -> None:
    log.values["event"] = pc.utf8_lower(pc.utf8_trim_whitespace(log.values["event"]))
    events = Column.pop(log, "event")
    counts = pd.Series(np.bincount(events.codes), events.distinct.to_pylist())
    listing = ", ".join(f"{name!r} ({count:,})" for name, count in counts.nlargest(12).items())
    log.notes.append(f"Event types: {listing}.")
    names = [str(name).strip().lower() for name in wanted]
    if all_must_occur and (absent := [name for name in names if name not in counts.index]):
        raise InputError(
            f"--event_types names {absent[0]!r}, but column {log.columns['event']!r} of "
            f"{log.name} has no such value. It has: {listing}."
        )
    if names:
        unwanted = ~counts.index.isin(names)
        rows.drop(unwanted[events.codes], f"not of --event_types={','.join(names)}")


def _filter_values(
    log: Reading, comparisons: list[Comparison], rows: RowFilter, *date_orders: str | None
) -> None:
    for number, comparison in enumerate(comparisons):
        cells = Column.pop(log, f"where {number}")
        del log.columns[f"where {number}"]
        passed = cells.used(rows.kept)
        passed[passed] = comparison.holds(cells.distinct.filter(passed), *date_orders)
        if passed[cells.codes[rows.kept]].all():
            log.notes.append(f'Every row passes --where="{comparison.text}".')
        rows.drop(~passed[cells.codes], f'not --where="{comparison.text}"')
    if "quantity" in log.values:
        cells = Column.pop(log, "quantity")
        reason = f"a return, with {log.columns['quantity']!r} below 0"
        rows.drop(matches(cells.distinct, _NEGATIVE)[cells.codes], reason)
    if log.values.pop("rating", None):
        name = log.columns.pop("rating")
        log.notes.append(
            f"Column {name!r} is ignored, so a low rating counts like a high one. "
            f'To keep only high ones, give --where="{name}>=4", for example.'
        )


def _read_times(
    log: Reading,
    rows: RowFilter,
    complete: np.ndarray,
    date_order: str | None,
    earlier: LogSummary | None,
) -> Times:
    """Drops rows with no time, and returns every row's time, or 0."""
    column = log.columns["time"]
    missing = is_missing(log.values["time"])
    rows.drop(missing, f"no time in column {column!r}")
    timed, nanoseconds = complete & ~missing, np.zeros(len(missing), np.int64)
    if not timed.any():
        return Times(nanoseconds, "")
    parts = [log.values.pop(role) for role in TIME_ROLES if role in log.values]
    days, *clock = parts if timed.all() else (part.filter(timed) for part in parts)
    try:
        times = parse_times(days, date_order, earlier.date_order if earlier else None)
        if earlier.has_dates if earlier else "date" in column.lower():
            times = serials_as_dates(times)
        if clock and (exact := with_clock(times, *clock)):
            times = exact
        else:
            for role in TIME_ROLES[1:]:
                log.columns.pop(role, None)
    except InputError as error:
        raise InputError(f"In {log.name}, --time_column={column}: {error}") from error
    nanoseconds[timed] = times.nanoseconds
    return times._replace(nanoseconds=nanoseconds)


def _span(times: np.ndarray | None) -> tuple[str | None, str | None]:
    if times is None or not len(times):
        return None, None
    first, last = (f"{pd.Timestamp(time):%Y-%m-%d %H:%M:%S}" for time in (times.min(), times.max()))
    return first, last
