"""CaFe (Li et al., 2022): coarse-to-fine recommendation, with a category as each item's intent."""

import dataclasses
from typing import Any

import numpy as np
from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.data.batches import Batch
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.layers.embedding import embedding
from mrt_tf.layers.layout import Layout, layout_of
from mrt_tf.layers.sequence_encoder import SequenceEncoder
from mrt_tf.models.baselines.sequential import LeftToRight, successors, whole_sequences
from mrt_tf.models.losses import binary_loss, draw_outside, weighted_mean
from mrt_tf.models.negatives import Negatives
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
        self.intent_negatives = Negatives(self.num_categories)

    def adapt(self, sequences: Sequences, categories: np.ndarray | None = None) -> None:
        super().adapt(sequences, categories)
        size = self.num_categories + 1
        self.intent_negatives.adapt(np.bincount(self.categories, sequences.counts(), size))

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
        layout = layout_of(batch.histories > 0, batch.places)
        r, z = ops.split(self.states(layout.pack(batch.histories), layout, training), 2, axis=-1)
        items = whole_sequences(batch), successors(batch)
        intents = [ops.cast(ops.take(self.categories, ids), "int32") for ids in items]
        weights = layout.pack(batch.weights)

        def binary(states: Tensor, table: Any, owned: Tensor, labels: Tensor) -> Tensor:
            negatives = draw_outside(self.noise, owned, labels, table.input_dim - 1)
            pairs = ops.stack([layout.pack(labels), layout.pack(negatives)], axis=-1)
            return binary_loss(
                ops.sum(states[..., None, :] * table(pairs), -1), pairs[..., 0] > 0, weights
            )

        if self.options.item_loss == "binary":
            return {
                "next_item": binary(r, self.items, *items),
                "next_intent": binary(z, self.intents, *intents),
            }
        items_only = ops.concatenate([r, ops.zeros_like(z)], axis=-1)
        return {
            "next_item": self.softmax_at(
                items_only, items[1], batch.histories, batch.weights, layout
            ),
            "next_intent": self.intent_softmax(z, layout.pack(intents[1]), weights),
        }

    def intent_softmax(self, z: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """The cross-entropy of the next intents. Very many intents are sampled, as items are."""
        count = self.options.num_negatives
        count = count if 4 * count < self.num_categories else 0
        candidates, offsets = self.intent_negatives.draw(self.noise, count)
        total = ops.logsumexp(super().score(z, self.intents(candidates)) + offsets, axis=-1)
        wanted = ops.cast(ops.sum(z * self.intents(labels), axis=-1), "float32")
        return weighted_mean(total - wanted, labels > 0, weights)
