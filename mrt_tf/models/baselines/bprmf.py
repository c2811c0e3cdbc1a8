"""BPR-MF (Rendle et al., 2009)."""

from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.data.batches import Batch
from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.layers.embedding import embedding
from mrt_tf.models.base import NextItemModel
from mrt_tf.models.baselines.sequential import whole_sequences
from mrt_tf.models.losses import draw_outside, score_each, weighted_mean
from mrt_tf.models.objective import Terms


@serializable
class BPRMF(NextItemModel):
    """Trains user and item factors pairwise, and serves with the mean of the history's factors."""

    def create_layers(self, options: ModelOptions) -> None:
        self.items = self.create_item_table(options.hidden_size)
        self.users = embedding(self.num_users + 1, options.hidden_size)

    def encode(self, histories: Tensor) -> Tensor:
        real = ops.cast(histories > 0, self.compute_dtype)[..., None]
        return ops.sum(self.items(histories) * real, axis=1) / ops.maximum(ops.sum(real, axis=1), 1)

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.items(items)

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        liked = batch.targets[:, :1]
        other = draw_outside(self.noise, whole_sequences(batch), liked, self.num_items)
        scores = score_each(self, self.users(batch.users), ops.concatenate([liked, other], axis=1))
        losses = -ops.log_sigmoid(scores[:, 0] - scores[:, 1])
        return {"next_item": weighted_mean(losses, 1, batch.weights[:, -1])}
