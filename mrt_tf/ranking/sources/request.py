"""What kind of request it is. The ranker weighs the other sources by this."""

import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.filters import Filter, in_basket
from mrt_tf.ranking.places import Places
from mrt_tf.ranking.sources.base import Advice, Source, floats


def ages(query: Query) -> Tensor:
    """The seconds from each event to the request, or 0."""
    return floats(query.now[:, None] - query.times) * floats(query.times > 0)


def visits_back(query: Query) -> tuple[Tensor, Tensor]:
    """Returns 1 for each event that begins a visit, and how many visits follow each event's.

    A visit is all that happened at one moment. Without times, every event is one.
    """
    previous = tf.pad(query.times, [[0, 0], [1, 0]])[:, :-1]
    begins = floats((query.items > 0) & ((query.times != previous) | (query.times == 0)))
    return begins, tf.cumsum(begins, axis=1, exclusive=True, reverse=True)


class Request(Source):
    """Offers nothing, and describes every item alike."""

    label = "request"
    features = (
        *("empty", "timed", "in a basket", "repeat share", "has now"),
        *("events", "visits", "basket size", "time since newest", "time since oldest"),
        "time since training",
    )
    num_offers = 0

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.newest_event = size, self.add_table(dtype="int64")

    def adapt(self, sequences: Sequences) -> None:
        self.newest_event.assign(sequences.seconds.max())

    def advise(self, query: Query, keep: Filter, count: Tensor) -> Advice:
        marks = query.items > 0, Places(query.items, self.size).distinct > 0, in_basket(query)
        events, distinct, basket = (tf.reduce_sum(floats(mark), axis=1) for mark in marks)
        visits, age = tf.reduce_sum(visits_back(query)[0], axis=1), ages(query)
        stale = tf.nn.relu(floats(query.now - self.newest_event.value)) / 3600
        flags = [events == 0, query.times[:, -1] > 0, basket > 0]
        plain = [*map(floats, flags), (events - distinct) / (events + 1), floats(query.now > 0)]
        sizes = [events, visits, basket, age[:, -1], tf.reduce_max(age, axis=1), stale]
        values = tf.concat([tf.stack(plain, axis=1), tf.math.log1p(tf.stack(sizes, axis=1))], 1)

        def describe(items: Tensor) -> Tensor:
            return tf.tile(values[:, None], [1, tf.shape(items)[1], 1])

        return Advice(query.items[:, :0], describe)
