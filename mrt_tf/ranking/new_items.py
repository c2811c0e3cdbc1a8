"""Vectors for the items that the network has had no event to learn from."""

import numpy as np
from scipy import sparse

# Shorter than the others, so that a large catalogue of guesses cannot crowd out the known items.
_LENGTH = 0.7


def borrow_vectors(
    vectors: np.ndarray, titles: sparse.csr_array, learned: np.ndarray
) -> np.ndarray:
    """Gives each item that is not `learned` the mean of its words' vectors, if it has any.

    A word's vector is the mean of those of the learned items that have the word.
    """
    members = titles[learned].T
    words = (members @ vectors[learned]) / (members.sum(axis=1) + 0.5)[:, None]
    items = np.flatnonzero(~learned)
    borrowed = titles[items] @ words
    lengths = np.linalg.norm(borrowed, axis=1)
    found, length = lengths > 0, _LENGTH * np.linalg.norm(vectors[learned], axis=1).mean()
    vectors = vectors.copy()
    vectors[items[found]] = borrowed[found] * length / lengths[found, None]
    return vectors
