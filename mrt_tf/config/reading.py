"""The options of reading a log."""

import dataclasses

from mrt_tf.config.options import Options, option


@dataclasses.dataclass(frozen=True)
class LogOptions(Options):
    """How to read an event log."""

    format: str | None = option(None, "The log's format, if it is not recognised.")
    encoding: str = option("utf-8", "The log's text encoding.")
    user_column: str | None = option(None, "The user column's name, or its number from 1.")
    item_column: str | None = option(None, "The item column's name, or its number from 1.")
    time_column: str | None = option(
        None, "The time column's name or number from 1; 'none' takes the rows in file order."
    )
    date_order: str | None = option(
        None, "How to read a date such as 01/02/2024.", choices=("dmy", "mdy", "ymd")
    )
    event_column: str | None = option(None, "The event-type column's name, or its number from 1.")
    event_types: tuple[str, ...] = option((), "Keep only these event types.")
    min_user_events: int = option(1, "Drop users with fewer events.", low=1)
    min_item_events: int = option(1, "Drop items with fewer events.", low=1)
    catalog: str | None = option(None, "A file of item titles and categories.")
    catalog_encoding: str | None = option(None, "The catalogue's encoding, if not the log's.")

    def without_minimums(self) -> "LogOptions":
        return dataclasses.replace(self, min_user_events=1, min_item_events=1)
