"""What lets a model with losses of its own work with `compile`, `fit` and `evaluate`."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from mrt_tf.config import T
from mrt_tf.data.batches import Batch
from mrt_tf.layers.common import Tensor
from mrt_tf.layers.noise import Noise
from mrt_tf.models.padding import left_pad

Terms: TypeAlias = dict[str, Tensor]


def split_arguments(group: type[T], arguments: dict[str, Any]) -> tuple[T, dict[str, Any]]:
    """Parts a model's keyword arguments into our options and Keras's own."""
    own = {key: arguments.pop(key) for key in arguments.keys() & {"name", "dtype", "trainable"}}
    return group.parse(arguments), own


def _untimed_batch(histories: Tensor, targets: Tensor, weights: Tensor) -> Batch:
    times = ops.pad(ops.zeros_like(histories, "int64"), [(0, 0), (0, 1)])
    weights *= ops.ones_like(histories, "float32")
    return Batch(histories, targets, ops.zeros_like(targets[:, 0]), times, weights)


class Objective(keras.Model):
    """A model that defines its own losses, so that `compile` needs only an optimiser.

    Args:
        term_weights: The weight of each term that `loss_terms` returns.
        max_length: How many of the newest items the model reads.
    """

    #: Whether one example teaches every position of a history, or only the item after it.
    trains_every_position = False
    #: Set by a trainer that adds up the gradients of several `train_step`s and applies them itself.
    returns_gradients = False

    def __init__(self, term_weights: dict[str, float], max_length: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.term_weights = term_weights
        self.max_length = max_length
        self.trackers = {name: keras.metrics.Mean(name=name) for name in ("loss", *term_weights)}
        self.noise = Noise()

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        """Returns each term of the loss, as a mean over the batch."""
        raise NotImplementedError

    def cells(self, lengths: np.ndarray) -> np.ndarray:
        """How many cells of a packed row histories of these lengths take."""
        return lengths

    def train_step(self, data: Any) -> Terms:
        batch = self.as_batch(data)
        with tf.GradientTape() as tape:
            terms = self.with_total(self.loss_terms(batch, training=True))
            loss = self.scaled(terms["loss"])
        return self.apply(tape.gradient(loss, self.trainable_weights), terms, data)

    def test_step(self, data: Any) -> Terms:
        return self.track(self.with_total(self.loss_terms(self.as_batch(data))), data)

    def as_batch(self, data: Any) -> Batch:
        """Takes a `Batch`, or the histories, targets and sample weights that `fit` passes."""
        if isinstance(data, Batch):
            return data
        histories, targets, weights = keras.utils.unpack_x_y_sample_weight(data)
        if targets is None:
            raise ValueError("Training needs the item after each history: fit(histories, targets).")
        if self.loss is not None:
            warnings.warn(f"{self.name} has its own loss, and ignores {self.loss!r}.", stacklevel=2)
        if not self.built:
            with tf.init_scope():  # Keras is tracing the step.
                self.build()
        histories = left_pad(ops.cast(histories, "int32"), self.max_length)
        targets = ops.cast(targets[:, None] if len(targets.shape) == 1 else targets, "int32")
        weights = 1.0 if weights is None else ops.reshape(ops.cast(weights, "float32"), [-1, 1])
        return _untimed_batch(histories, targets, weights)

    def with_total(self, terms: Terms) -> Terms:
        """Adds "loss": the weighted sum of the terms, and of the layers' regularisers."""
        total = sum(self.term_weights[name] * terms[name] for name in terms)
        return {"loss": total + sum(ops.cast(loss, "float32") for loss in self.losses), **terms}

    def scaled(self, loss: Tensor) -> Tensor:
        """This replica's share of the loss, magnified if float16 needs it."""
        return self.optimizer.scale_loss(loss / tf.distribute.get_strategy().num_replicas_in_sync)

    def apply(self, gradients: Sequence[Tensor], terms: Terms, data: Any) -> Any:
        """Takes the optimiser's step, and returns the logs."""
        if self.returns_gradients:
            return gradients, terms
        self.optimizer.apply_gradients(
            # Keras's Adam would square the repeats of a sparse row one by one.
            (tf.convert_to_tensor(gradient), weight)
            for gradient, weight in zip(gradients, self.trainable_weights, strict=True)
            if gradient is not None
        )
        return self.track(terms, data)

    def track(self, terms: Terms, data: Any) -> Terms:
        """Returns the running mean of each loss term, and the compiled metrics."""
        histories = data[0]
        for name, tracker in self.trackers.items():
            tracker.update_state(terms[name], sample_weight=ops.shape(histories)[0])
        if len(self.metrics) == len(self.trackers):
            return self.get_metrics_result()
        next_items = self.as_batch(data).targets[:, 0]
        weights = keras.utils.unpack_x_y_sample_weight(data)[2]
        return self.compute_metrics(histories, next_items, self(histories), weights)

    @property
    def metrics(self) -> list[keras.Metric]:
        compiled = [self._compile_metrics] if self.compiled and self._compile_metrics else []
        return [*self.trackers.values(), *compiled]

    def build(self, input_shape: Any = None) -> None:
        items = ops.ones((3, 2), "int32")
        self.loss_terms(_untimed_batch(items, items[:, :1], 1.0))


class Pretraining(Objective):
    """An objective with layers of its own that trains another model, its `network`."""

    def __init__(self, network: Any, term_weights: dict[str, float], **kwargs: Any) -> None:
        super().__init__(term_weights, network.max_length, **kwargs)
        self.network = network

    def build(self, input_shape: Any = None) -> None:
        if not self.network.built:
            self.network.build()
        super().build()

    def call(self, histories: Tensor) -> Tensor:
        return self.network(histories)
