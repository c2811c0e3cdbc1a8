"""Preference identification in which items compete for preferences, for every prefix at once."""

from typing import Any

import keras
from keras import ops

from mrt_tf.layers.common import Shape, Tensor, dense, hiding, policy_of, serializable, unit
from mrt_tf.layers.noise import Dropout
from mrt_tf.layers.relative_attention import DistanceBias

#: How firmly an item joins the seed that it is most like.
SHARPNESS = 8.0


@serializable
class CompetingIdentification(keras.Layer):
    """Eq. 4, with a history's items shared out among its K preferences.

    One attention says how much each item matters now, and `memberships` says which preference
    each belongs to. A preference is the average of its own items' states, times the square root
    of their attention, so a lesser interest still has a say. The first preference also gets the
    token of the newest item.

    Call arguments:
        states: `[rows, width, hidden]`, a causal encoder's output.
        tokens: The same shape: for the prefix that ends at each cell, its newest item.
        vectors: The same shape: the item vectors, whose cosines say which items are alike.
        visible: `[rows, width, width]`, true where a cell's prefix holds another cell.
        bias: Broadcasts to the shape of `visible`, and is added to the attention's logits.

    Returns:
        For the prefix that ends at each cell, the preferences P, `[rows, width, K, hidden]`, and
        the attention matrix A, `[rows, width, K, width]`, whose rows sum to 1 over the prefix.
    """

    def __init__(self, num_preferences: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_preferences = num_preferences
        with policy_of(self):
            self.dropout = Dropout(dropout)
            self.distance_bias = DistanceBias(1)

    def build(self, states_shape: Shape) -> None:
        hidden: Any = states_shape[-1]
        with policy_of(self):
            self.query = dense(hidden, use_bias=False)
            self.value = keras.layers.Dense(hidden, kernel_initializer="identity")
        for layer in (self.query, self.value):
            layer.build(states_shape)
        self.token_share = self.add_weight((), keras.initializers.Constant(0.5), name="token_share")

    def call(
        self,
        states: Tensor,
        tokens: Tensor,
        vectors: Tensor,
        visible: Tensor,
        bias: Tensor = 0.0,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        _, width, hidden = ops.shape(states)
        logits = ops.einsum("rqh,rkh->rqk", self.query(states + tokens), states) * hidden**-0.5
        logits += self.distance_bias(ops.arange(width)) + bias + hiding(visible, logits.dtype)
        shares = memberships(ops.stop_gradient(vectors), visible, self.num_preferences)
        attention = ops.cast(ops.softmax(logits), "float32")[:, :, None] * shares
        totals = ops.sum(attention, axis=-1, keepdims=True) + 1e-12
        values = self.dropout(self.value(states), training=training)
        weights = ops.cast(attention * ops.rsqrt(totals), values.dtype)
        rows = ops.reshape(weights, [-1, width * self.num_preferences, width])
        preferences = ops.reshape(
            ops.matmul(rows, values), [-1, width, self.num_preferences, hidden]
        )
        first = ops.pad(
            (self.token_share * tokens)[:, :, None],
            [(0, 0), (0, 0), (0, self.num_preferences - 1), (0, 0)],
        )
        attention = attention / totals * ops.cast(visible, "float32")[:, :, None]
        return preferences + first, attention

    def get_config(self) -> dict[str, Any]:
        own = {"num_preferences": self.num_preferences, "dropout": self.dropout.rate}
        return super().get_config() | own


def memberships(vectors: Tensor, visible: Tensor, count: int) -> Tensor:
    """Returns `[rows, width, count, width]`: how each prefix's items divide among its preferences.

    Each preference has one item as its seed. The first seed is the newest item, and each next one
    is the item least like the seeds so far. Items choose among the seeds by a softmax of cosines.
    """
    vectors, cells = unit(vectors), ops.arange(ops.shape(vectors)[1], dtype="float32")
    affinities = ops.exp(SHARPNESS * (ops.einsum("rqh,rkh->rqk", vectors, vectors) - 1))
    # The newer of two equal items wins, so that rounding never decides.
    handicap = ops.where(visible, 1 + 1e-4 * (cells[:, None] - cells), 1e30)
    nearest, to_seeds = affinities, [affinities]
    for _ in range(count - 1):
        seeds = ops.one_hot(ops.argmin(nearest * handicap, axis=-1), ops.shape(vectors)[1])
        to_seed = ops.matmul(seeds, affinities)
        # A seed that only repeats another leaves its preference all but empty.
        novelty = 1 - ops.sum(seeds * nearest, axis=-1, keepdims=True)
        to_seeds.append(ops.maximum(novelty, 1e-4) * to_seed)
        nearest = ops.maximum(nearest, to_seed)
    total = sum(to_seeds)
    return ops.stack([affinity / total for affinity in to_seeds], axis=2)
