"""The small model that turns a candidate's features into its score."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from mrt_tf.errors import InputError
from mrt_tf.layers.common import HIDDEN_LOGIT, Tensor
from mrt_tf.ranking.tracing import traced

_HIDDEN_UNITS = 32
_STEPS, _BATCH_SIZE, _LEARNING_RATE = 300, 128, 0.015
# These are divided by the number of cases. They spare the first feature, the network's
# log-probability, so with few cases the ranker stays close to the network.
_HIDDEN_PENALTY, _GATE_PENALTY, _LINEAR_PENALTY = 5.0, 150.0, 20.0


class Examples(NamedTuple):
    """For each case, a sample of the items that were and were not wanted.

    Attributes:
        features: `[cases, n, features]`.
        labels: `[cases, n]`: 1 for a wanted item, -1 for another, 0 for padding.
        chances: `[cases, n]`, how likely each item was to be drawn as an unwanted one.
    """

    features: Any
    labels: Any
    chances: Any


class Ranker(keras.Layer):
    """A weighted sum of the features, whose weights depend on the request, plus a hidden layer.

    A feature is held within the range that it had in training, so a request unlike any seen there,
    such as one a year after the newest event, is treated like the most extreme that was.

    Args:
        features: Their names.
        num_gates: So many of the last features describe the request, and are alike for all items.

    Call arguments:
        features: `[batch, n, features]`, for `[batch, n]` scores.
    """

    def __init__(self, features: Sequence[str], num_gates: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features, self.num_gates, size = tuple(features), num_gates, len(features)
        self.low, self.high, self.mean, self.scale = (
            self.add_weight((size,), "zeros", trainable=False, name=name)
            for name in ("low", "high", "mean", "scale")
        )
        #: How many cases the weights stand for.
        self.experience = self.add_weight((), "zeros", trainable=False, name="experience")
        small = keras.initializers.RandomNormal(stddev=0.1, seed=0)
        self.linear = self.add_weight((size,), "zeros", name="linear")
        self.gates = self.add_weight((num_gates, size), "zeros", name="gates")
        self.kernel = self.add_weight((size, _HIDDEN_UNITS), small, name="kernel")
        self.bias = self.add_weight((_HIDDEN_UNITS,), "zeros", name="bias")
        self.readout = self.add_weight((_HIDDEN_UNITS,), small, name="readout")

    def call(self, features: Tensor) -> Tensor:
        inputs = (ops.minimum(ops.maximum(features, self.low), self.high) - self.mean) * self.scale
        weights = self.linear + ops.matmul(inputs[:, :1, -self.num_gates :], self.gates)
        hidden = ops.relu(ops.matmul(inputs, self.kernel) + self.bias)
        return ops.sum(inputs * weights, axis=-1) + ops.sum(hidden * self.readout, axis=-1)

    def neutralize(self, features: Tensor, prefix: str) -> Tensor:
        """Sets the features whose names begin with `prefix` to their means."""
        return ops.where(np.char.startswith(self.features, prefix), self.mean, features)

    def loss(self, examples: Examples) -> Tensor:
        """A softmax of each wanted item against the unwanted, corrected for how they were drawn."""
        logits = self(ops.cast(examples.features, "float32")) - ops.log(examples.chances)
        others = ops.where(examples.labels < 0, logits, HIDDEN_LOGIT)
        losses = ops.softplus(ops.logsumexp(others, axis=1, keepdims=True) - logits)
        wanted = ops.cast(examples.labels > 0, "float32")
        # A large basket counts for more than a single item, but not in proportion.
        weights = wanted / ops.sqrt(ops.sum(wanted, axis=1, keepdims=True))
        return ops.sum(weights * losses) / ops.sum(weights)

    def fit(self, examples: Examples, rng: np.random.Generator) -> None:
        """Learns from new cases, and keeps what it knew in proportion to its `experience`."""
        count, experience = len(examples.labels), float(self.experience)
        self._adapt(examples)
        before = [weight.numpy() for weight in self.trainable_weights]
        self._descend(examples, rng.integers(count, size=(_STEPS, _BATCH_SIZE)))
        for weight, old in zip(self.trainable_weights, before, strict=True):
            weight.assign(old + (weight - old) * count / (count + experience))
        # It does not add up, or updates would count for less and less.
        self.experience.assign(max(count, experience))

    def _adapt(self, examples: Examples) -> None:
        values = examples.features[examples.labels != 0]
        values = values[:: max(1, len(values) // 100_000)].astype(np.float32)
        low, high = values.min(axis=0), values.max(axis=0)
        if float(self.experience):
            low, high = np.minimum(low, self.low.numpy()), np.maximum(high, self.high.numpy())
        else:
            self.mean.assign(values.mean(axis=0))
            # A feature that is nearly always 0 would otherwise be huge where it is not.
            spread = np.maximum(values.std(axis=0), (high - low) / 10)
            self.scale.assign(1 / np.where(high > low, spread, 1))
        self.low.assign(low)
        self.high.assign(high)

    def _descend(self, examples: Examples, batches: np.ndarray) -> None:
        rates = keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, len(batches))
        optimizer = keras.optimizers.Adam(rates)
        optimizer.build(self.trainable_weights)

        def step(batch: Examples) -> None:
            with tf.GradientTape() as tape:
                penalty = _HIDDEN_PENALTY * (ops.sum(self.kernel**2) + ops.sum(self.readout**2))
                penalty += _GATE_PENALTY * ops.sum(self.gates**2)
                penalty += _LINEAR_PENALTY * ops.sum(self.linear[1:] ** 2)
                loss = self.loss(batch) + penalty / len(examples.labels)
            optimizer.apply(tape.gradient(loss, self.trainable_weights))

        specs = Examples(*(tf.TensorSpec((_BATCH_SIZE, *a.shape[1:]), a.dtype) for a in examples))
        traced_step = traced(step, specs)
        for rows in batches:
            traced_step(Examples(*(tf.constant(values[rows]) for values in examples)))

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights by name, and the names of the features that they are for."""
        weights = {weight.name: weight.numpy() for weight in self.weights}
        return {"features": np.array(self.features), **weights}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        if changed := set(self.features).symmetric_difference(arrays["features"].tolist()):
            raise InputError(f"The stored ranker has other features: {', '.join(sorted(changed))}.")
        for weight in self.weights:
            weight.assign(arrays[weight.name])
