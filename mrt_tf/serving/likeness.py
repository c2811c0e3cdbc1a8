"""Which items are alike enough to belong to one interest, by the standard of their own log."""

import numpy as np

from mrt_tf.data.sequences import Sequences

_SAMPLED_PAIRS = 20_000
# Items are alike from this share of the mean cosine of two that a user had in a row.
_SHARE_OF_TYPICAL = 2 / 3
# Directions weigh by their strength to this power. At a higher one, the strongest few decide all.
_POWER = 0.25


class Likeness:
    """Keeps, of the item vectors, what two items that a user had in a row tend to share.

    Plain cosines will not do: bestsellers resemble each other, whatever they are for.

    Args:
        vectors: `[num_items + 1, hidden]`, of length 1.
        known: Marks the items whose vectors mean something.
        sequences: The log.

    Attributes:
        vectors: For each item number. Their dot products are cosines, about 0 for random items.
        threshold: The cosine from which two items are alike.
    """

    def __init__(self, vectors: np.ndarray, known: np.ndarray, sequences: Sequences) -> None:
        items, users = sequences.items, sequences.users
        steps = np.flatnonzero((users[1:] == users[:-1]) & (items[1:] != items[:-1]))
        steps = np.random.default_rng(0).choice(steps, min(len(steps), _SAMPLED_PAIRS), False)
        pairs = np.stack([items[steps], items[steps + 1]])
        first, second = pairs[:, np.isin(pairs, np.flatnonzero(known)).all(axis=0)]
        count = max(len(first), 1)

        # What an item's popularity alone would predict of its vector says nothing of its kind.
        popularity = np.vander(np.log1p(sequences.counts()), 2)
        vectors = vectors - popularity @ np.linalg.lstsq(popularity[first], vectors[first], None)[0]
        shared = vectors[first].T @ vectors[second] / count
        strengths, directions = np.linalg.eigh(shared + shared.T)
        vectors = vectors @ (directions[:, strengths > 0] * strengths[strengths > 0] ** _POWER)
        self.vectors = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
        typical = np.vdot(self.vectors[first], self.vectors[second]) / count
        self.threshold = _SHARE_OF_TYPICAL * float(typical)
