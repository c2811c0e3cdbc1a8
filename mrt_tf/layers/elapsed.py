"""Learned values for how long ago something happened."""

from typing import Any

import keras
import numpy as np
from keras import ops

from mrt_tf.layers.common import Tensor

_DOUBLINGS = 28  # Of a second: about eight years.


class ElapsedEmbedding(keras.Layer):
    """A vector for each doubling of the time between two moments.

    One more stands for no time at all, as within a basket, and one for a time that is not known.
    They start at zero, so a span that training never met changes nothing.

    Call arguments:
        earlier, later: Unix seconds, 0 where unknown. They broadcast.
    """

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = self.add_weight((_DOUBLINGS + 3, width), "zeros", name="table")

    def call(self, earlier: Tensor, later: Tensor) -> Tensor:
        seconds = ops.clip(ops.cast(later - earlier, "float32"), 0.5, 2.0**_DOUBLINGS)
        rows = ops.cast(ops.log(seconds) * float(1 / np.log(2)) + 2.001, "int32")
        known = ops.cast(earlier > 0, "int32") * ops.cast(later > 0, "int32")
        return ops.take(self.table, rows * known, axis=0)
