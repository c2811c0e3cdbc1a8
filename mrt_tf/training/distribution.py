"""Training on one device, on several GPUs, or on several workers."""

import functools
import json
import os
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from mrt_tf.data.batches import Batch
from mrt_tf.models.objective import Objective, Terms
from mrt_tf.runtime import CPU_LANES


@functools.cache
def _automatic_strategy() -> tf.distribute.Strategy:
    if json.loads(os.environ.get("TF_CONFIG", "{}")).get("cluster"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class Devices:
    """The devices of a `tf.distribute` strategy: the given one, or the one that suits the host."""

    def __init__(self, strategy: tf.distribute.Strategy | None = None) -> None:
        self.strategy = strategy or _automatic_strategy()
        self.replicas = self.strategy.num_replicas_in_sync
        self.gpus = tf.config.list_physical_devices("GPU")
        self.lanes = 1 if self.gpus or self.replicas > 1 else CPU_LANES
        #: How many parts a batch is dealt into.
        self.parts = self.replicas * self.lanes

    def describe(self) -> str:
        details = map(tf.config.experimental.get_device_details, self.gpus)
        names = ", ".join(gpu.get("device_name", "GPU") for gpu in details) or "CPU"
        if self.replicas > 1:
            names += f", {self.replicas} replicas ({type(self.strategy).__name__})"
        return f"{names}, float32"

    def agree_on(self, number: int) -> bool:
        """Whether every worker passed the same number."""
        if self.replicas == 1:
            return True
        mine = self.strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant([float(number)])
        )
        return bool(tf.reduce_all(self.strategy.gather(mine, axis=0) == number))

    def step_function(self, objective: Objective) -> Callable[[Batch], Terms]:
        """Returns a function that trains on one whole batch, which every worker passes alike."""

        @tf.function(autograph=False)
        def step(batch: Any) -> Terms:
            self.strategy.run(objective.train_step, args=(batch,))
            return {name: tracker.result() for name, tracker in objective.trackers.items()}

        def deal_and_step(batch: Batch) -> Terms:
            def part(replica: Any) -> Batch:
                rows = batch.part(replica.replica_id_in_sync_group, self.replicas)
                return Batch(*map(tf.constant, rows))

            return step(self.strategy.experimental_distribute_values_from_function(part))

        return deal_and_step
