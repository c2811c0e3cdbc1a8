"""Every option's name, type, default, help and valid range.

The flags, the keyword arguments of `Recommender` and of the models, and docs/flags.md all come
from the classes here. `mrt_tf.defaults` adapts some defaults to the architecture and the data.
"""

import dataclasses

from mrt_tf.config.models import EditingOptions, ModelOptions, NetworkOptions
from mrt_tf.config.options import Options, T, allowed_values, option, value_type
from mrt_tf.config.ranking import RankingOptions
from mrt_tf.config.reading import LogOptions
from mrt_tf.config.task import TaskOptions
from mrt_tf.config.training import TrainingOptions

__all__ = [
    "MAX_K",
    "Config",
    "EditingOptions",
    "LogOptions",
    "ModelOptions",
    "NetworkOptions",
    "Options",
    "RankingOptions",
    "T",
    "TaskOptions",
    "TrainingOptions",
    "allowed_values",
    "option",
    "value_type",
]

#: The most recommendations that one history can ask for.
MAX_K = 100_000


@dataclasses.dataclass(frozen=True)
class Config(
    TrainingOptions, RankingOptions, EditingOptions, ModelOptions, TaskOptions, LogOptions
):
    """All the options of a run."""
