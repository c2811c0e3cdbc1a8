"""What a user is told about how their log was read."""

import dataclasses
import re

from mrt_tf.reading.times import ORDER_ONLY


@dataclasses.dataclass(frozen=True)
class LogSummary:
    """How a log was read. `dataclasses.asdict` turns it into plain JSON.

    Attributes:
        source: The path, or what stands for one.
        format: The format and, for text, its separator.
        columns: The column used for each role: "user", "item", and perhaps "time" and "event".
        time_spelling: How the times are written; None when file order stands for time.
        first_time, last_time: The span of the kept events in UTC, if the times are dates.
        users, items, events: Counts before any filter.
        kept_users, kept_items, kept_events: Counts after all filters.
        dropped: Rows dropped for each reason; together, `events - kept_events`.
        notes: Anything else that the user should know.
        newest_first: Whether the file ran backwards in time, and so was read from its end.
    """

    source: str
    format: str
    columns: dict[str, str]
    time_spelling: str | None
    first_time: str | None
    last_time: str | None
    users: int
    items: int
    events: int
    kept_users: int
    kept_items: int
    kept_events: int
    dropped: dict[str, int]
    notes: list[str]
    newest_first: bool = False

    @property
    def has_dates(self) -> bool:
        """Whether the times are real moments, and not only an order."""
        return self.time_spelling not in (None, ORDER_ONLY)

    @property
    def date_order(self) -> str | None:
        """The order of day and month that the log settled, if it did."""
        settled = re.search(r"in (\w+) order", self.time_spelling or "")
        return settled[1] if settled else None

    def describe(self) -> str:
        columns = ", ".join(f"{role} = {name}" for role, name in self.columns.items())
        times = self.time_spelling or "none, so the rows' order is taken as time order"
        span = f", from {self.first_time} to {self.last_time} UTC" if self.first_time else ""
        lines = [
            f"Read {self.source} ({self.format}).",
            f"Columns: {columns}.",
            f"Times: {times}{span}.",
            *["The newest row is first, so ties are read from the bottom up."] * self.newest_first,
            *self.notes,
            f"Found {_counts(self.events, self.users, self.items)}.",
            *(f"Dropped {_count(rows, 'row')}: {why}." for why, rows in self.dropped.items()),
            f"Kept {_counts(self.kept_events, self.kept_users, self.kept_items)}."
            if self.dropped
            else "No rows were dropped.",
        ]
        return "\n".join(lines)


def _counts(events: int, users: int, items: int) -> str:
    return f"{_count(events, 'event')}, {_count(users, 'user')} and {_count(items, 'item')}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
