"""What the user has had before, how often and how long ago."""

import numpy as np
import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.filters import Filter
from mrt_tf.ranking.places import Places
from mrt_tf.ranking.sources.base import Advice, Source, floats, is_repeat, rows
from mrt_tf.ranking.sources.request import ages, visits_back

# How much less each visit counts than the one after it.
_DECAYS = (1.0, 0.95, 0.7)
# An item's reorder rate starts from so many events at the whole log's rate.
_PRIOR_EVENTS = 10


class OwnItems(Source):
    """Reads all of the history. It keeps only how often each item is had again."""

    label = "own items"
    features = (
        *("seen", "count", "recent count", "newest count"),
        *("share", "recent share", "newest share"),
        *("newest", "events since", "visits since", "time since", "overdue", "distance from due"),
        *("seen reorder rate", "reorder rate"),
    )
    num_offers = 60

    def __init__(self, size: int) -> None:
        super().__init__()
        self.reorder_rates = self.add_table(size, 1)

    def adapt(self, sequences: Sequences) -> None:
        repeats = is_repeat(sequences)
        usual = (repeats.sum() + 1) / len(sequences)
        counts = np.bincount(sequences.items, repeats, sequences.num_items + 1)
        rates = (counts + _PRIOR_EVENTS * usual) / (sequences.counts() + _PRIOR_EVENTS)
        self.reorder_rates.assign(np.log(rates / usual)[:, None])

    def advise(self, query: Query, keep: Filter, count: Tensor) -> Advice:
        places = Places(query.items, self.reorder_rates.shape[0])
        begins, back = visits_back(query)
        say = tf.exp(back[..., None] * np.log(_DECAYS, dtype=np.float32))
        counts = places.totals(say)
        shares = counts / (tf.reduce_sum(say * begins[..., None], axis=1, keepdims=True) + 1)

        # An item's place is its newest event, so these are about that one.
        age, real = ages(query), floats(query.items > 0)
        events_since = tf.cumsum(real, axis=1, reverse=True)
        span = places.maxima(age[..., None])[..., 0] - age
        interval = span / tf.maximum(counts[..., 0] - 1, 1)
        overdue = floats(span > 0) * (tf.math.log1p(age) - tf.math.log1p(interval))
        since = [
            floats(back == 0),
            tf.math.log(events_since),
            tf.math.log1p(back),
            tf.math.log1p(age),
        ]
        values = [
            real[..., None],
            tf.math.log1p(counts),
            tf.sqrt(shares),
            tf.stack([*since, overdue, tf.abs(overdue)], axis=-1),
            rows(self.reorder_rates, query.items),
        ]

        def describe(items: Tensor) -> Tensor:
            own = places.read(tf.concat(values, axis=-1), items)
            return tf.concat([own, rows(self.reorder_rates, items)], axis=-1)

        priorities = counts[..., 1] + counts[..., 2] + 0.5 / events_since
        return Advice(keep.best(priorities, count, places.distinct)[0], describe)
