"""Training on one device, on several GPUs, or on several workers."""

import functools
import json
import os
from pathlib import Path

import tensorflow as tf

from mrt_tf.runtime import usable_cores

# With fewer predictions, a lane spends its time on the overhead of each operation.
_MIN_LANE_SIZE = 96
# TensorFlow's own warning is silenced with the rest of its start-up.
_UNUSED_GPU = (
    "This machine has an NVIDIA GPU that TensorFlow cannot use. Install the package's [gpu] "
    "extra, or set TF_CPP_MIN_LOG_LEVEL=0 to see what is missing"
)


def _has_nvidia_card() -> bool:
    return any(Path("/dev").glob("nvidia[0-9]*")) or Path("/usr/lib/wsl/lib/libcuda.so").exists()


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

    def lanes(self, batch_size: int) -> int:
        """How many parts of a batch a CPU works on at once.

        The model's operations are too small for threads to share well, so two single-threaded
        halves beat one two-threaded whole.
        """
        if self.gpus or self.replicas > 1:
            return 1
        return max(1, min(usable_cores(), batch_size // _MIN_LANE_SIZE))

    def describe(self) -> str:
        details = map(tf.config.experimental.get_device_details, self.gpus)
        names = ", ".join(gpu.get("device_name", "GPU") for gpu in details) or "CPU"
        if self.replicas > 1:
            names += f", {self.replicas} replicas ({type(self.strategy).__name__})"
        if not self.gpus and _has_nvidia_card() and "CUDA_VISIBLE_DEVICES" not in os.environ:
            return f"{names}, float32. {_UNUSED_GPU}"
        return f"{names}, float32"

    def agree_on(self, number: int) -> bool:
        """Whether every worker passed the same number."""
        if self.replicas == 1:
            return True
        mine = self.strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant([float(number)])
        )
        return bool(tf.reduce_all(self.strategy.gather(mine, axis=0) == number))
