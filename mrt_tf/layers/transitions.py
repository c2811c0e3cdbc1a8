"""A memory of which items followed which."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from mrt_tf.layers.common import Tensor, serializable

NUM_FOLLOWERS = 50
# The newest items vote for their followers, each counting less than the one after it.
_VOTERS = 10
_DECAY = 0.75
#: The strengths that validation chooses from. The first is the start, and wins ties.
STRENGTHS = (20.0, 0.0, 5.0, 10.0, 40.0)


@serializable
class TransitionMemory(keras.Layer):
    """Raises the scores of the items that followed a history's items in training.

    An embedding cannot hold every pair that was seen once or twice without overfitting; a table
    can. It is counted, not trained, so it takes no part in any loss.

    Call arguments:
        scores: `[batch, num_items + 1]`, or `[batch, n]` with `candidates`.
        histories: `[batch, length]` item numbers, padded on the left.
        candidates: `[batch, n]`, the items that `scores` are for.
    """

    def __init__(self, num_items: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_items = num_items
        table = {"shape": (num_items + 1, NUM_FOLLOWERS), "initializer": "zeros"}
        self.followers = self.add_weight(**table, dtype="int32", trainable=False)
        self.affinities = self.add_weight(**table, trainable=False)
        self.strength = self.add_weight(
            shape=(), initializer=keras.initializers.Constant(STRENGTHS[0]), trainable=False
        )

    def remember(self, followers: np.ndarray, affinities: np.ndarray) -> None:
        self.followers.assign(followers)
        self.affinities.assign(affinities)

    def call(self, scores: Tensor, histories: Tensor, candidates: Tensor = None) -> Tensor:
        voters = ops.flip(histories[:, -_VOTERS:], axis=1)
        count, length = ops.shape(voters)
        say = self.strength * _DECAY ** ops.arange(length, dtype="float32")
        shape = [count, length * NUM_FOLLOWERS]
        items = ops.reshape(ops.take(self.followers, voters, axis=0), shape)
        votes = ops.reshape(say[:, None] * ops.take(self.affinities, voters, axis=0), shape)
        if candidates is not None:
            return scores + _totals(items, votes, candidates)
        rows = ops.broadcast_to(ops.arange(count)[:, None], shape)
        return tf.tensor_scatter_nd_add(scores, ops.stack([rows, items], axis=-1), votes)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_items": self.num_items}


def _totals(items: Tensor, votes: Tensor, candidates: Tensor) -> Tensor:
    """Adds up each row's votes for its candidates, without a row as long as the catalogue."""
    order = tf.argsort(items)
    items, votes = (tf.gather(values, order, batch_dims=1) for values in (items, votes))
    running = tf.cumsum(tf.pad(tf.cast(votes, tf.float64), [[0, 0], [1, 0]]), axis=1)
    start, end = (
        tf.gather(running, tf.searchsorted(items, candidates, side), batch_dims=1)
        for side in ("left", "right")
    )
    return tf.cast(end - start, votes.dtype)
