"""Where each position of a padded batch sits while the transformer layers run.

Most histories are short, so a batch padded to the longest is mostly padding. `PackedLayout` lays
several sequences end to end in each row, and the attention mask keeps them apart. The layers
compute the same values under either layout.
"""

from collections.abc import Sequence

import numpy as np
from keras import ops

from mrt_tf.layers.common import Tensor


class Layout:
    """The plain layout: one sequence in each row.

    Args:
        mask: `[batch, columns]`, false at padding.
    """

    def __init__(self, mask: Tensor) -> None:
        self.mask = ops.cast(mask, "bool")

    def pack(self, values: Tensor) -> Tensor:
        """Moves `[batch, columns]` values to their `[rows, width]` cells."""
        return values

    def cells(self) -> Tensor:
        """Returns `[batch, columns]`: each position's index among all the cells."""
        return ops.reshape(ops.arange(ops.size(self.mask)), ops.shape(self.mask))

    def unpack(self, packed: Tensor, columns: int | slice) -> Tensor:
        """Reads some columns of every sequence from a `[rows, width, depth]` tensor."""
        return packed[:, columns]

    def visible(self, causal: bool = False) -> Tensor:
        """Returns a mask that broadcasts to `[rows, width, width]`: a sequence's own cells."""
        visible = self.pack(self.mask)[:, None, :]
        cells = ops.arange(ops.shape(self.mask)[1])
        return visible & (cells[:, None] >= cells) if causal else visible

    def recency(self) -> Tensor:
        """Returns `[rows, width]` positions, counted back from 0 at the last column."""
        steps = ops.flip(ops.arange(ops.shape(self.mask)[1]), axis=0)
        return self.pack(ops.broadcast_to(steps, ops.shape(self.mask)))

    def capacity(self, chosen: Tensor, share: float) -> Tensor:
        """How many positions `pick` returns."""
        return ops.sum(ops.cast(chosen, "int32"))

    def pick(self, packed: Tensor, labels: Tensor, share: float = 1) -> tuple[Tensor, Tensor]:
        """Returns the vectors of the positions with a non-zero label, and their flat indices.

        `share` bounds how much of a sequence is labelled. Unlabelled positions fill spare places.
        """
        chosen = ops.cast(ops.reshape(labels, [-1]) > 0, "int32")
        positions = ops.top_k(chosen, self.capacity(chosen, share))[1]
        cells = ops.take(ops.reshape(self.cells(), [-1]), positions)
        return _take_cells(packed, cells), positions


class PackedLayout(Layout):
    """Several sequences in each row.

    Args:
        mask: `[batch, columns]`, false at padding.
        widths: For each sequence, how many of the last columns can be real.
        prefix: How many of the first columns are real in every sequence.
    """

    def __init__(self, mask: Tensor, widths: Sequence[int], prefix: int = 0) -> None:
        super().__init__(mask)
        width = self.mask.shape[1]
        self._widths = np.minimum(widths, width - prefix)
        columns = np.arange(width)
        used = (columns < prefix) | (columns >= width - self._widths[:, None])
        starts = _first_fit(used.sum(axis=1), width)
        self._cells = ((starts[:, None] + np.cumsum(used, axis=1) - 1) * used).astype(np.int32)
        sources = np.full((starts.max() // width + 1) * width, -1, np.int32)
        sources[self._cells[used]] = np.flatnonzero(used)
        self._sources = sources.reshape(-1, width)

    def pack(self, values: Tensor) -> Tensor:
        packed = ops.take(ops.reshape(values, [-1]), np.maximum(self._sources, 0))
        return ops.where(self._sources >= 0, packed, ops.zeros_like(packed))

    def cells(self) -> Tensor:
        return ops.convert_to_tensor(self._cells)

    def unpack(self, packed: Tensor, columns: int | slice) -> Tensor:
        return _take_cells(packed, self._cells[:, columns])

    def visible(self, causal: bool = False) -> Tensor:
        owners = self._sources // self.mask.shape[1]
        return super().visible(causal) & ops.equal(owners[:, :, None], owners[:, None, :])

    def capacity(self, chosen: Tensor, share: float) -> int:
        return int(np.maximum(1, np.round(np.float32(share) * np.float32(self._widths))).sum())


def _take_cells(packed: Tensor, cells: Tensor) -> Tensor:
    return ops.take(ops.reshape(packed, [-1, packed.shape[-1]]), cells, axis=0)


def _first_fit(sizes: np.ndarray, width: int) -> np.ndarray:
    """Puts each size, largest first, into the first row with room. Returns their first cells."""
    filled = np.zeros(len(sizes), int)
    starts = np.empty(len(sizes), int)
    for index in np.argsort(-sizes, kind="stable"):
        row = np.argmax(filled + sizes[index] <= width)
        starts[index] = row * width + filled[row]
        filled[row] += sizes[index]
    return starts
