"""Attention that knows how far apart two items are, but not where they stand."""

from typing import Any

import keras
import numpy as np
from keras import ops

from mrt_tf.layers.attention import Attention
from mrt_tf.layers.common import Shape, Tensor, policy_of, serializable

_DISTANCES = 64  # Greater ones share the last learned value.


class DistanceBias(keras.Layer):
    """For each head, a logit for each distance. It starts as `-slope * log(1 + distance)`.

    Call arguments:
        cells: `[width]`, the index of each cell of a row.

    Returns:
        `[heads, width, width]`.
    """

    def __init__(self, num_heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.slopes = np.geomspace(1, 0.3, num_heads, dtype="float32")[:, None, None]
        self.offsets = self.add_weight((num_heads, _DISTANCES), "zeros", name="offsets")

    def call(self, cells: Tensor) -> Tensor:
        distances = ops.abs(cells[:, None] - cells)
        start = -ops.log1p(ops.cast(distances, "float32")) * self.slopes
        learned = ops.take(self.offsets, ops.minimum(distances, _DISTANCES - 1), axis=1)
        return ops.cast(start, learned.dtype) + learned


@serializable
class RelativeAttention(Attention):
    """Adds a `DistanceBias` between items. The first `num_tokens` cells are not items."""

    def __init__(
        self, num_heads: int, dropout: float = 0.0, num_tokens: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(num_heads, dropout, **kwargs)
        self.num_tokens = num_tokens

    def build(self, queries_shape: Shape) -> None:
        super().build(queries_shape)
        with policy_of(self):
            self.distance_bias = DistanceBias(self.num_heads)

    def logits(self, queries: Tensor, keys: Tensor, values: Tensor, positions: Tensor) -> Tensor:
        # A sequence's cells are adjacent under any layout, so cell distance is item distance.
        bias = self.distance_bias(ops.arange(ops.shape(keys)[2] - self.num_tokens))
        bias = ops.pad(bias, [(0, 0), (self.num_tokens, 0), (self.num_tokens, 0)])
        return super().logits(queries, keys, values, positions) + bias

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_tokens": self.num_tokens}
