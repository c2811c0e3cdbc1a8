"""The next-item losses."""

import numpy as np
from keras import ops

from mrt_tf.layers.common import HIDDEN_LOGIT, Tensor
from mrt_tf.models.base import NextItemModel

TARGET_DECAY = 0.6


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    weights = ops.broadcast_to(ops.cast(weights, values.dtype), ops.shape(values))
    return ops.sum(values * weights) / ops.maximum(ops.sum(weights), 1)


def softmax_loss(
    model: NextItemModel, queries: Tensor, targets: Tensor, num_negatives: int
) -> Tensor:
    """Eq. 8: the mean negative log-likelihood of the targets.

    Args:
        model: Scores the items.
        queries: `[..., batch, depth]`.
        targets: `[batch, num_targets]`, padded with 0. Each counts `TARGET_DECAY` times as much
            as the one before it.
        num_negatives: 0 normalises over the whole catalogue; see `sample_candidates`.
    """
    if num_negatives:
        candidates, correction = sample_candidates(model, targets, num_negatives)
    else:
        candidates, correction = ops.arange(model.num_items + 1), 0.0
    flat = ops.reshape(queries, [-1, queries.shape[-1]])
    logits = model.score(flat, model.item_vectors(candidates))
    logits += ops.where(candidates > 0, correction, HIDDEN_LOGIT)
    normalizer = ops.reshape(ops.logsumexp(logits, axis=-1), ops.shape(queries)[:-1])
    wanted = score_each(model, queries, targets)
    decay = TARGET_DECAY ** np.arange(targets.shape[1], dtype="float32")
    return weighted_mean(normalizer[..., None] - wanted, ops.where(targets > 0, decay, 0.0))


def sample_candidates(
    model: NextItemModel, targets: Tensor, num_negatives: int
) -> tuple[Tensor, Tensor]:
    """Returns the batch's own targets and uniformly random items, and their logit corrections.

    Dividing each candidate's term by the number of times it is expected among the candidates
    makes their sum an estimate of the sum over the whole catalogue.
    """
    targets = ops.reshape(targets, [-1])
    uniform = model.noise.integers([num_negatives], 1, model.num_items)
    candidates = ops.concatenate([targets, uniform])
    from_batch = ops.sum(ops.cast(targets > 0, "float32")) * ops.take(model.frequencies, candidates)
    return candidates, -ops.log(from_batch + num_negatives / model.num_items)


def score_each(model: NextItemModel, queries: Tensor, items: Tensor) -> Tensor:
    """Scores each of `[..., batch, depth]` queries against its own `[batch, n]` items."""
    return model.score(queries[..., None, :], model.item_vectors(items))[..., 0, :]
