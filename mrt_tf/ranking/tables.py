"""Sparse matrices as tables of a fixed width."""

import numpy as np
from scipy import sparse


def strongest_columns(matrix: sparse.csr_array, count: int) -> np.ndarray:
    """Returns the columns of each row's `count` largest cells, largest first, filled up with 0.

    Values must be positive, and are compared to about three digits: a cell's row, value and column
    then fit into one integer, and sorting those is ten times as quick as sorting by three keys.
    """
    column_bits, row_bits = matrix.shape[1].bit_length(), matrix.shape[0].bit_length()
    value_bits = min(18, 63 - row_bits - column_bits)
    sizes = np.diff(matrix.indptr)
    keys = np.repeat(np.arange(matrix.shape[0]), sizes) << value_bits
    # Positive floats are in the same order as their bits.
    keys |= (2**31 - 1 - matrix.data.astype(np.float32).view(np.int32)) >> (31 - value_bits)
    keys = np.sort(keys << column_bits | matrix.indices)
    columns = np.zeros((matrix.shape[0], count), np.int32)
    rows, ranks = np.nonzero(np.arange(count) < sizes[:, None])
    columns[rows, ranks] = keys[matrix.indptr[rows] + ranks] & (2**column_bits - 1)
    return columns


def cell_values(matrix: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
    """Returns each row's values in its `columns`; 0 for column 0."""
    values = np.zeros(columns.shape, np.float32)
    if (used := np.nonzero(columns))[0].size:
        matrix.sort_indices()
        values[used] = matrix[used[0], columns[used]]
    return values
