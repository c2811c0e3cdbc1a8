"""Random parts of left-padded sequences."""

from keras import ops

from mrt_tf.layers.common import Tensor
from mrt_tf.layers.noise import Noise


def lengths_of(items: Tensor) -> Tensor:
    """Returns `[batch, 1]` floats."""
    return ops.sum(ops.cast(items > 0, "float32"), axis=1, keepdims=True)


def random_span(noise: Noise, items: Tensor, sizes: Tensor) -> Tensor:
    """Marks `sizes[i]` adjacent items of each left-padded row."""
    ends = ops.floor(noise.uniform(ops.shape(sizes)) * (lengths_of(items) - sizes + 1))
    recency = ops.flip(ops.arange(ops.shape(items)[1], dtype="float32"), axis=0)
    return (recency >= ends) & (recency < ends + sizes)


def random_subset(noise: Noise, items: Tensor, sizes: Tensor) -> Tensor:
    """Marks `sizes[i]` of each row's items."""
    draws = ops.where(items > 0, noise.uniform(ops.shape(items)), 2.0)
    return ops.argsort(ops.argsort(draws)) < ops.cast(sizes, "int32")
