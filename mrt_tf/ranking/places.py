"""Finding numbers in the rows of a batch, and adding up values by number."""

import tensorflow as tf

from mrt_tf.layers.common import Tensor


def cells(numbers: Tensor, size: int) -> Tensor:
    """Where each row's `[batch, n]` numbers lie in a flattened `[batch, size]` table."""
    return numbers + size * tf.range(tf.shape(numbers)[0])[:, None]


class Places:
    """An index of `[batch, n]` numbers below `size`. A number's place is its last one in the row.

    Attributes:
        distinct: `[batch, n]`, the numbers at their places and 0 elsewhere.
    """

    def __init__(self, numbers: Tensor, size: int) -> None:
        self._size, self._shape, self._count = size, tf.shape(numbers), tf.size(numbers)
        # Places count from 1 through the whole batch. Place 0 is for padding and absent numbers.
        own = tf.reshape(tf.range(1, self._count + 1), self._shape) * tf.sign(numbers)
        keys = cells(numbers, size)
        self._table = tf.math.unsorted_segment_max(own, keys, self._shape[0] * size)
        self._places = tf.gather(self._table, keys)
        self.distinct = tf.where(self._places == own, numbers, 0)

    def totals(self, values: Tensor) -> Tensor:
        """Adds up `[batch, n, depth]` values at their numbers' places."""
        return self._reduce(tf.math.unsorted_segment_sum, values)

    def maxima(self, values: Tensor) -> Tensor:
        """Like `totals`, for the largest of values that are not negative."""
        return tf.nn.relu(self._reduce(tf.math.unsorted_segment_max, values))

    def _reduce(self, reduction: Tensor, values: Tensor) -> Tensor:
        reduced = reduction(values, self._places - 1, self._count)
        return tf.reshape(reduced, [self._shape[0], self._shape[1], values.shape[-1]])

    def read(self, values: Tensor, numbers: Tensor) -> Tensor:
        """Returns the `[batch, n, depth]` values at the places of `[batch, m]` numbers, or 0."""
        values = tf.pad(tf.reshape(values, [-1, values.shape[-1]]), [[1, 0], [0, 0]])
        return tf.gather(values, tf.nn.relu(tf.gather(self._table, cells(numbers, self._size))))
