"""The network's own opinion."""

from collections.abc import Callable

import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.filters import Filter
from mrt_tf.ranking.sources.base import Advice, Source, floats


class Network(Source):
    """Offers what the network scores highest, or the popular items for an empty history."""

    label = "network"
    features = ("log probability", "distance from the best", "odds against the best")
    num_offers = 80

    def __init__(self, scores: Callable[[Query], Tensor]) -> None:
        super().__init__()
        self.scores = scores

    def advise(self, query: Query, keep: Filter, count: Tensor) -> Advice:
        scores = self.scores(query)
        best = tf.reduce_max(scores, axis=1, keepdims=True)
        spread = tf.math.log(tf.reduce_sum(tf.exp(scores - best), axis=1, keepdims=True))
        has_history = floats(query.items[:, -1:, None] > 0)

        def describe(items: Tensor) -> Tensor:
            behind = tf.gather(scores, items, batch_dims=1) - best
            lift = behind - spread + tf.math.log(floats(tf.size(keep.allowed)))
            return has_history * tf.stack([lift, behind, tf.exp(behind)], axis=-1)

        return Advice(keep.best(scores, count)[0], describe)
