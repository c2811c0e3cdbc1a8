"""The training step that every model and stage shares."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf
from keras import ops

from mrt_tf.config import T
from mrt_tf.data.batches import Batch
from mrt_tf.layers.common import Tensor
from mrt_tf.layers.noise import Noise

Terms: TypeAlias = dict[str, Tensor]


def split_arguments(group: type[T], arguments: dict[str, Any]) -> tuple[T, dict[str, Any]]:
    """Parts a model's keyword arguments into our options and Keras's own."""
    own = {key: arguments.pop(key) for key in arguments.keys() & {"name", "dtype", "trainable"}}
    return group.parse(arguments), own


def newest_order(histories: Tensor, length: int) -> Tensor:
    """Returns the columns that hold each row's last `length` items, with padding before them."""
    columns = ops.arange(1, ops.shape(histories)[1] + 1)
    return ops.argsort(ops.where(histories > 0, columns, -columns), axis=1)[:, -length:]


def left_pad(histories: Tensor, length: int) -> Tensor:
    """Moves all padding to the left, and keeps at most `length` columns."""
    return ops.take_along_axis(histories, newest_order(histories, length), axis=1)


def sum_gradients(parts: Sequence[Tensor]) -> Tensor:
    """Adds gradients. A sparse sum names each row once: Adam would square repeats separately."""
    if not isinstance(parts[0], tf.IndexedSlices):
        return tf.add_n(parts)
    rows, slots = tf.unique(tf.concat([part.indices for part in parts], axis=0))
    values = tf.concat([part.values for part in parts], axis=0)
    values = tf.math.unsorted_segment_sum(values, slots, tf.size(rows))
    return tf.IndexedSlices(values, rows, parts[0].dense_shape)


class Objective(keras.Model):
    """A model that defines its own losses, so that `compile` needs only an optimiser.

    Args:
        term_weights: The weight of each term that `loss_terms` returns.
        max_length: How many of the newest items the model reads.
    """

    #: Whether one example teaches every position of a history, or only the item after it.
    trains_every_position = False

    def __init__(self, term_weights: dict[str, float], max_length: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.term_weights = term_weights
        self.max_length = max_length
        self.trackers = {name: keras.metrics.Mean(name=name) for name in ("loss", *term_weights)}
        self.noise = Noise()
        self.widths: tuple[int, ...] | None = None
        self.lanes = 1

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        """Returns each term of the loss, as a mean over the batch."""
        raise NotImplementedError

    def specialize(self, widths: Sequence[int], lanes: int) -> None:
        """Promises batches of `lanes` parts, in which row `j` has at most `widths[j]` items."""
        self.widths, self.lanes = tuple(map(int, widths)), lanes
        # One trace serves every lane.
        self.differentiate = tf.function(self.differentiate, autograph=False)  # type: ignore[method-assign]

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self.trackers.values())

    def build(self, input_shape: Any = None) -> None:
        items = ops.ones((3, 2), "int32")
        self.loss_terms(Batch(items, items[:, :1], items[:, 0]))

    def deal(self, data: Any) -> list[Batch]:
        """Splits a `Batch`, or the `(histories, targets)` that `fit` passes, into its lanes."""
        if isinstance(data, Batch):
            return [data.part(lane, self.lanes) for lane in range(self.lanes)]
        if not self.built:
            self.build()
        histories, targets = (ops.cast(tensor, "int32") for tensor in data)
        targets = targets[:, None] if len(targets.shape) == 1 else targets
        return [Batch(left_pad(histories, self.max_length), targets, ops.zeros_like(targets[:, 0]))]

    def with_total(self, terms: Terms) -> Terms:
        return {"loss": sum(self.term_weights[name] * terms[name] for name in terms), **terms}

    def differentiate(self, batch: Batch, **extras: Tensor) -> tuple[Terms, list[Tensor]]:
        """Returns the loss terms, and this part's share of the gradients."""
        with tf.GradientTape() as tape:
            terms = self.with_total(self.loss_terms(batch, training=True, **extras))
            loss = terms["loss"] / (self.lanes * tf.distribute.get_strategy().num_replicas_in_sync)
        return terms, tape.gradient(loss, self.trainable_weights)

    def descend(self, results: Sequence[tuple[Terms, list[Tensor]]]) -> Terms:
        """Takes one optimiser step with the lanes' gradients."""
        terms, gradients = zip(*results, strict=True)
        self.optimizer.apply_gradients(
            (sum_gradients(parts), weight)
            for weight, *parts in zip(self.trainable_weights, *gradients, strict=True)
            if parts[0] is not None
        )
        return self.track(terms)

    def track(self, terms: Sequence[Terms]) -> Terms:
        """Returns the running mean of each loss term."""
        for name, tracker in self.trackers.items():
            tracker.update_state(ops.stack([lane[name] for lane in terms]))
        return {name: tracker.result() for name, tracker in self.trackers.items()}

    def train_step(self, data: Any) -> Terms:
        return self.descend([self.differentiate(batch) for batch in self.deal(data)])

    def test_step(self, data: Any) -> Terms:
        return self.track([self.with_total(self.loss_terms(batch)) for batch in self.deal(data)])


class Pretraining(Objective):
    """An objective with layers of its own that trains another model, its `network`."""

    def __init__(self, network: Any, term_weights: dict[str, float], **kwargs: Any) -> None:
        super().__init__(term_weights, network.max_length, **kwargs)
        self.network = network

    def specialize(self, widths: Sequence[int], lanes: int) -> None:
        super().specialize(widths, lanes)
        self.network.widths = self.widths

    def build(self, input_shape: Any = None) -> None:
        if not self.network.built:
            self.network.build()
        super().build()

    def call(self, histories: Tensor) -> Tensor:
        return self.network(histories)
