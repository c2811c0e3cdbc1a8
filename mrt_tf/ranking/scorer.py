"""The one scoring function behind every metric and every signature."""

import keras
import numpy as np
import tensorflow as tf

from mrt_tf.data.cooccurrence import followers
from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.layers.transitions import NUM_FOLLOWERS, TransitionMemory
from mrt_tf.models.base import NextItemModel

ITEM_MATRIX = tf.TensorSpec([None, None], tf.int32)
QUERY = Query(ITEM_MATRIX, tf.TensorSpec([None, None], tf.int64), tf.TensorSpec([None], tf.int64))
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

    def __init__(
        self, model: NextItemModel, sequences: Sequences | None = None, strength: float = 0
    ) -> None:
        self.model, self.memory = model, None
        if sequences is not None:
            self.memory = TransitionMemory(model.num_items)
            self.memory.remember(*followers(sequences, NUM_FOLLOWERS))
            self.memory.strength.assign(strength)
        self.vectors = tf.Variable(self._item_vectors(), trainable=False)
        self._score_all = tf.function(self.score, [ITEM_MATRIX], autograph=False)
        self._rate = tf.function(self._candidates, [QUERY, ITEM_MATRIX], autograph=False)
        scalars = tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.bool)
        self._best = tf.function(self._top, [QUERY, *scalars], autograph=False)

    def best(self, query: Query, k: int, exclude_seen: bool) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's best `k` item numbers and scores, filled up with 0 and `LOWEST`."""
        numbers, scores = self._best(query, k, exclude_seen)
        return numbers.numpy(), scores.numpy()

    def rate(self, query: Query, candidates: np.ndarray) -> np.ndarray:
        """Returns the scores of each row's `[batch, n]` candidates."""
        return self._rate(query, candidates).numpy()

    def _candidates(self, query: Query, candidates: Tensor) -> Tensor:
        return self.score(query.newest(self.model.max_length).items, candidates)

    def _top(self, query: Query, k: Tensor, exclude_seen: Tensor) -> tuple[Tensor, Tensor]:
        banned = tf.pad(query.items, [[0, 0], [1, 0]]) * tf.cast(exclude_seen, tf.int32)
        rows = tf.broadcast_to(tf.range(tf.shape(banned)[0])[:, None], tf.shape(banned))
        scores = self.score(query.newest(self.model.max_length).items)
        return best_items(scores, tf.reshape(tf.stack([rows, banned], axis=-1), [-1, 2]), k)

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
        queries, empty = self.model.encode(histories), histories[:, -1] == 0
        if candidates is None:
            scores = self.model.score(queries, vectors)
        else:
            scores = self.model.score(queries[:, None], tf.gather(vectors, candidates))[:, 0]
        if self.memory:
            scores = self.memory(scores, histories, candidates)
        return tf.cond(
            tf.reduce_any(empty), lambda: tf.where(empty[:, None], popular, scores), lambda: scores
        )

    def __call__(self, histories: np.ndarray) -> np.ndarray:
        return np.asarray(memoryview(self._score_all(tf.constant(histories))))  # No copy.
