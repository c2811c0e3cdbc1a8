"""Small logs, models and plain NumPy versions of the layers."""

import numpy as np
import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.data.batches import Batch
from mrt_tf.data.sequences import Sequences
from mrt_tf.reading.events import read_events
from mrt_tf.training.batching import first_fit

QUICK = {
    "pretrain_epochs": 1,
    "finetune_epochs": 2,
    "refit_epochs": 1,
    "hidden_size": 16,
    "num_layers": 1,
    "batch_size": 32,
}
QUICK_FLAGS = [f"--{name}={value}" for name, value in QUICK.items()]


def log_of(histories):
    """A log from {user: items}; a string stands for its characters."""
    rows = [
        (user, item, time) for user, items in histories.items() for time, item in enumerate(items)
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


def sequences_of(histories):
    return Sequences.from_events(read_events(log_of(histories), LogOptions()))


def ring_histories(users=30, items=20, seed=0):
    """Users who walk round a ring of items, so that the next one is plain to see."""
    rng = np.random.default_rng(seed)
    starts, lengths = rng.integers(items, size=users), rng.integers(4, 10, size=users)
    return {
        f"u{user:02}": [f"i{(starts[user] + step) % items:02}" for step in range(lengths[user])]
        for user in range(users)
    }


def batch_of(histories, targets, users=None, times=None, cells=None):
    """A `Batch` of left-padded histories, packed if a model's `cells` function is given."""
    histories, targets = np.array(histories, "int32"), np.array(targets, "int32")
    count, length = histories.shape
    users = np.zeros(count, "int32") if users is None else np.array(users, "int32")
    times = np.zeros((count, length + 1), "int64") if times is None else times
    places = cells and first_fit(
        cells(np.count_nonzero(histories, axis=1)), cells(np.array(length))
    )
    return Batch(histories, targets, users, times, np.ones(histories.shape, "float32"), places)


def randomize(layer, seed=0, scale=0.3):
    """Fresh weights are so small that a wrong equation would hardly show."""
    rng = np.random.default_rng(seed)
    for weight in layer.trainable_weights:
        weight.assign(weight.numpy() + scale * rng.normal(size=weight.shape))
    return layer


def softmax(x, axis=-1):
    e = np.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


def apply_dense(layer, x):
    return x @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


def apply_norm(layer, x):
    normal = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
    return normal * layer.gamma.numpy() + layer.beta.numpy()


def apply_transformer(block, x, sees):
    """Eq. 2 for one unpadded sequence; position i attends to the positions `sees(i)`."""
    attention = block.attention
    q, k, v = (apply_dense(p, x) for p in (attention.query, attention.key, attention.value))
    size = x.shape[1] // attention.num_heads
    context, weights = np.zeros_like(x), np.zeros((len(x), len(x)))
    for i in range(len(x)):
        seen = list(sees(i))
        for start in range(0, x.shape[1], size):
            head = slice(start, start + size)
            share = softmax(k[seen, head] @ q[i, head] / np.sqrt(size))
            context[i, head] = share @ v[seen, head]
            weights[i, seen] += share / attention.num_heads
    x = apply_norm(block.attention_norm, x + apply_dense(block.projection, context))
    update = apply_dense(block.contract, np.maximum(apply_dense(block.expand, x), 0))
    return apply_norm(block.output_norm, x + update), weights
