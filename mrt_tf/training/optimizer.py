"""AdamW for models whose weights are mostly one large embedding table."""

from typing import Any

import keras
import tensorflow as tf

from mrt_tf.config import TrainingOptions
from mrt_tf.layers.common import Tensor


class RowwiseAdamW(keras.optimizers.Adam):
    """AdamW in one fused kernel a weight or, for sparse gradients, on the touched rows alone.

    The rate warms up and then falls linearly to zero. Biases and layer norms do not decay.
    Gradients are clipped after the replicas' are summed, so the replica count changes nothing.
    """

    def __init__(self, options: TrainingOptions) -> None:
        schedule = _WarmupThenDecay()
        super().__init__(schedule, options.beta_1, epsilon=1e-8)
        self.options, self.schedule = options, schedule

    def restart(self, learning_rate: float, steps: int) -> None:
        """Begins a new schedule, with no momentum. A traced step that uses it stays valid."""
        for variable in self.variables:
            variable.assign(keras.ops.zeros(variable.shape, variable.dtype))
        warmup = max(1, round(self.options.warmup_share * steps))
        self.schedule.settings.assign([learning_rate, warmup, steps])

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        weight = variable.value if isinstance(variable, keras.Variable) else variable
        first, second = self._momentums[index].value, self._velocities[index].value
        step = tf.cast(self.iterations + 1, tf.float32)
        powers = self.beta_1**step, self.beta_2**step
        decays = len(weight.shape) > 1 and min(weight.shape) > 1  # Item biases are one column.
        shrink = 1 - learning_rate * self.options.weight_decay * decays
        if isinstance(gradient, tf.IndexedSlices) and self.options.row_updates:
            rows, slots = tf.unique(gradient.indices)
            values = self._clip(tf.math.unsorted_segment_sum(gradient.values, slots, tf.size(rows)))
            mean = self.beta_1 * tf.gather(first, rows) + (1 - self.beta_1) * values
            square = self.beta_2 * tf.gather(second, rows) + (1 - self.beta_2) * values**2
            rate = learning_rate * tf.sqrt(1 - powers[1]) / (1 - powers[0])
            moved = shrink * tf.gather(weight, rows) - rate * mean / (
                tf.sqrt(square) + self.epsilon
            )
            for table, update in ((first, mean), (second, square), (weight, moved)):
                table.scatter_update(tf.IndexedSlices(update, rows))
            return
        if decays:
            weight.assign(weight * shrink)
        tf.raw_ops.ResourceApplyAdam(
            var=weight.handle, m=first.handle, v=second.handle,
            beta1_power=powers[0], beta2_power=powers[1], lr=learning_rate,
            beta1=self.beta_1, beta2=self.beta_2, epsilon=self.epsilon,
            grad=self._clip(tf.convert_to_tensor(gradient)),
        )  # fmt: skip

    def _clip(self, values: Tensor) -> Tensor:
        limit = self.options.clip_value
        return tf.clip_by_value(values, -limit, limit) if limit else values


class _WarmupThenDecay(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self) -> None:
        self.settings = keras.Variable(keras.ops.ones(3), trainable=False)

    def __call__(self, step: Tensor) -> Tensor:
        (peak, warmup, steps), step = tf.unstack(self.settings), tf.cast(step, tf.float32)
        return peak * tf.minimum((step + 1) / warmup, (steps - step) / (steps - warmup + 1))
