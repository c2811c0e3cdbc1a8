"""Random partners for preference editing."""

from typing import NamedTuple

from keras import ops

from mrt_tf.layers.common import Tensor
from mrt_tf.layers.noise import Noise


class Pairs(NamedTuple):
    """Sequences shuffled into a ring, in which each meets its nearest neighbours on either side.

    So every sequence is encoded once, and every pair is edited once and trains both its sides.

    Attributes:
        ring: `[size]`, the sequence at each place.
        ahead, behind: `[num_partners / 2, size]`, the places of each place's partners.
    """

    ring: Tensor
    ahead: Tensor
    behind: Tensor

    @classmethod
    def draw(cls, noise: Noise, real: Tensor, size: Tensor, num_partners: int) -> "Pairs":
        """Makes a ring of up to `size` of the sequences, taking the `real` ones first."""
        draws = noise.uniform(ops.shape(real)) + ops.cast(real, "float32")
        ring = ops.argsort(-draws)[:size]
        size = ops.shape(ring)[0]
        # In a ring too small for distinct partners they repeat, but none is the sequence itself.
        distances = 1 + ops.arange(num_partners // 2)[:, None] % ops.maximum(size - 1, 1)
        places = ops.arange(size)
        return cls(ring, (places + distances) % size, (places - distances) % size)

    def sides(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Each pair's values for x and for y, both `[num_partners / 2, size, ...]`."""
        x = ops.take(values, self.ring, axis=0)
        y = ops.take(x, self.ahead, axis=0)
        return ops.broadcast_to(x, ops.shape(y)), y

    def by_owner(self, x: Tensor, y: Tensor) -> Tensor:
        """Sorts the two sides' vectors into `[num_partners, size, depth]`, by whose they are."""
        half, size, depth = ops.shape(y)
        cells = ops.arange(half)[:, None] * size + self.behind
        return ops.concatenate([x, ops.take(ops.reshape(y, [-1, depth]), cells, axis=0)])
