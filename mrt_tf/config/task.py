"""The options that say what is trained and how it is judged."""

import dataclasses

from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.config.options import Options, option


@dataclasses.dataclass(frozen=True)
class TaskOptions(Options):
    """What is trained, and how it is judged."""

    architecture: str = option("mrtransformer", "The model.", choices=tuple(ARCHITECTURES))
    split: str = option(
        "date",
        "Test on the newest 5% of the events where the log has real times, or on each user's last.",
        choices=("date", "last"),
    )
    split_date: str | None = option(
        None, "Test on the events from this date on, instead of the newest 5%."
    )
    exclude_seen: bool = option(True, "Never recommend an item that is in the history.")
