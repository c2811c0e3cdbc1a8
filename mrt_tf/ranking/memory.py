"""A memory of which items followed which: all that is added to a network without a ranker."""

from typing import Any

import keras
import tensorflow as tf

from mrt_tf.data.cooccurrence import followers
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.places import Places, cells

NUM_FOLLOWERS = 50
# The newest items vote for their followers, each counting less than the one after it.
_VOTERS = 10
_DECAY = 0.75
#: The strengths that validation chooses from. The first is the start, and wins ties.
STRENGTHS = (20.0, 0.0, 5.0, 10.0, 40.0)


class TransitionMemory(keras.Layer):
    """Raises the scores of the items that followed a history's items in training.

    An embedding cannot hold every pair that was seen once or twice without overfitting; a table
    can. It is counted, not trained, so it takes no part in any loss.

    Call arguments:
        scores: `[batch, num_items + 1]`, or `[batch, n]` with `candidates`.
        histories: `[batch, length]` item numbers, padded on the left.
        candidates: `[batch, n]`, the items that `scores` are for.
    """

    def __init__(self, sequences: Sequences, strength: float = STRENGTHS[0], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        items, affinities = followers(sequences, NUM_FOLLOWERS)
        self.followers = keras.Variable(items, dtype="int32", trainable=False)
        self.affinities = keras.Variable(affinities, trainable=False)
        self.strength = keras.Variable(float(strength), trainable=False)

    def call(self, scores: Tensor, histories: Tensor, candidates: Tensor = None) -> Tensor:
        voters, size = histories[:, -_VOTERS:][:, ::-1], self.followers.shape[0]
        count, length = tf.unstack(tf.shape(voters))
        say = self.strength * _DECAY ** tf.range(length, dtype=tf.float32)
        shape = [count, length * NUM_FOLLOWERS]
        items = tf.reshape(tf.gather(self.followers, voters), shape)
        votes = tf.reshape(say[:, None] * tf.gather(self.affinities, voters), shape)
        if candidates is not None:
            places = Places(items, size)
            return scores + places.read(places.totals(votes[..., None]), candidates)[..., 0]
        flat = tf.tensor_scatter_nd_add(
            tf.reshape(scores, [-1]), cells(items, size)[..., None], votes
        )
        return tf.reshape(flat, [count, size])
