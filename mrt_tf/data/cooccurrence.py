"""Initial item vectors from which items occur near each other."""

import numpy as np
from scipy import sparse

from mrt_tf.data.sequences import Sequences

_REACH = 5
_DECAY = 0.7
_ROUNDS = 12


def cooccurrence_vectors(sequences: Sequences, width: int, seed: int) -> np.ndarray:
    """Returns `[num_items + 1, width]` unit vectors, alike for items that share neighbours.

    Random vectors are averaged with their neighbours' again and again. Whitening after each
    round stops them from all becoming one.
    """
    size, items, after = sequences.num_items + 1, sequences.items, sequences.after()
    graph = sparse.csr_array((size, size), dtype=np.float32)
    for distance in range(1, _REACH + 1):
        starts = np.flatnonzero(after >= distance)
        weights = np.full(len(starts), _DECAY**distance, np.float32)
        graph += sparse.csr_array((weights, (items[starts], items[starts + distance])), graph.shape)
    graph = graph + graph.T

    vectors = _unit(np.random.default_rng(seed).standard_normal((size, width), np.float32))
    for _ in range(_ROUNDS):
        vectors += _unit(graph @ vectors)
        vectors -= vectors.mean(axis=0)
        variances, axes = np.linalg.eigh(vectors.T @ vectors)
        vectors = _unit(vectors @ (axes / np.sqrt(variances + 1e-3 * variances[-1])))
    return vectors


def _unit(vectors: np.ndarray) -> np.ndarray:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + 1e-12)[:, None]
    return vectors
