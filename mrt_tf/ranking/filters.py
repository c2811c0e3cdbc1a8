"""Which items a query may be offered. Every list of recommendations is cut here."""

import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.places import cells

#: The score of what cannot be recommended.
LOWEST = tf.float32.min


def in_basket(query: Query) -> Tensor:
    """Marks the events at the very moment of the request."""
    return (query.times > 0) & (query.times >= query.now[:, None])


class Filter:
    """Leaves out the current basket, what is not `allowed` and, if asked, all of the history.

    Args:
        query: A tidy query.
        exclude_seen: A scalar.
        allowed: `bool[num_items + 1]`, false for padding.
    """

    def __init__(self, query: Query, exclude_seen: Tensor, allowed: Tensor) -> None:
        self.allowed, self._size = allowed, allowed.shape[0]
        banned = cells(tf.where(exclude_seen | in_basket(query), query.items, 0), self._size)
        size = tf.shape(banned)[0] * self._size
        # Many times quicker on a CPU than a scatter.
        is_free = tf.math.unsorted_segment_sum(tf.ones_like(banned), banned, size) == 0
        self._mask = tf.reshape(is_free, [-1, self._size]) & allowed

    def passing(self, items: Tensor) -> Tensor:
        """Replaces with 0 those of `[batch, n]` items that are left out."""
        return tf.where(tf.gather(self._mask, items, batch_dims=1), items, 0)

    def best(self, scores: Tensor, k: Tensor, items: Tensor = None) -> tuple[Tensor, Tensor]:
        """Like `top_items`, among those that pass. Without `items`, every item has a score."""
        if items is not None:
            return top_items(scores, k, self.passing(items))
        return top_items(tf.where(self._mask, scores, LOWEST), k)


def top_items(scores: Tensor, k: Tensor, items: Tensor = None) -> tuple[Tensor, Tensor]:
    """Returns each row's best `k` items and their scores, filled up with 0 and `LOWEST`."""
    if items is not None:
        scores = tf.where(items > 0, scores, LOWEST)
    count = tf.minimum(k, tf.shape(scores)[1])
    scores, best = tf.math.top_k(scores, count)
    if items is not None:
        best = tf.gather(items, best, batch_dims=1)
    filling = [[0, 0], [0, k - count]]
    best = tf.where(scores == LOWEST, 0, best)
    return tf.pad(best, filling), tf.pad(scores, filling, constant_values=LOWEST)
