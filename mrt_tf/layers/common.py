"""What the layers share: type names, and Keras layers with BERT's initial weights."""

import contextlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import keras
from keras import ops

Tensor: TypeAlias = Any
Shape: TypeAlias = tuple[int | None, ...]

# Far below any real logit, and still finite, so that a row with nothing visible gives no NaN.
HIDDEN_LOGIT = -1e9

serializable = keras.saving.register_keras_serializable("mrt_tf")


def small_normal() -> keras.Initializer:
    return keras.initializers.TruncatedNormal(stddev=0.02)


def dense(units: int, **kwargs: Any) -> keras.layers.Dense:
    return keras.layers.Dense(units, kernel_initializer=small_normal(), **kwargs)


def layer_norm() -> keras.layers.LayerNormalization:
    return keras.layers.LayerNormalization(epsilon=1e-8)


@contextlib.contextmanager
def policy_of(layer: keras.Layer) -> Iterator[None]:
    """Layers made in this block get the dtype policy of `layer`."""
    outer = keras.config.dtype_policy()
    keras.config.set_dtype_policy(layer.dtype_policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(outer)


def hiding(visible: Tensor, dtype: str) -> Tensor:
    """What to add to attention logits so that only the `visible` ones count. It fits float16."""
    return ops.cast(ops.logical_not(visible), dtype) * -3e4


def with_ones(vectors: Tensor) -> Tensor:
    """Appends a 1 to each vector, so that a dot product can add a bias."""
    return ops.concatenate([vectors, ops.ones_like(vectors[..., :1])], axis=-1)


def unit(vectors: Tensor) -> Tensor:
    """Scales vectors to length 1, in float32."""
    vectors = ops.cast(vectors, "float32")
    return vectors * ops.rsqrt(ops.sum(ops.square(vectors), axis=-1, keepdims=True) + 1e-12)
