"""CaFe (Li et al., 2022): coarse-to-fine recommendation, with a category as each item's intent."""

import dataclasses
from typing import Any

from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.data.batches import Batch
from mrt_tf.layers.common import Tensor, embedding, serializable
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.sequence_encoder import SequenceEncoder
from mrt_tf.models.baselines.sequential import LeftToRight, successors, whole_sequences
from mrt_tf.models.losses import binary_loss, draw_outside, sample_candidates, weighted_mean
from mrt_tf.models.objective import Terms


@serializable
class CaFe(LeftToRight):
    """An intent encoder and an item encoder.

    A query is `[r; z]`, the fused item state and the intent state. An item's vector is
    `[E[v]; C[c(v)]]`, so every candidate is scored with its own category.
    """

    @staticmethod
    def weigh_terms(options: ModelOptions) -> dict[str, float]:
        return {"next_item": 1.0, "next_intent": float(options.intent_loss)}

    def create_layers(self, options: ModelOptions) -> None:
        super().create_layers(options)
        self.intents = embedding(self.num_categories + 1, options.hidden_size)
        self.intent_positions = embedding(options.max_length, options.hidden_size)
        self.item_encoder = SequenceEncoder(options, "sasrec", options.local_heads)
        one_head = dataclasses.replace(options, num_heads=1, local_heads=0)
        self.intent_encoder = SequenceEncoder(one_head, "sasrec")

    def states(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        scale, recency = self.options.hidden_size**0.5, layout.recency()
        fine = self.items(items) * scale + self.positions(recency)
        coarse = self.intents(ops.take(self.categories, items)) * scale
        coarse += self.intent_positions(recency)
        u = self.item_encoder(fine, layout=layout, causal=True, training=training)
        z = self.intent_encoder(coarse, layout=layout, causal=True, training=training)
        return ops.concatenate([u + z if self.options.fuse_intents else u, z], axis=-1)

    def item_vectors(self, items: Tensor) -> Tensor:
        intents = self.intents(ops.take(self.categories, items))
        return ops.concatenate([self.items(items), intents], axis=-1)

    def score(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """Eq. 10 as a logarithm: P(item) P(its intent), from `r·E[v]` and `z·C[c(v)]`."""
        (r, z), (items, intents) = ops.split(queries, 2, axis=-1), ops.split(vectors, 2, axis=-1)
        if not self.options.joint_inference:
            return super().score(r, items)
        if self.options.item_loss == "softmax":
            return super().score(queries, vectors)  # The normalisers are the same for every item.
        return ops.log_sigmoid(super().score(r, items)) + ops.log_sigmoid(super().score(z, intents))

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        layout = self.layout(batch.histories, training)
        r, z = ops.split(self.states(layout.pack(batch.histories), layout, training), 2, axis=-1)
        items = whole_sequences(batch), successors(batch)
        intents = [ops.take(self.categories, ids) for ids in items]

        def binary(states: Tensor, table: Any, owned: Tensor, labels: Tensor) -> Tensor:
            negatives = draw_outside(self.noise, owned, labels, table.input_dim - 1)
            pairs = ops.stack([layout.pack(labels), layout.pack(negatives)], axis=-1)
            return binary_loss(ops.sum(states[..., None, :] * table(pairs), -1), pairs[..., 0] > 0)

        if self.options.item_loss == "binary":
            return {
                "next_item": binary(r, self.items, *items),
                "next_intent": binary(z, self.intents, *intents),
            }
        items_only = ops.concatenate([r, ops.zeros_like(z)], axis=-1)
        return {
            "next_item": self.softmax_at(items_only, items[1], batch.histories, layout),
            "next_intent": self.intent_softmax(z, layout.pack(intents[1])),
        }

    def intent_softmax(self, z: Tensor, labels: Tensor) -> Tensor:
        """The cross-entropy of the next intents. Very many intents are sampled, as items are."""
        count, negatives = self.num_categories + 1, self.options.num_negatives
        candidates, offsets = ops.arange(count), 0.0
        if 0 < 4 * negatives < count:
            shares = ops.segment_sum(self.frequencies, self.categories, count)
            candidates, offsets = sample_candidates(self.noise, shares, labels, negatives)
        normalizer = ops.logsumexp(super().score(z, self.intents(candidates)) + offsets, axis=-1)
        return weighted_mean(normalizer - ops.sum(z * self.intents(labels), axis=-1), labels > 0)
