"""SSE-PT (Wu et al., 2020)."""

from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.data.batches import Batch
from mrt_tf.layers.common import Tensor, serializable, with_ones
from mrt_tf.layers.embedding import embedding
from mrt_tf.layers.layout import Layout, layout_of
from mrt_tf.layers.sequence_encoder import SequenceEncoder
from mrt_tf.models.baselines.sequential import LeftToRight, successors
from mrt_tf.models.objective import Terms

USER_SWAP_RATE = 0.92
ITEM_SWAP_RATE = 0.02
# So many of the swaps go to user 0, the fallback that serving uses.
FALLBACK_SHARE = 0.5


@serializable
class SSEPT(LeftToRight):
    """SASRec with a user embedding beside each item's, regularised by random swaps."""

    def create_layers(self, options: ModelOptions) -> None:
        self.half = options.hidden_size // 2
        self.items = self.create_item_table(self.half)
        self.users = embedding(self.num_users + 1, options.hidden_size - self.half)
        self.positions = embedding(options.max_length, options.hidden_size)
        self.encoder = SequenceEncoder(options, "sasrec")

    def states(self, items: Tensor, layout: Layout, training: bool, users: Tensor = None) -> Tensor:
        scale = self.half**0.5
        person = self.users(ops.zeros_like(items) if users is None else users) * scale
        inputs = ops.concatenate([self.items(items) * scale, person], axis=-1)
        inputs += self.positions(layout.recency())
        hidden = self.encoder(inputs, layout=layout, causal=True, training=training)
        # h·[E[v]; U[u]]: the user's part is the same for every item, so it meets a constant 1.
        personal = ops.sum(hidden[..., self.half :] * person, axis=-1, keepdims=True)
        return ops.concatenate([hidden[..., : self.half], personal], axis=-1)

    def item_vectors(self, items: Tensor) -> Tensor:
        return with_ones(self.items(items))

    def similarities(self, item: int, vectors: Tensor) -> Tensor:
        return super().similarities(item, vectors[:, :-1])

    def swap(self, ids: Tensor, rate: float, count: int) -> Tensor:
        swapped = (self.noise.uniform(ops.shape(ids)) < rate) & (ids > 0)
        return ops.where(swapped, self.noise.integers(ops.shape(ids), min(1, count), count), ids)

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        items, labels, users = batch.histories, successors(batch), batch.users
        if training:
            items, labels = (
                self.swap(ids, ITEM_SWAP_RATE, self.num_items) for ids in (items, labels)
            )
            to_fallback = self.noise.uniform(ops.shape(users)) < USER_SWAP_RATE * FALLBACK_SHARE
            rest = USER_SWAP_RATE * (1 - FALLBACK_SHARE) / (1 - USER_SWAP_RATE * FALLBACK_SHARE)
            users = ops.where(to_fallback, 0, self.swap(users, rest, self.num_users))
        layout = layout_of(items > 0, batch.places)
        users = layout.pack(ops.broadcast_to(users[:, None], ops.shape(items)))
        states = self.states(layout.pack(items), layout, training, users)
        return {"next_item": self.next_item_loss(states, labels, batch, layout)}
