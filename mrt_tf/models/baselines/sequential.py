"""The two ways in which the transformer baselines learn."""

import numpy as np
from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.data.batches import Batch
from mrt_tf.layers.common import Tensor
from mrt_tf.layers.embedding import embedding
from mrt_tf.layers.layout import Layout, layout_of, take_cells
from mrt_tf.models.base import NextItemModel
from mrt_tf.models.baselines.sampling import lengths_of, random_subset
from mrt_tf.models.losses import Examples, binary_loss, draw_outside, score_each, softmax_loss
from mrt_tf.models.objective import Terms


class SequenceModel(NextItemModel):
    """Gives every position of a history a state, which is also a query for items."""

    trains_every_position = True
    causal: bool

    def create_layers(self, options: ModelOptions) -> None:
        self.items = self.create_item_table(options.hidden_size)
        self.positions = embedding(options.max_length, options.hidden_size)

    def states(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        """Turns `[rows, width]` packed items into `[rows, width, depth]` queries.

        The layout hides padding, so item 0 (and its category, 0) is free to mean "masked".
        """
        raise NotImplementedError

    def last_state(self, items: Tensor, layout: Layout, training: bool = False) -> Tensor:
        return layout.unpack(self.states(layout.pack(items), layout, training), -1)

    def item_vectors(self, items: Tensor) -> Tensor:
        return self.items(items)

    def softmax_at(
        self, states: Tensor, labels: Tensor, inputs: Tensor, weights: Tensor, layout: Layout
    ) -> Tensor:
        """The softmax loss at the labelled positions, so that none is spent on padding."""
        labels, weights = layout.pack(labels), layout.pack(weights)
        seen = ops.where(layout.visible(self.causal), layout.pack(inputs)[:, None, :], 0)
        seen = ops.broadcast_to(seen, [*ops.shape(labels), ops.shape(labels)[1]])
        cells = layout.cells_with(labels)
        queries, *wanted = (
            take_cells(x, cells) for x in (states, labels[..., None], seen, weights)
        )
        return softmax_loss(self, queries, Examples(*wanted), self.options.num_negatives)


class LeftToRight(SequenceModel):
    """Every position predicts the item after it."""

    causal = True

    def encode(self, histories: Tensor) -> Tensor:
        return self.last_state(histories, Layout(histories > 0))

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        layout = layout_of(batch.histories > 0, batch.places)
        states = self.states(layout.pack(batch.histories), layout, training)
        return {"next_item": self.next_item_loss(states, successors(batch), batch, layout)}

    def next_item_loss(
        self, states: Tensor, labels: Tensor, batch: Batch, layout: Layout
    ) -> Tensor:
        if self.options.item_loss == "softmax":
            return self.softmax_at(states, labels, batch.histories, batch.weights, layout)
        negatives = draw_outside(self.noise, whole_sequences(batch), labels, self.num_items)
        pairs = ops.stack([layout.pack(labels), layout.pack(negatives)], axis=-1)
        return binary_loss(
            score_each(self, states, pairs), pairs[..., 0] > 0, layout.pack(batch.weights)
        )


class Cloze(SequenceModel):
    """Random items are masked and predicted; a mask after the history predicts the next."""

    causal = False
    #: How often a sequence has its last item masked and no other, as when serving.
    last_only_share = 0.0

    def encode(self, histories: Tensor) -> Tensor:
        items = ops.pad(histories[:, 1 - self.max_length :], [(0, 0), (0, 1)])
        real = ops.concatenate([items[:, :-1] > 0, ops.ones_like(items[:, -1:], "bool")], axis=1)
        return self.last_state(items, Layout(real))

    def choose_masked(self, items: Tensor) -> Tensor:
        """Marks `max(1, round(mask_rate * length))` of each row's items."""
        counts = ops.maximum(1, ops.round(self.options.mask_rate * lengths_of(items)))
        masked = random_subset(self.noise, items, counts)
        last = ops.arange(ops.shape(items)[1]) == ops.shape(items)[1] - 1
        return ops.where(self.noise.uniform(ops.shape(counts)) < self.last_only_share, last, masked)

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        items = whole_sequences(batch)[:, -self.max_length :]
        layout, masked = layout_of(items > 0, batch.places), self.choose_masked(items)
        inputs, labels = ops.where(masked, 0, items), ops.where(masked, items, 0)
        states = self.states(layout.pack(inputs), layout, training)
        weights = ops.broadcast_to(batch.weights[:, -1:], ops.shape(items))
        return {"next_item": self.softmax_at(states, labels, inputs, weights, layout)}

    def cells(self, lengths: np.ndarray) -> np.ndarray:
        return np.minimum(lengths + 1, self.max_length)


def whole_sequences(batch: Batch) -> Tensor:
    return ops.concatenate([batch.histories, batch.targets[:, :1]], axis=1)


def successors(batch: Batch) -> Tensor:
    """The item after each position of the histories, and 0 at padding."""
    return ops.where(batch.histories > 0, whole_sequences(batch)[:, 1:], 0)
