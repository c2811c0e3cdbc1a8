"""What the layers share: type names, and Keras layers with BERT's initial weights."""

from typing import Any, TypeAlias

import keras
import tensorflow as tf

Tensor: TypeAlias = Any
Shape: TypeAlias = tuple[int | None, ...]

# Far below any real logit, and still finite, so that a row with nothing visible gives no NaN.
HIDDEN_LOGIT = -1e9

serializable = keras.saving.register_keras_serializable("mrt_tf")


def small_normal() -> keras.Initializer:
    return keras.initializers.TruncatedNormal(stddev=0.02)


def dense(units: int, **kwargs: Any) -> keras.layers.Dense:
    return keras.layers.Dense(units, kernel_initializer=small_normal(), **kwargs)


class RowEmbedding(keras.layers.Embedding):
    def call(self, inputs: Tensor) -> Tensor:
        # Keras reads the variable and then gathers. Once rows have been updated in place,
        # TensorFlow copies the whole table for every such read.
        return tf.gather(self.embeddings.value, inputs)


def embedding(rows: int, width: int) -> keras.layers.Embedding:
    return RowEmbedding(rows, width, embeddings_initializer=small_normal())


def layer_norm() -> keras.layers.LayerNormalization:
    return keras.layers.LayerNormalization(epsilon=1e-8)


def with_ones(vectors: Tensor) -> Tensor:
    """Appends a 1 to each vector, so that a dot product can add a bias."""
    return keras.ops.concatenate([vectors, keras.ops.ones_like(vectors[..., :1])], axis=-1)


def unit(vectors: Tensor) -> Tensor:
    squares = keras.ops.sum(vectors * vectors, axis=-1, keepdims=True)
    return vectors * keras.ops.rsqrt(squares + 1e-12)
