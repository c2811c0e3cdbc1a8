"""The next-item losses."""

from typing import NamedTuple

import numpy as np
from keras import ops

from mrt_tf.layers.common import HIDDEN_LOGIT, Tensor
from mrt_tf.layers.noise import Noise
from mrt_tf.models.base import NextItemModel

TARGET_DECAY = 0.4
_REDRAWS = 3


class Examples(NamedTuple):
    """What each of `n` predictions should say.

    Attributes:
        targets: `[n, num_targets]`, the next item and those after it, padded with 0.
        seen: `[n, length]`, the items that the prediction was made from.
        weights: `[n]`, each prediction's sample weight.
    """

    targets: Tensor
    seen: Tensor
    weights: Tensor

    def take(self, rows: Tensor) -> "Examples":
        return Examples(*(ops.take(values, rows, axis=0) for values in self))


def weighted_mean(values: Tensor, shares: Tensor, sample_weights: Tensor = 1.0) -> Tensor:
    """As in Keras's losses, sample weights scale the values and not what they are divided by."""
    shares = ops.broadcast_to(ops.cast(shares, "float32"), ops.shape(values))
    total = ops.sum(ops.cast(values, "float32") * (shares * sample_weights))
    return total / ops.maximum(ops.sum(shares), 1)


def softmax_loss(
    model: NextItemModel, queries: Tensor, examples: Examples, num_negatives: int
) -> Tensor:
    """Eq. 8: the mean negative log-likelihood of the targets, for `[..., n, depth]` queries.

    Each target counts `TARGET_DECAY` times as much as the one before it. Under `ignore_seen`, seen
    items are neither targets nor rivals: they will be filtered out, so nothing is spent on them.
    """
    targets, seen, weights = examples
    counted, left_out = targets > 0, []
    if model.options.ignore_seen:
        counted &= ~ops.any(targets[:, :, None] == seen[:, None, :], axis=-1)
        left_out.append(seen)
    wanted = score_each(model, queries, targets)
    if num_negatives:
        # A row's own targets enter the sum exactly, and only the other items by estimate.
        others = log_total(model, queries, [*left_out, targets], num_negatives)
        own = ops.where(counted, wanted, HIDDEN_LOGIT)
        total = _logsumexp(ops.concatenate([others, own], axis=-1))
    else:
        total = log_total(model, queries, left_out, 0)
    losses = damp(ops.where(counted, total - wanted, 0.0), model.options.loss_damping)
    decay = TARGET_DECAY ** np.arange(targets.shape[1], dtype="float32")
    return weighted_mean(losses, ops.where(counted, decay, 0.0), weights[:, None])


def damp(losses: Tensor, power: float) -> Tensor:
    """Turns `-log p` into the generalised cross-entropy, `(1 - p^power) / power`.

    Its gradient is the plain one times `p^power`, so a target that nothing predicted counts less.
    """
    return -ops.expm1(-power * losses) / power if power else losses


def log_total(
    model: NextItemModel, queries: Tensor, left_out: list[Tensor], num_negatives: int
) -> Tensor:
    """Returns `[..., n, 1]`: the log of the softmax's sum, less each row's `left_out` items."""
    candidates, offsets = model.negatives.draw(model.noise, num_negatives)
    flat = ops.reshape(queries, [-1, queries.shape[-1]])
    logits = ops.add(model.score(flat, model.item_vectors(candidates)), offsets)
    if left_out:
        items = ops.concatenate(left_out, axis=1)
        items = ops.tile(items, [ops.shape(flat)[0] // ops.shape(items)[0], 1])
        logits = _hide(logits, items, candidates if num_negatives else None)
    return ops.reshape(_logsumexp(logits), [*ops.shape(queries)[:-1], 1])


def _hide(logits: Tensor, items: Tensor, candidates: Tensor | None) -> Tensor:
    """Removes each row's `items` from logits for all items, or for sorted `candidates`."""
    columns, found = items, items > 0
    if candidates is not None:
        columns = ops.searchsorted(candidates[:-1], ops.reshape(items, [-1]))
        columns = ops.reshape(columns, ops.shape(items))
        found = ops.take(candidates, columns) == items
    rows, size = ops.shape(logits)
    cells = ops.reshape(ops.arange(rows)[:, None] * size + columns, [-1])
    offsets = ops.reshape(ops.where(found, HIDDEN_LOGIT, 0.0), [-1])
    return logits + ops.reshape(ops.segment_sum(offsets, cells, rows * size), [rows, size])


def _logsumexp(logits: Tensor) -> Tensor:
    """Over the last axis, in fewer passes than the library's, which allows for infinities."""
    top = ops.stop_gradient(ops.max(logits, axis=-1, keepdims=True))
    return top + ops.log(ops.sum(ops.exp(logits - top), axis=-1, keepdims=True))


def score_each(model: NextItemModel, queries: Tensor, items: Tensor) -> Tensor:
    """Scores each of `[..., batch, depth]` queries against its own `[batch, n]` items."""
    return model.score(queries[..., None, :], model.item_vectors(items))[..., 0, :]


def binary_loss(scores: Tensor, real: Tensor, sample_weights: Tensor) -> Tensor:
    """`-log σ(s⁺) - log σ(-s⁻)` for `[..., 2]` scores, averaged where `real`."""
    losses = ops.softplus(-scores[..., 0]) + ops.softplus(scores[..., 1])
    return weighted_mean(losses, real, sample_weights)


def draw_outside(noise: Noise, owned: Tensor, labels: Tensor, count: int) -> Tensor:
    """Draws for each `[batch, n]` label a number from 1 to `count` that its row does not own.

    A row may own nearly all of them, so after a few tries any but the label will do.
    """
    shape = ops.shape(labels)
    drawn = (labels + noise.integers(shape, 0, max(0, count - 2))) % count + 1
    for _ in range(_REDRAWS):
        taken = ops.any(drawn[:, :, None] == owned[:, None, :], axis=-1)
        other = (labels + noise.integers(shape, 0, max(0, count - 2))) % count + 1
        drawn = ops.where(taken, other, drawn)
    return drawn
