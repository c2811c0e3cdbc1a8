"""The one scoring function behind every metric and every signature."""

import keras
import numpy as np
import tensorflow as tf

from mrt_tf.layers.common import Tensor
from mrt_tf.models.base import NextItemModel

ITEM_MATRIX = tf.TensorSpec([None, None], tf.int32)
LOWEST = tf.float32.min


def best_items(scores: Tensor, banned: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each row's best `k` item numbers and their scores, filled up with 0 and `LOWEST`.

    Args:
        scores: `[batch, num_items + 1]`.
        banned: `[n, 2]` cells of `scores` to leave out, each row's padding item among them.
        k: How many.
    """
    scores = tf.tensor_scatter_nd_update(scores, banned, tf.fill(tf.shape(banned)[:1], LOWEST))
    scores, numbers = tf.math.top_k(scores, tf.minimum(k, tf.shape(scores)[1]))
    filling = [[0, 0], [0, k - tf.shape(scores)[1]]]
    numbers = tf.pad(tf.where(scores > LOWEST, numbers, 0), filling)
    return numbers, tf.pad(scores, filling, constant_values=LOWEST)


class Scorer:
    """Scores items for left-padded histories. An empty history gets the popular items.

    It works out the item vectors once; call `refresh` when the model's weights have changed.
    """

    def __init__(self, model: NextItemModel) -> None:
        self.model = model
        self.vectors = tf.Variable(self._item_vectors(), trainable=False)
        self._score_all = tf.function(self.score, autograph=False).get_concrete_function(
            ITEM_MATRIX
        )

    def _item_vectors(self) -> Tensor:
        return self.model.item_vectors(keras.ops.arange(self.model.num_items + 1))

    def refresh(self) -> None:
        self.vectors.assign(self._item_vectors())

    def score(self, histories: Tensor, candidates: Tensor = None) -> Tensor:
        """Returns `[batch, num_items + 1]` scores, or `[batch, n]` for each row's candidates."""
        # Gathering straight from a variable would make every later read copy all of it.
        vectors = tf.convert_to_tensor(self.vectors)
        popular = tf.convert_to_tensor(self.model.frequencies)
        if candidates is not None:
            popular = tf.gather(popular, candidates)
        scores, empty = self.model.rate(histories, vectors, candidates), histories[:, -1] == 0
        return tf.cond(
            tf.reduce_any(empty), lambda: tf.where(empty[:, None], popular, scores), lambda: scores
        )

    def __call__(self, histories: np.ndarray) -> np.ndarray:
        return np.asarray(memoryview(self._score_all(tf.constant(histories))))  # No copy.
