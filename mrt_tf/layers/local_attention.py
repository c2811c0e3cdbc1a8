"""The local attention of LOCKER and CaFe."""

from typing import Any

from keras import ops

from mrt_tf.layers.attention import Attention
from mrt_tf.layers.common import Shape, Tensor, serializable, small_normal


@serializable
class LocalAttention(Attention):
    """Attention whose last `local_heads` heads also weigh position and distance.

    A local head's logit is `(q_i + A_i)·(k_j + B_j) / √k + w·(v_j + D[j - i])`. The published form
    adds terms that are constant in j, which the softmax cancels.
    """

    def __init__(
        self, num_heads: int, dropout: float, local_heads: int, max_length: int, **kwargs: Any
    ) -> None:
        super().__init__(num_heads, dropout, **kwargs)
        self.local_heads, self.max_length = local_heads, max_length

    def build(self, queries_shape: Shape) -> None:
        super().build(queries_shape)
        heads, size, length = self.local_heads, self.head_size, self.max_length
        self.query_positions, self.key_positions, self.distances, self.reader = (
            self.add_weight(shape=shape, initializer=small_normal())
            for shape in [(length, heads * size)] * 2
            + [(2 * length - 1, heads, size), (heads, size)]
        )

    def logits(self, queries: Tensor, keys: Tensor, values: Tensor, positions: Tensor) -> Tensor:
        plain = self.num_heads - self.local_heads

        def local(part: Tensor) -> Tensor:
            """The plain heads get zeros."""
            return ops.pad(part, [(0, 0), (plain, 0), (0, 0), (0, 0)])

        queries += local(self.split_heads(ops.take(self.query_positions, positions, axis=0)))
        keys += local(self.split_heads(ops.take(self.key_positions, positions, axis=0)))
        by_value = ops.einsum("rhkd,hd->rhk", values[:, plain:], self.reader)[:, :, None]
        # A sequence's cells are adjacent under any layout, so cell distance is item distance.
        cells = ops.arange(ops.shape(positions)[1])
        offsets = cells[None, :] - cells[:, None] + self.max_length - 1
        by_distance = ops.take(
            ops.einsum("ohd,hd->ho", self.distances, self.reader), offsets, axis=1
        )
        logits = super().logits(queries, keys, values, positions)
        return logits + local(by_value) + local(by_distance[None])

    def get_config(self) -> dict[str, Any]:
        local = {"local_heads": self.local_heads, "max_length": self.max_length}
        return {**super().get_config(), **local}
