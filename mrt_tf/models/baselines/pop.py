"""POP: the most frequent items."""

from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.models.base import NextItemModel


@serializable
class Popularity(NextItemModel):
    """Scores an item by its share of the training events."""

    @staticmethod
    def weigh_terms(options: ModelOptions) -> dict[str, float]:
        return {}

    def encode(self, histories: Tensor) -> Tensor:
        return ops.ones_like(histories[:, :1], "float32")

    def item_vectors(self, items: Tensor) -> Tensor:
        return ops.take(self.frequencies, items)[..., None]

    def similarities(self, item: int, vectors: Tensor) -> Tensor:
        return vectors[:, 0]
