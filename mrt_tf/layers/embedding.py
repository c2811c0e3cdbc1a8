"""Tables of vectors, and the one place that gives an item its vector."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from mrt_tf.layers.common import Shape, Tensor, small_normal


class RowEmbedding(keras.layers.Embedding):
    """An embedding that reads only the rows that it needs.

    Args:
        title_size: If not 0, each row also has a fixed vector of this width for its item's title.
            A learned linear map of it is added, so an item with no event has a useful vector too.
    """

    def __init__(self, *args: Any, title_size: int = 0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.title_size = title_size

    def build(self, input_shape: Shape | None = None) -> None:
        if self.title_size and not self.built:
            self.titles = self.add_weight(
                (self.input_dim, self.title_size), "zeros", trainable=False, name="titles"
            )
            self.title_map = self.add_weight(
                (self.title_size, self.output_dim),
                keras.initializers.Orthogonal(0.5),
                name="title_map",
            )
        super().build(input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        # Keras reads the variable and then gathers. Once rows have been updated in place,
        # TensorFlow copies the whole table for every such read.
        vectors = ops.cast(tf.gather(self.embeddings.value, inputs), self.compute_dtype)
        if self.title_size:
            titles = ops.cast(tf.gather(self.titles.value, inputs), self.compute_dtype)
            vectors += ops.matmul(titles, self.title_map)
        return vectors


def embedding(rows: int, width: int, title_size: int = 0) -> RowEmbedding:
    return RowEmbedding(rows, width, embeddings_initializer=small_normal(), title_size=title_size)
