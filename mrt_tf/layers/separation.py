"""Preference separation."""

from typing import Any

import keras
from keras import ops

from mrt_tf.layers.common import Shape, Tensor, serializable, small_normal


@serializable
class PreferenceSeparation(keras.Layer):
    """Eq. 10 to 12: splits two users' preferences into what is common and what is unique.

    Eq. 12 multiplies a K×K matrix by a K×h one "element-wise", so it needs a reading.

    Args:
        reading: "product" takes matrix products, as the authors' code does: `C_y = A P_y` and
            `U_x = (1 - B)ᵀ P_x`. "gate" gives each of x's preferences one share `g`, the mean of
            its row of B, and exchanges only that share: `C_y = g A P_y` and `U_x = (1 - g) P_x`.

    Call arguments:
        x, y: The preferences of the two sides, `[..., K, hidden]`.

    Returns:
        `(C_x, U_x, C_y, U_y)`, each `[..., K, hidden]`.
    """

    def __init__(self, reading: str = "gate", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if reading not in ("gate", "product"):
            raise ValueError(f"`reading` must be 'gate' or 'product'. Received: {reading!r}")
        self.reading = reading

    def build(self, x_shape: Shape) -> None:
        self.kernel = self.add_weight(shape=(3, x_shape[-1]), initializer=small_normal())

    def similarity(self, x: Tensor, y: Tensor) -> Tensor:
        """Eq. 10, `I[i, j] = W · [x_i; y_j; x_i ⊙ y_j]`, without forming the concatenation."""
        from_x = ops.sum(x * self.kernel[0], axis=-1)[..., :, None]
        return from_x + ops.einsum("...ih,...jh->...ij", x * self.kernel[2] + self.kernel[1], y)

    def call(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        similarity = self.similarity(x, y)
        common_y, unique_x = self.separate(x, y, similarity)
        common_x, unique_y = self.separate(y, x, ops.swapaxes(similarity, -1, -2))
        return common_x, unique_x, common_y, unique_y

    def separate(self, own: Tensor, other: Tensor, similarity: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 11 and 12 for one side: the partner's common preferences and its own unique ones."""
        a, b = ops.softmax(similarity, axis=-1), ops.softmax(similarity, axis=-2)
        common = ops.matmul(a, other)
        if self.reading == "gate":
            gate = ops.mean(b, axis=-1, keepdims=True)
            return gate * common, (1 - gate) * own
        return common, ops.matmul(ops.swapaxes(1 - b, -1, -2), own)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reading": self.reading}
