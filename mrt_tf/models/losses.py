"""The next-item losses."""

from typing import Any

import numpy as np
import tensorflow as tf
from keras import ops

from mrt_tf.layers.common import HIDDEN_LOGIT, Tensor
from mrt_tf.layers.noise import Noise
from mrt_tf.models.base import NextItemModel

TARGET_DECAY = 0.4
_REDRAWS = 3


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    weights = ops.broadcast_to(ops.cast(weights, values.dtype), ops.shape(values))
    return ops.sum(values * weights) / ops.maximum(ops.sum(weights), 1)


def softmax_loss(
    model: NextItemModel, queries: Tensor, targets: Tensor, seen: Tensor, num_negatives: int
) -> Tensor:
    """Eq. 8: the mean negative log-likelihood of the targets.

    Args:
        model: Scores the items.
        queries: `[..., batch, depth]`.
        targets: `[batch, num_targets]`, padded with 0. Each counts `TARGET_DECAY` times as much
            as the one before it.
        seen: `[batch, length]`, each row's history. Under `ignore_seen` these items are neither
            negatives nor targets: they will be filtered out, so no capacity is spent on them.
        num_negatives: 0 normalises over the whole catalogue; see `sample_candidates`.
    """
    counted, hidden = targets > 0, []
    if model.options.ignore_seen:
        counted &= ~ops.any(targets[:, :, None] == seen[:, None, :], axis=-1)
        hidden.append(seen)
    if num_negatives:
        candidates, offsets = sample_candidates(
            model.noise, model.frequencies, targets, num_negatives
        )
        hidden.append(targets)
    else:
        candidates, offsets = ops.arange(model.num_items + 1), 0.0
    offsets = ops.where(candidates > 0, offsets, HIDDEN_LOGIT)
    if hidden:
        offsets += _hide(ops.concatenate(hidden, axis=1), candidates)

    flat = ops.reshape(queries, [-1, queries.shape[-1]])
    logits = model.score(flat, model.item_vectors(candidates))
    logits = ops.reshape(logits, [*ops.shape(queries)[:-1], ops.shape(candidates)[0]])
    normalizer, wanted = (
        _logsumexp(logits + offsets)[..., None],
        score_each(model, queries, targets),
    )
    if num_negatives:
        # A row's own targets are certain to be drawn, so they enter exactly, not by estimate.
        exact = ops.concatenate([normalizer, ops.where(counted, wanted, HIDDEN_LOGIT)], axis=-1)
        normalizer = _logsumexp(exact)[..., None]
    decay = TARGET_DECAY ** np.arange(targets.shape[1], dtype="float32")
    losses = damp(ops.where(counted, normalizer - wanted, 0.0), model.options.loss_damping)
    return weighted_mean(losses, ops.where(counted, decay, 0.0))


def damp(losses: Tensor, power: float) -> Tensor:
    """Turns `-log p` into the generalised cross-entropy, `(1 - p^power) / power`.

    Its gradient is the plain one times `p^power`, so a target that nothing foretold counts less.
    """
    return -ops.expm1(-power * losses) / power if power else losses


def sample_candidates(
    noise: Noise, shares: Tensor, targets: Tensor, num_negatives: int
) -> tuple[Tensor, Tensor]:
    """Returns the batch's own targets and uniformly random items, sorted, and their corrections.

    Weighting each candidate by how often it was drawn, over how often it was expected to be,
    makes the sum over them an unbiased estimate of the sum over the whole catalogue.
    `shares` has each item number's share of all targets.
    """
    targets, num_items = ops.reshape(targets, [-1]), shares.shape[0] - 1
    uniform = noise.integers([num_negatives], 1, num_items)
    candidates = ops.sort(ops.concatenate([targets, uniform]))
    first, end = (ops.searchsorted(candidates, candidates, side) for side in ("left", "right"))
    from_batch = ops.sum(ops.cast(targets > 0, "float32")) * ops.take(shares, candidates)
    weights = ops.cast(end - first, "float32") / (from_batch + num_negatives / num_items)
    is_first = first == ops.arange(ops.shape(candidates)[0])
    return candidates, ops.where(is_first & (candidates > 0), ops.log(weights), HIDDEN_LOGIT)


def _hide(items: Tensor, candidates: Tensor) -> Tensor:
    """Returns `[batch, candidates]` offsets that remove each row's `items`."""
    count, size = ops.shape(items)[0], ops.shape(candidates)[0]
    columns = ops.searchsorted(candidates, ops.reshape(items, [-1]))
    columns = ops.reshape(ops.minimum(columns, size - 1), ops.shape(items))
    rows = ops.broadcast_to(ops.arange(count)[:, None], ops.shape(items))
    offsets = ops.where(ops.take(candidates, columns) == items, HIDDEN_LOGIT, 0.0)
    return ops.scatter(ops.stack([rows, columns], axis=-1), offsets, [count, size])


@tf.custom_gradient
def _logsumexp(logits: Tensor) -> tuple[Tensor, Any]:
    """One fused softmax gives the value and its gradient, in half the passes over the logits."""
    probabilities = ops.softmax(logits)
    value = ops.max(logits, axis=-1) - ops.log(ops.max(probabilities, axis=-1))
    return value, lambda upstream: upstream[..., None] * probabilities


def score_each(model: NextItemModel, queries: Tensor, items: Tensor) -> Tensor:
    """Scores each of `[..., batch, depth]` queries against its own `[batch, n]` items."""
    return model.score(queries[..., None, :], model.item_vectors(items))[..., 0, :]


def binary_loss(scores: Tensor, real: Tensor) -> Tensor:
    """`-log σ(s⁺) - log σ(-s⁻)` for `[..., 2]` scores, averaged where `real`."""
    return weighted_mean(ops.softplus(-scores[..., 0]) + ops.softplus(scores[..., 1]), real)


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
