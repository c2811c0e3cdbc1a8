"""Item-KNN: the items that share most users with the last one."""

import numpy as np
from keras import ops
from scipy import sparse

from mrt_tf.config import ModelOptions
from mrt_tf.data.cooccurrence import strongest
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.models.base import NextItemModel

NEIGHBORS = 100
SHRINKAGE = 20
_BLOCK = 2048


@serializable
class ItemKNN(NextItemModel):
    """`sim(i, j) = c_ij / sqrt((f_i + 20) (f_j + 20))`, for each item's 100 nearest.

    A query is the last item's neighbours followed by their similarities; an item's vector is its
    own number.
    """

    @staticmethod
    def weigh_terms(options: ModelOptions) -> dict[str, float]:
        return {}

    def create_layers(self, options: ModelOptions) -> None:
        shape = (self.num_items + 1, 2 * NEIGHBORS)
        self.neighbors = self.add_weight(
            shape=shape, initializer="zeros", trainable=False, autocast=False
        )

    def adapt(self, sequences: Sequences, categories: np.ndarray | None = None) -> None:
        super().adapt(sequences, categories)
        shape = (self.num_items + 1, sequences.num_users)
        owners = sparse.csr_array(
            (np.ones(len(sequences)), (sequences.items, sequences.users)), shape
        )
        owners.data = np.repeat((sequences.counts() + SHRINKAGE) ** -0.5, np.diff(owners.indptr))
        owned = owners.T.tocsr()
        table = np.zeros(self.neighbors.shape, np.float32)
        for start in range(0, len(table), _BLOCK):
            pairs = owners[start : start + _BLOCK] @ owned
            pairs -= sparse.diags_array(pairs.diagonal(start), offsets=start, shape=pairs.shape)
            table[start : start + _BLOCK] = np.hstack(strongest(pairs, NEIGHBORS))
        self.neighbors.assign(table)

    def encode(self, histories: Tensor) -> Tensor:
        return ops.take(self.neighbors, histories[:, -1], axis=0)

    def item_vectors(self, items: Tensor) -> Tensor:
        return ops.cast(items, "float32")[..., None]

    def score(self, queries: Tensor, vectors: Tensor) -> Tensor:
        neighbors, weights = ops.split(ops.reshape(queries, [-1, 2 * NEIGHBORS]), 2, axis=1)
        count, size = ops.shape(neighbors)[0], self.num_items + 1
        starts = ops.arange(count, dtype="int32") * size
        cells = ops.reshape(starts[:, None] + ops.cast(neighbors, "int32"), [-1, 1])
        scores = ops.scatter(cells, ops.reshape(weights, [-1]), [count * size])
        starts = ops.reshape(starts, ops.shape(queries)[:-1])[..., None]
        return ops.take(scores, starts + ops.cast(vectors[..., None, :, 0], "int32"))

    def similarities(self, item: int, vectors: Tensor) -> Tensor:
        return self.score(self.neighbors[item][None], vectors)[0]
