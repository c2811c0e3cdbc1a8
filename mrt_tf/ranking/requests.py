"""Bringing any request into the one form that networks and sources expect."""

import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.layers.common import Tensor


def tidy(query: Query, known: Tensor) -> Query:
    """Keeps the `known` items, in time order and padded on the left, in at least one column.

    A row keeps its times only if it has them all and a `now`, which moves up to its newest event.
    """
    items, times = (tf.pad(values, [[0, 0], [1, 0]]) for values in query[:2])
    real = tf.gather(known, items)
    dated = tf.reduce_all((times > 0) | ~real, axis=1, keepdims=True)
    times *= tf.cast(real & dated, tf.int64)

    width = tf.shape(items, tf.int64)[1]
    order = (times * width + tf.range(width)) * tf.cast(real, tf.int64)
    longest = tf.reduce_max(tf.math.count_nonzero(real, axis=1, dtype=tf.int32))
    columns = tf.math.top_k(order, tf.maximum(longest, 1)).indices[:, ::-1]
    items = tf.gather(tf.where(real, items, 0), columns, batch_dims=1)
    times = tf.gather(times, columns, batch_dims=1)

    has_now = tf.cast(query.now > 0, tf.int64)
    return Query(items, times * has_now[:, None], tf.maximum(query.now, times[:, -1]) * has_now)


def round_times(query: Query, tick: int, origin: int) -> Query:
    """Rounds times down to the log's own precision, such as whole days."""

    def rounded(times: Tensor) -> Tensor:
        return tf.nn.relu(times - (times - origin) % tick)

    return Query(query.items, rounded(query.times), rounded(query.now))
