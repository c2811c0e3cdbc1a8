"""The options of reading a log."""

import dataclasses

from mrt_tf.config.options import Options, option


@dataclasses.dataclass(frozen=True)
class LogOptions(Options):
    """How to read an event log."""

    format: str | None = option(None, "The log's format, if it is not recognised.")
    encoding: str = option("utf-8", "The log's encoding, if not UTF-8, UTF-16 or cp1252.")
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
    where: tuple[str, ...] = option(
        (), 'Keep only rows that pass a comparison, such as "rating>=4". Repeatable.', repeated=True
    )
    min_user_events: int = option(1, "Drop users with fewer events.", low=1)
    min_item_events: int = option(1, "Drop items with fewer events.", low=1)
    catalog: str | None = option(None, "A file of item titles and categories.")
    catalog_encoding: str | None = option(None, "The catalogue's encoding, if not the log's.")
    title_column: str | None = option(None, "The catalogue's title column, by name or number.")
    category_column: str | None = option(
        None, "The catalogue's category column, by name or number."
    )

    def __post_init__(self) -> None:
        if isinstance(self.where, str):  # One comparison, whatever commas it has.
            object.__setattr__(self, "where", (self.where,))
        super().__post_init__()

    def without_minimums(self) -> "LogOptions":
        return dataclasses.replace(self, min_user_events=1, min_item_events=1)
