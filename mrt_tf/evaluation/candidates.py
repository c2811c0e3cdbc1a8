"""The negatives of the sampled metrics."""

import numpy as np

from mrt_tf.data.sequences import Sequences, spans

NUM_NEGATIVES = 100
_DRAWS = 160
_BLOCK_CELLS = 2**20


def popularity_negatives(
    sequences: Sequences, users: np.ndarray, known: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draws distinct items by popularity, from outside each user's whole sequence.

    Returns:
        `[len(users), NUM_NEGATIVES]` item numbers that `known` marks, padded with 0 where the
        catalogue has too few.
    """
    pool = sequences.items[known[sequences.items]]
    draws = pool[rng.integers(len(pool), size=(len(users), _DRAWS))]
    blocks = np.cumsum(np.diff(sequences.offsets)[users] + _DRAWS) // _BLOCK_CELLS
    cuts = np.flatnonzero(np.diff(blocks)) + 1
    parts = zip(np.split(users, cuts), np.split(draws, cuts), strict=True)
    negatives = np.concatenate([_first_usable(sequences, *part) for part in parts])

    # Where chance gave too few, go on drawing without replacement from what is left.
    counts = np.bincount(pool, minlength=sequences.num_items + 1)
    for row in np.flatnonzero(negatives[:, -1] == 0):
        have = np.count_nonzero(negatives[row])
        left = counts.copy()
        left[negatives[row]] = 0
        left[sequences.items[slice(*sequences.offsets[users[row] : users[row] + 2])]] = 0
        if more := min(NUM_NEGATIVES - have, np.count_nonzero(left)):
            negatives[row, have : have + more] = rng.choice(
                len(left), more, False, left / left.sum()
            )
    return negatives


def _first_usable(sequences: Sequences, users: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Keeps each row's first draws that neither repeat one nor belong to its user."""
    rows, events = spans(sequences.offsets[users], sequences.offsets[users + 1])
    # One sort finds repeats and owned items alike: an item's first place is 0 if it is owned.
    stride, places = sequences.num_items + 1, _DRAWS + 1
    drawn = (np.arange(len(users))[:, None] * stride + draws) * places + np.arange(1, places)
    keys = np.sort(np.append(drawn, (rows * stride + sequences.items[events]) * places))
    pairs, place = np.divmod(keys, places)
    first = np.append(True, pairs[1:] != pairs[:-1])
    usable = np.zeros((len(users), places), bool)
    usable[pairs[first] // stride, place[first]] = True
    order = np.argsort(~usable[:, 1:], axis=1, kind="stable")[:, :NUM_NEGATIVES]
    return np.take_along_axis(draws * usable[:, 1:], order, axis=1)
