"""Where each position of a padded batch sits while the transformer layers run.

Most histories are short, so a batch padded to the longest is mostly padding. `PackedLayout` lays
several sequences end to end in each row, and the attention mask keeps them apart. The layers
compute the same values under either layout.
"""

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

    def cells_with(self, labels: Tensor) -> Tensor:
        """Flat indices of cells that include all whose `[rows, width]` label is not 0."""
        return ops.arange(ops.size(labels))  # XLA needs a count that the data cannot change.


class PackedLayout(Layout):
    """Several sequences in each row.

    Args:
        mask: `[batch, columns]`, false at padding.
        places: `[batch, 2]`, the row and the cell at which each sequence begins.
    """

    def __init__(self, mask: Tensor, places: Tensor) -> None:
        super().__init__(mask)
        real, width = ops.cast(mask, "int32"), ops.shape(mask)[1]
        starts = places[:, :1] * width + places[:, 1:]
        self._cells = (starts + ops.cumsum(real, axis=1) - 1) * real
        # Each cell's flat position in the batch, counted from 1; 0 for an empty cell.
        positions = ops.arange(1, ops.size(real) + 1) * ops.reshape(real, [-1])
        size = (ops.max(places[:, 0]) + 1) * width
        sources = ops.scatter(ops.reshape(self._cells, [-1, 1]), positions, [size])
        self._sources = ops.reshape(sources, [-1, width])

    def pack(self, values: Tensor) -> Tensor:
        return ops.take(ops.pad(ops.reshape(values, [-1]), [(1, 0)]), self._sources)

    def unpack(self, packed: Tensor, columns: int | slice) -> Tensor:
        return take_cells(packed, self._cells[:, columns])

    def visible(self, causal: bool = False) -> Tensor:
        owners = (self._sources - 1) // ops.shape(self.mask)[1]
        return super().visible(causal) & ops.equal(owners[:, :, None], owners[:, None, :])

    def cells_with(self, labels: Tensor) -> Tensor:
        return ops.nonzero(ops.reshape(labels, [-1]))[0]


def layout_of(mask: Tensor, places: Tensor | None) -> Layout:
    return Layout(mask) if places is None else PackedLayout(mask, places)


def flatten_cells(packed: Tensor) -> Tensor:
    """Joins the first two axes of `[rows, width, ...]`."""
    return ops.reshape(packed, [-1, *ops.shape(packed)[2:]])


def take_cells(packed: Tensor, cells: Tensor) -> Tensor:
    return ops.take(flatten_cells(packed), cells, axis=0)
