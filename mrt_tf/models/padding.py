"""Bringing histories that are padded on either side into the form that the models read."""

from keras import ops

from mrt_tf.layers.common import Tensor


def newest_order(histories: Tensor, length: int) -> Tensor:
    """Returns the columns that hold each row's last `length` items, with padding before them."""
    columns = ops.arange(1, ops.shape(histories)[1] + 1)
    return ops.argsort(ops.where(histories > 0, columns, -columns), axis=1)[:, -length:]


def left_pad(histories: Tensor, length: int) -> Tensor:
    """Moves all padding to the left, and keeps at most `length` columns."""
    return ops.take_along_axis(histories, newest_order(histories, length), axis=1)
