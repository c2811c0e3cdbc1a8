"""The small model that turns a candidate's features into its score."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from mrt_tf.layers.common import HIDDEN_LOGIT, Tensor

HIDDEN = 32
BATCH_SIZE, STEPS, LEARNING_RATE, PENALTY, SEED = 128, 400, 0.01, 1e-3, 0


class Examples(NamedTuple):
    """For each case, a sample of items that were and were not wanted.

    Attributes:
        features: `[cases, n, features]`.
        labels: `[cases, n]`: 1 for a wanted item, -1 for another, 0 for padding.
        chances: `[cases, n]`, how likely each item was to be drawn as an unwanted one.
    """

    features: Any
    labels: Any
    chances: Any


class Ranker(keras.Layer):
    """A linear term plus one hidden layer, on standardised features.

    A feature is held within the range that it had in training, so a request unlike any seen there,
    such as one a year after the newest event, is treated like the most extreme that was.
    """

    def __init__(self, features: Sequence[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features, shape = list(features), (len(features),)
        self.low, self.high, self.mean, self.scale = (
            self.add_weight(shape=shape, initializer="zeros", trainable=False, name=name)
            for name in ("low", "high", "mean", "scale")
        )
        start = keras.initializers.RandomNormal(stddev=0.1, seed=SEED)
        self.linear = self.add_weight(shape=shape, initializer="zeros", name="linear")
        self.kernel = self.add_weight(shape=(*shape, HIDDEN), initializer=start, name="kernel")
        self.bias = self.add_weight(shape=(HIDDEN,), initializer="zeros", name="bias")
        self.readout = self.add_weight(shape=(HIDDEN,), initializer=start, name="readout")

    def call(self, features: Tensor) -> Tensor:
        inputs = ops.reshape(features, [-1, len(self.features)])
        inputs = (ops.minimum(ops.maximum(inputs, self.low), self.high) - self.mean) * self.scale
        hidden = ops.relu(inputs @ self.kernel + self.bias)
        scores = inputs @ self.linear[:, None] + hidden @ self.readout[:, None]
        return ops.reshape(scores, ops.shape(features)[:-1])

    def neutralize(self, features: Tensor, prefix: str) -> Tensor:
        """Sets the features whose names begin with `prefix` to their means."""
        return ops.where(np.char.startswith(self.features, prefix), self.mean, features)

    def adapt(self, examples: Examples) -> None:
        values = examples.features[examples.labels != 0]
        values = values[:: max(1, len(values) // 200_000)].astype(np.float32)
        low, high = values.min(axis=0), values.max(axis=0)
        if self.scale.numpy().any():
            low, high = np.minimum(low, self.low.numpy()), np.maximum(high, self.high.numpy())
        else:
            self.mean.assign(values.mean(axis=0))
            # A feature that is nearly always 0 would otherwise be huge where it is not.
            spread = np.maximum(values.std(axis=0), (high - low) / 10)
            self.scale.assign(1 / np.where(high > low, spread, 1))
        self.low.assign(low)
        self.high.assign(high)

    def loss(self, examples: Examples) -> Tensor:
        """A softmax of each wanted item against the unwanted, corrected for how they were drawn."""
        logits = self(ops.cast(examples.features, "float32")) - ops.log(examples.chances)
        others = ops.where(examples.labels < 0, logits, HIDDEN_LOGIT)
        losses = ops.softplus(ops.logsumexp(others, axis=1, keepdims=True) - logits)
        wanted = ops.cast(examples.labels > 0, "float32")
        weights = wanted / ops.sqrt(ops.sum(wanted, axis=1, keepdims=True))
        return ops.sum(weights * losses) / ops.sum(weights)

    def fit(self, examples: Examples) -> None:
        self.adapt(examples)
        rates = keras.optimizers.schedules.CosineDecay(LEARNING_RATE, STEPS)
        optimizer = keras.optimizers.Adam(rates)
        optimizer.build(self.trainable_weights)

        @tf.function(autograph=False)
        def step(batch: Examples) -> None:
            with tf.GradientTape() as tape:
                size = ops.sum(self.kernel**2) + ops.sum(self.readout**2)
                loss = self.loss(batch) + PENALTY * size
            optimizer.apply(tape.gradient(loss, self.trainable_weights))

        rng = np.random.default_rng(SEED)
        for rows in rng.integers(len(examples.labels), size=(STEPS, BATCH_SIZE)):
            step(Examples(*(values[rows] for values in examples)))

    def arrays(self) -> dict[str, np.ndarray]:
        weights = {weight.name: weight.numpy() for weight in self.weights}
        return {"features": np.array(self.features), **weights}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        for weight in self.weights:
            weight.assign(arrays[weight.name])
