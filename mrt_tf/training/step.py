"""One compiled training step, on all devices and cores."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import tensorflow as tf

from mrt_tf.config import Config
from mrt_tf.data.batches import Batch
from mrt_tf.layers.common import Tensor
from mrt_tf.models.objective import Objective, Terms
from mrt_tf.training.distribution import Devices
from mrt_tf.training.optimizer import RowwiseAdamW


class Step:
    """Trains `objective` on one whole batch, which every worker passes alike.

    Each replica takes its part. A CPU deals that into lanes, runs `train_step` on them side by
    side, and applies their mean gradient. The step is traced once, for batches of any number of
    rows, so it serves stage after stage. It returns nothing, so the host never waits for a GPU.
    """

    def __init__(self, objective: Objective, config: Config, devices: Devices, length: int) -> None:
        self.objective, self.strategy = objective, devices.strategy
        self.replicas, self.lanes = devices.replicas, devices.lanes(config.batch_size)
        with self.strategy.scope():
            objective.optimizer = RowwiseAdamW(config)
            objective.optimizer.build(objective.trainable_weights)
        self._spec = Batch(
            histories=tf.TensorSpec([None, length], tf.int32),
            targets=tf.TensorSpec([None, config.num_targets], tf.int32),
            users=tf.TensorSpec([None], tf.int32),
            times=tf.TensorSpec([None, length + 1], tf.int64),
            weights=tf.TensorSpec([None, length], tf.float32),
            places=tf.TensorSpec([None, 2], tf.int32),
        )
        self._step = self._trace(self._on_all_replicas)

    def __call__(self, batch: Batch) -> None:
        self._step(Batch(*map(tf.constant, batch)))

    def _trace(self, function: Callable[[Batch], Any]) -> Callable[[Batch], Any]:
        return tf.function(function, autograph=False).get_concrete_function(self._spec)

    def _gradients(self, batch: Batch) -> tuple[list[Tensor], Terms]:
        self.objective.returns_gradients = True
        try:
            return cast(Any, self.objective.train_step(batch))
        finally:
            self.objective.returns_gradients = False

    def _on_all_replicas(self, batch: Batch) -> None:
        self.strategy.run(self._on_replica, args=(batch,))

    def _on_replica(self, batch: Batch) -> None:
        objective = self.objective
        batch = batch.part(
            tf.distribute.get_replica_context().replica_id_in_sync_group, self.replicas
        )
        lane = self._trace(self._gradients)
        results = [lane(batch.part(index, self.lanes)) for index in range(self.lanes)]
        gradients, terms = zip(*results, strict=True)
        objective.optimizer.apply_gradients(
            (_mean(parts), weight)
            for weight, *parts in zip(objective.trainable_weights, *gradients, strict=True)
            if parts[0] is not None
        )
        objective.track({name: _mean([each[name] for each in terms]) for name in terms[0]}, batch)


def _mean(parts: Sequence[Any]) -> Tensor:
    if not isinstance(parts[0], tf.IndexedSlices):
        return tf.add_n(parts) / len(parts)
    rows = tf.concat([part.indices for part in parts], axis=0)
    values = tf.concat([part.values for part in parts], axis=0)
    return tf.IndexedSlices(values / len(parts), rows, parts[0].dense_shape)
