"""Which items a query may be offered. Every list of recommendations is cut here."""

import math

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
        return top_of_all(scores, k, self._mask)


def top_items(scores: Tensor, k: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each row's best `k` items and their scores, filled up with 0 and `LOWEST`."""
    count = tf.minimum(k, tf.shape(scores)[1])
    scores, places = tf.math.top_k(tf.where(items > 0, scores, LOWEST), count)
    best = tf.where(scores == LOWEST, 0, tf.gather(items, places, batch_dims=1))
    filling = [[0, 0], [0, k - count]]
    return tf.pad(best, filling), tf.pad(scores, filling, constant_values=LOWEST)


def top_of_all(scores: Tensor, k: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Like `top_items`, for a score of every item number, among those that `mask` marks.

    The best `k` items lie in the `k` blocks with the highest maxima, and maxima are cheap to find.
    """
    rows, size = tf.shape(scores)[0], mask.shape[-1]
    width = math.isqrt(size // 100) + 1
    count = math.ceil(size / width)
    padded = [tf.where(mask, scores, LOWEST), tf.fill([rows, count * width - size], LOWEST)]
    blocks = tf.reshape(tf.concat(padded, axis=1), [rows, count, width])
    k_blocks = tf.minimum(k, count)
    # In order, so that among equal scores the lowest item numbers win.
    best = tf.sort(tf.math.top_k(tf.reduce_max(blocks, axis=2), k_blocks, sorted=False).indices)
    items = tf.reshape(best[..., None] * width + tf.range(width), [rows, k_blocks * width])
    return top_items(tf.reshape(tf.gather(blocks, best, batch_dims=1), tf.shape(items)), k, items)
