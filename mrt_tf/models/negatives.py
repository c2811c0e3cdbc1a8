"""The items that a softmax is normalised over."""

import keras
import numpy as np
from keras import ops

from mrt_tf.layers.common import HIDDEN_LOGIT, Tensor
from mrt_tf.layers.noise import Noise

# Frequent items score highest, so drawing them more often lowers the estimate's variance.
_POWER = 0.5


class Negatives:
    """Draws from the numbers 1 to `count`: evenly until `adapt` says how often each occurs."""

    def __init__(self, count: int) -> None:
        self.cumulative = keras.Variable(
            np.linspace(0, 1, count + 1), dtype="float64", trainable=False, autocast=False
        )

    def adapt(self, counts: np.ndarray) -> None:
        """A number that has not occurred yet is never drawn, so nothing is learned against it."""
        totals = np.cumsum(np.append(0, counts[1:]) ** _POWER, dtype=np.float64)
        self.cumulative.assign(totals / totals[-1])

    def draw(self, noise: Noise, count: int) -> tuple[Tensor, Tensor]:
        """Returns sorted candidates, and what to add to their logits. A `count` of 0 takes all.

        Each candidate is weighted by how often it was drawn over how often it was expected, which
        makes the sum over them an unbiased estimate of the sum over all.
        """
        cumulative = ops.convert_to_tensor(self.cumulative)
        if not count:
            chances = ops.diff(ops.pad(cumulative, [(1, 0)]))
            return ops.arange(len(self)), ops.where(chances > 0, 0.0, HIDDEN_LOGIT)
        # One draw from each of `count` equal slices of the distribution.
        slices = ops.arange(1, count + 1, dtype="float64")
        points = (slices - ops.cast(noise.uniform([count]), "float64")) / count
        candidates = ops.searchsorted(cumulative, points)
        chances = ops.take(cumulative, candidates) - ops.take(cumulative, candidates - 1)
        first, end = (ops.searchsorted(candidates, candidates, side) for side in ("left", "right"))
        weights = ops.cast(end - first, "float32") / (count * ops.cast(chances, "float32"))
        return candidates, ops.where(first == ops.arange(count), ops.log(weights), HIDDEN_LOGIT)

    def __len__(self) -> int:
        return self.cumulative.shape[0]
