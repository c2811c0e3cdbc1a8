"""Which items occur near each other: as initial vectors, and as tables of neighbours."""

import numpy as np
from scipy import sparse

from mrt_tf.data.sequences import Sequences

_REACH = 5
_DECAY = 0.7
_ROUNDS = 12
_SHRINKAGE = 3


def following(sequences: Sequences, worth: np.ndarray | None = None) -> sparse.csr_array:
    """Cell `(i, j)` counts how often j came soon after i, and counts a longer gap for less.

    A pair is also multiplied by the `worth` of its second event, if that is given.
    """
    size, items, after = sequences.num_items + 1, sequences.items, sequences.after()
    graph = sparse.csr_array((size, size), dtype=np.float32)
    for gap in range(_REACH):
        starts = np.flatnonzero(after > gap)
        weights = np.full(len(starts), _DECAY**gap, np.float32)
        weights *= 1 if worth is None else worth[starts + gap + 1]
        graph += sparse.csr_array((weights, (items[starts], items[starts + gap + 1])), graph.shape)
    return graph


def strongest(matrix: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the columns and values of each row's `count` largest cells, filled up with 0."""
    cells = matrix.tocoo()
    order = np.lexsort((cells.col, -cells.data, cells.row))
    ranks = np.arange(len(order)) - matrix.indptr[cells.row]
    order, ranks = order[ranks < count], ranks[ranks < count]
    shape, places = (matrix.shape[0], count), (cells.row[order], ranks)
    columns, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    columns[places], values[places] = cells.col[order], cells.data[order]
    return columns, values


def followers(sequences: Sequences, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each item's `count` likeliest followers, and their affinities to it.

    An affinity is the pair's count over the geometric mean of the two items' own.
    """
    scale = sparse.diags_array((sequences.counts() + _SHRINKAGE) ** -0.5, dtype=np.float32)
    return strongest(scale @ following(sequences) @ scale, count)


def cooccurrence_vectors(sequences: Sequences, width: int, seed: int) -> np.ndarray:
    """Returns `[num_items + 1, width]` unit vectors, alike for items that share neighbours.

    Random vectors are averaged with their neighbours' again and again. Whitening after each
    round stops them from all becoming one.
    """
    size, graph = sequences.num_items + 1, following(sequences)
    graph = graph + graph.T
    vectors = _unit(np.random.default_rng(seed).standard_normal((size, width), np.float32))
    for _ in range(_ROUNDS):
        vectors += _unit(graph @ vectors)
        vectors -= vectors.mean(axis=0)
        variances, axes = np.linalg.eigh(vectors.T @ vectors)
        vectors = _unit(vectors @ (axes / np.sqrt(variances + 1e-3 * variances[-1])))
    return vectors


def neighbour_vectors(sequences: Sequences, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Returns, for some items, the direction of the sum of their neighbours' vectors."""
    graph = following(sequences)
    return _unit((graph + graph.T)[np.flatnonzero(rows)] @ vectors)


def _unit(vectors: np.ndarray) -> np.ndarray:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)[:, None]
    return vectors
