"""Multi-head scaled dot-product attention."""

from typing import Any

import keras
from keras import ops

from mrt_tf.layers.common import Shape, Tensor, dense, hiding, policy_of, serializable
from mrt_tf.layers.noise import Dropout


@serializable
class Attention(keras.Layer):
    """Eq. 2's self-attention, without an output projection.

    Call arguments:
        queries, keys, values: `[rows, width, hidden]`, before their projections.
        visible: Broadcasts to `[rows, width, width]`; true where a query may see a key.
        positions: `[rows, width]`, for subclasses whose logits depend on them.

    Returns:
        The context, `[rows, width, hidden]`, and the weights, `[rows, heads, width, width]`.
    """

    def __init__(self, num_heads: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_heads = num_heads
        self.supports_masking = True
        self.dropout = Dropout(dropout, dtype=self.dtype_policy)

    def build(self, queries_shape: Shape) -> None:
        hidden: Any = queries_shape[-1]
        if hidden % self.num_heads:
            raise ValueError(
                "The inputs' width must be a multiple of `num_heads`. "
                f"Received: width={hidden}, num_heads={self.num_heads}"
            )
        self.head_size = hidden // self.num_heads
        with policy_of(self):
            self.query, self.key, self.value = (dense(hidden, use_bias=False) for _ in range(3))
        for projection in (self.query, self.key, self.value):
            projection.build(queries_shape)

    def call(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        visible: Tensor,
        positions: Tensor = None,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        shape = ops.shape(queries)
        queries = self.split_heads(self.query(queries))
        keys = self.split_heads(self.key(keys))
        values = self.split_heads(self.value(values))
        logits = self.logits(queries, keys, values, positions)
        weights = ops.softmax(logits + hiding(visible, logits.dtype)[:, None])
        context = ops.matmul(self.dropout(weights, training=training), values)
        return ops.reshape(ops.swapaxes(context, 1, 2), shape), weights

    def logits(self, queries: Tensor, keys: Tensor, values: Tensor, positions: Tensor) -> Tensor:
        return ops.einsum("rhqd,rhkd->rhqk", queries * self.head_size**-0.5, keys)

    def split_heads(self, vectors: Tensor) -> Tensor:
        rows, width, hidden = ops.shape(vectors)
        return ops.swapaxes(
            ops.reshape(vectors, [rows, width, hidden // self.head_size, self.head_size]), 1, 2
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_heads": self.num_heads, "dropout": self.dropout.rate}
