"""Where an item's vector starts: near those of the items that occur near it."""

import numpy as np

from mrt_tf.data.cooccurrence import cooccurrence_vectors, neighbour_vectors
from mrt_tf.data.sequences import Sequences
from mrt_tf.models import NextItemModel

FIRST_NORM = 0.8


def start_items(model: NextItemModel, sequences: Sequences, seed: int) -> None:
    """Places the items that have their first events in `sequences`. It saves the first epochs."""
    known, occurs = model.frequencies.numpy() > 0, sequences.counts() > 0
    if not (new := occurs & ~known).any():
        return
    table = model.items.embeddings.numpy()
    if known.any():
        length = np.linalg.norm(table[known], axis=1).mean()
        table[new] += 0.5 * length * neighbour_vectors(sequences, table * known[:, None], new)
    else:
        table[new] = FIRST_NORM * cooccurrence_vectors(sequences, table.shape[1], seed)[new]
    model.items.embeddings.assign(table)
