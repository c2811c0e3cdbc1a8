"""The items that other users had after, before or together with the history's."""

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
from mrt_tf.ranking.tables import cell_values, strongest_columns

_RELATIONS = ("after", "before", "together", "chance")
_VOTERS = 24
# How much less each voter counts than the one after it.
_DECAYS = {"newest": 0.0, "recent": 0.7, "all": 0.97}
_SHRINKAGE = 3
_MAX_NEIGHBORS, _MAX_CELLS = 64, 2**24
_MAX_GROUP, _MAX_PAIRS = 64, 10**7


class Followers(Source):
    """Keeps each item's closest neighbours. The history's newest items vote for theirs."""

    label = "followers"
    features = tuple(f"{relation} {voters}" for voters in _DECAYS for relation in _RELATIONS)
    num_offers = 50

    def __init__(self, size: int) -> None:
        super().__init__()
        width = min(size, _MAX_NEIGHBORS, max(8, _MAX_CELLS // size))
        self.neighbors = self.add_table(size, width, dtype="int32")
        self.affinities = self.add_table(size, width, len(_RELATIONS))

    def adapt(self, sequences: Sequences) -> None:
        scale = sparse.diags_array((sequences.counts() + _SHRINKAGE) ** -0.5, dtype=np.float32)
        pairs = following(sequences)
        after = scale @ pairs @ scale
        before, together = after.T.tocsr(), _together(sequences)
        neighbors = strongest_columns(after + before / 2 + together / 2, self.neighbors.shape[1])
        relations = after, before, together, scale @ scale @ pairs
        self.neighbors.assign(neighbors)
        self.affinities.assign(np.stack([cell_values(m, neighbors) for m in relations], axis=-1))

    def advise(self, query: Query, keep: Filter, count: Tensor) -> Advice:
        voters = newest_first(query.items, _VOTERS)
        decays = np.float32(list(_DECAYS.values())) ** np.arange(_VOTERS, dtype="float32")[:, None]
        say = tf.constant(decays)[: tf.shape(voters)[1]]
        places = Places(merge_axes(rows(self.neighbors, voters)), self.neighbors.shape[0])
        affinities = rows(self.affinities, voters)
        votes = tf.concat([affinities * say[:, None, i : i + 1] for i in range(len(_DECAYS))], -1)
        totals = places.totals(merge_axes(votes))
        priorities = (
            totals[..., 4] + 0.5 * totals[..., 5] + 0.3 * totals[..., 6] + 0.1 * totals[..., 10]
        )

        def describe(items: Tensor) -> Tensor:
            return tf.math.log(1 + 100 * places.read(totals, items))

        return Advice(keep.best(priorities, count, places.distinct)[0], describe)


def _together(sequences: Sequences) -> sparse.csr_array:
    """The cosines between items, by the stretches of one user's events that they share."""
    stretch = int(np.clip(_MAX_PAIRS // len(sequences), 4, _MAX_GROUP))
    groups = np.cumsum(sequences.before() % stretch == 0) - 1
    shape = sequences.num_items + 1, groups[-1] + 1
    members = sparse.csr_array((np.ones(len(groups), np.float32), (sequences.items, groups)), shape)
    sizes = np.diff(members.indptr)
    members.data = np.repeat((sizes + _SHRINKAGE) ** -0.5, sizes).astype(np.float32)
    cosines = members @ members.T
    return cosines - sparse.diags_array(cosines.diagonal())
