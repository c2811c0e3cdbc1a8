"""The items that other users had soon after or before the history's, in one basket or not."""

import numpy as np
import tensorflow as tf
from scipy import sparse

from mrt_tf.data.cooccurrence import following
from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.filters import Filter
from mrt_tf.ranking.places import Places
from mrt_tf.ranking.sources.base import Advice, Source, merge_axes, newest_first, rows
from mrt_tf.ranking.sources.trends import recency
from mrt_tf.ranking.tables import cell_values, strongest_columns

# Each relation, and what it counts for when neighbours and offers are chosen.
_RELATIONS = {"after": 1.0, "before": 0.5, "after, lately": 0.5}
# The newest items vote for their neighbours, each counting less than the one after it.
_VOTERS, _DECAY = 12, 0.75
_SHRINKAGE = 3
_HALF_LIFE = 100
_MAX_NEIGHBORS, _MAX_CELLS = 50, 2**24


class Followers(Source):
    """Keeps each item's closest neighbours; fewer of them in a very large catalogue."""

    label = "followers"
    features = tuple(f"{name} the {who}" for who in ("recent", "newest") for name in _RELATIONS)
    num_offers = 50

    def __init__(self, size: int) -> None:
        super().__init__()
        width = min(_MAX_NEIGHBORS, max(8, _MAX_CELLS // size))
        self.neighbors = self.add_table(size, width, dtype="int32")
        self.affinities = self.add_table(size, width, len(_RELATIONS))

    def adapt(self, sequences: Sequences) -> None:
        scale = sparse.diags_array((sequences.counts() + _SHRINKAGE) ** -0.5, dtype=np.float32)
        after = scale @ following(sequences) @ scale
        lately = following(sequences, recency(sequences, _HALF_LIFE))
        lately = sparse.diags_array(1 / (lately.sum(axis=1) + _SHRINKAGE)) @ lately
        relations = after, after.T.tocsr(), lately
        closeness = sum(w * m for w, m in zip(_RELATIONS.values(), relations, strict=True))
        neighbors = strongest_columns(closeness, self.neighbors.shape[1])
        self.neighbors.assign(neighbors)
        self.affinities.assign(np.stack([cell_values(m, neighbors) for m in relations], axis=-1))

    def advise(self, query: Query, keep: Filter, count: Tensor) -> Advice:
        voters = newest_first(query.items, _VOTERS)
        back = tf.range(tf.shape(voters)[1], dtype=tf.float32)[:, None, None]
        affinities = rows(self.affinities, voters)
        votes = tf.concat([affinities * _DECAY**back, affinities * 0.0**back], axis=-1)
        places = Places(merge_axes(rows(self.neighbors, voters)), self.neighbors.shape[0])
        totals = places.totals(merge_axes(votes))
        closeness = tf.reduce_sum(totals[..., : len(_RELATIONS)] * [*_RELATIONS.values()], axis=-1)

        def describe(items: Tensor) -> Tensor:
            return tf.math.log(1 + 100 * places.read(totals, items))

        return Advice(keep.best(closeness, count, places.distinct)[0], describe)
