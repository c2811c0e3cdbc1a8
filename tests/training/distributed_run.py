"""Trains in a process of its own: python -m tests.training.distributed_run FOLDER DEVICES"""

import sys
from pathlib import Path

import tensorflow as tf

from mrt_tf.console import make_console
from mrt_tf.layers.noise import Noise
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.workflows import Workflow
from tests.helpers import QUICK, log_of, ring_histories

# Without randomness, the number of replicas must make no difference.
OPTIONS = {**QUICK, "pretrain_epochs": 0, "dropout": 0.0, "attention_dropout": 0.0}
OPTIONS |= {"num_targets": 1, "clip_value": 0.01, "causal": False, "ranker": False}
SAMPLED = {**QUICK, "finetune_epochs": 0, "num_negatives": 8, "row_updates": True}


def train(folder, options, strategy=None):
    plan = Plan.read(log_of(ring_histories()), options)
    Workflow(Path(folder), make_console(), strategy=strategy).measure(plan)


if __name__ == "__main__":
    folder, devices, strategy = sys.argv[1], int(sys.argv[2]), None
    if devices > 1:
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        with strategy.scope():
            noise = Noise(0)
        first, second = tf.function(lambda: strategy.run(lambda: noise.uniform([4])))().values
        assert not any(first.numpy() == second.numpy()), "Replicas drew the same numbers."
    train(f"{folder}/exact", OPTIONS, strategy)
    train(f"{folder}/sampled", SAMPLED, strategy)
