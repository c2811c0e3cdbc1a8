"""Randomness that is quick on a CPU, and that differs between replicas."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from mrt_tf.layers.common import Shape, Tensor, serializable


class Noise(keras.random.SeedGenerator):
    """A seed generator. Keras's own would give every replica the same numbers."""

    def next(self, ordered: bool = True) -> Tensor:
        seed = ops.cast(super().next(ordered), "int32")
        context = tf.distribute.get_replica_context()
        return seed + ops.convert_to_tensor([1, 0]) * (
            context.replica_id_in_sync_group if context else 0
        )

    def uniform(self, shape: Any) -> Tensor:
        return tf.random.stateless_uniform(shape, self.next(), alg="philox")

    def integers(self, shape: Any, low: int, high: int) -> Tensor:
        """Draws from `low` to `high`, both included."""
        return tf.random.stateless_uniform(shape, self.next(), low, high + 1, "int32", alg="philox")

    def bytes_like(self, inputs: Tensor) -> Tensor:
        size = tf.size(inputs)
        words = tf.random.stateless_uniform(
            [(size + 3) // 4], self.next(), None, None, "uint32", alg="philox"
        )
        return tf.reshape(tf.reshape(tf.bitcast(words, "uint8"), [-1])[:size], tf.shape(inputs))


@serializable
class Dropout(keras.Layer):
    """Dropout that spends one random byte an element, so `rate` is rounded to 1/256."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.rate = rate
        self.noise = Noise()

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        dropped = round(self.rate * 256)
        if not (training and dropped):
            return inputs
        keep = self.noise.bytes_like(inputs) >= dropped
        return inputs * ops.cast(keep, inputs.dtype) * (256 / (256 - dropped))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}
