"""Preference separation."""

from typing import Any

import keras
from keras import ops

from mrt_tf.layers.common import Shape, Tensor, serializable, small_normal


@serializable
class PreferenceSeparation(keras.Layer):
    """Eq. 10 to 12: splits two users' preferences into what is common and what is unique.

    Call arguments:
        x, y: The preferences of the two sides, `[..., K, hidden]`.

    Returns:
        `(C_x, U_x, C_y, U_y)`, each `[..., K, hidden]`.
    """

    def __init__(self, reading: str = "product", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.reading = reading

    def build(self, x_shape: Shape) -> None:
        self.kernel = self.add_weight(shape=(3, x_shape[-1]), initializer=small_normal())

    def similarity(self, x: Tensor, y: Tensor) -> Tensor:
        """Eq. 10, `I[i, j] = W · [x_i; y_j; x_i ⊙ y_j]`, without forming the concatenation."""
        from_x = ops.sum(x * self.kernel[0], axis=-1)[..., :, None]
        return from_x + ops.einsum("...ih,...jh->...ij", x * self.kernel[2] + self.kernel[1], y)

    def call(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        similarity = self.similarity(x, y)
        common_y = ops.matmul(ops.softmax(similarity), y)
        common_x = ops.matmul(ops.softmax(ops.swapaxes(similarity, -1, -2)), x)
        # (1 - A) P, with 1 a matrix of ones, is the sum of P's rows less A P.
        unique_x = ops.sum(x, axis=-2, keepdims=True) - common_x
        unique_y = ops.sum(y, axis=-2, keepdims=True) - common_y
        return common_x, unique_x, common_y, unique_y

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reading": self.reading}
