"""What every source does."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.filters import Filter


class Advice(NamedTuple):
    """What a source makes of a query.

    Attributes:
        offers: `[batch, n]` items, best first, filled up with 0.
        describe: From any `[batch, m]` items to their `[batch, m, features]` features.
    """

    offers: Tensor
    describe: Callable[[Tensor], Tensor]


class Source(keras.Layer):
    """Offers a few items for a query, and describes any item by a few numbers.

    Features are shares, cosines and logarithms, so that they mean the same on more events.
    """

    #: Its name in reports and explanations.
    label: str
    features: tuple[str, ...]
    num_offers: int

    def adapt(self, sequences: Sequences) -> None:
        """Counts its tables afresh."""

    def advise(self, query: Query, keep: Filter, count: Tensor) -> Advice:
        """Offers `count` of the items that pass the filter. The query is tidy."""
        raise NotImplementedError

    def add_table(self, *shape: int, dtype: str = "float32") -> keras.Variable:
        return self.add_weight(shape=shape, initializer="zeros", dtype=dtype, trainable=False)


def rows(table: keras.Variable, indices: Tensor) -> Tensor:
    # Gathering straight from a variable would make every later read copy all of it.
    return tf.gather(tf.convert_to_tensor(table.value), indices)


def floats(values: Any) -> Tensor:
    return tf.cast(values, tf.float32)


def merge_axes(values: Tensor) -> Tensor:
    """From `[batch, n, m, ...]` to `[batch, n * m, ...]`."""
    shape = tf.shape(values)
    return tf.reshape(values, [shape[0], shape[1] * shape[2], *values.shape[3:]])


def newest_first(values: Tensor, count: int) -> Tensor:
    """The last `count` columns at most, in reverse."""
    return values[:, : -count - 1 : -1]


def is_repeat(sequences: Sequences) -> np.ndarray:
    """Marks the events whose user had the item before."""
    pairs = sequences.users.astype(np.int64) * (sequences.num_items + 1) + sequences.items
    repeats = np.ones(len(sequences), bool)
    repeats[np.unique(pairs, return_index=True)[1]] = False
    return repeats
