"""What is selling at the moment of the request."""

import numpy as np
import pandas as pd
import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.filters import LOWEST, Filter, top_items
from mrt_tf.ranking.sources.base import Advice, Source, floats, is_repeat, rows

# The log is cut into periods with equally many events, so that its own pace sets the time scale.
_PERIODS = 1000
# Which events are counted, and after how many periods one counts half.
_COUNTS = (
    *(("events", half_life) for half_life in (1, 5, 25, 125, np.inf)),
    *(("first orders", half_life) for half_life in (5, 50)),
    *(("first visits", half_life) for half_life in (10, 100)),
)
_RATES = np.log(2) / np.array([half_life for _, half_life in _COUNTS])
_SMOOTHING = 0.3


class Trends(Source):
    """Keeps each item's decayed counts at the end of every period in which it had an event.

    A request reads those of the periods that ended before `now`. After the log's end, or with no
    `now`, it reads the last, so nothing fades while a model waits for its update.
    """

    label = "trends"
    features = (
        *(f"{kind}, half-life {half_life}" for kind, half_life in _COUNTS),
        *("age", "idle", "no event yet", "all events"),
    )
    num_offers = 60

    def __init__(self, size: int, num_events: int) -> None:
        super().__init__()
        capacity = size + min(num_events, size * _PERIODS)
        self.ends = self.add_table(_PERIODS, dtype="int64")
        # A key is an item and a period. Every item has one for period 0, before all events.
        self.keys = self.add_table(capacity, dtype="int64")
        self.counts = self.add_table(capacity, len(_COUNTS))
        self.totals = self.add_table(_PERIODS + 1, len(_COUNTS))
        self.first_periods, self.shares, self.heat = (self.add_table(size) for _ in range(3))

    def adapt(self, sequences: Sequences) -> None:
        size, seconds = sequences.num_items + 1, sequences.seconds
        ends, periods = _periods(seconds)
        first_visit = sequences.before() == 0
        if sequences.has_clock:
            first_visit = seconds == seconds[sequences.offsets[sequences.users]]
        kinds = {"events": None, "first orders": ~is_repeat(sequences), "first visits": first_visit}
        keys = np.append(sequences.items, np.arange(size)) * (_PERIODS + 1)
        keys[: len(periods)] += periods
        keys, places = np.unique(keys, return_inverse=True)
        items, key_periods = np.divmod(keys, _PERIODS + 1)

        counts = np.zeros(self.counts.shape, np.float32)
        totals = np.zeros(self.totals.shape, np.float32)
        for index, ((kind, _), rate) in enumerate(zip(_COUNTS, _RATES, strict=True)):
            # Counting later events for more is the same as decaying earlier ones.
            growth = np.exp(rate * (np.arange(_PERIODS + 1) - _PERIODS / 2))
            new = np.bincount(places[: len(periods)], kinds[kind], len(keys)) * growth[key_periods]
            counts[: len(keys), index] = (
                pd.Series(new).groupby(items).cumsum() / growth[key_periods]
            )
            totals[:, index] = np.cumsum(np.bincount(key_periods, new, _PERIODS + 1)) / growth
        first_periods = np.full(size, _PERIODS + 1)
        np.minimum.at(first_periods, sequences.items, periods)

        self.ends.assign(ends)
        self.keys.assign(np.append(keys, np.full(len(counts) - len(keys), size * (_PERIODS + 1))))
        self.counts.assign(counts)
        self.totals.assign(totals)
        self.first_periods.assign(first_periods)
        self.shares.assign(np.log((sequences.counts() + _SMOOTHING) / len(sequences)))
        self.heat.assign(recent_shares(sequences))

    def advise(self, query: Query, keep: Filter, count: Tensor) -> Advice:
        ends, keys = tf.convert_to_tensor(self.ends.value), tf.convert_to_tensor(self.keys.value)
        period = tf.searchsorted(ends, query.now, out_type=tf.int64)
        period = tf.where((query.now == 0) | (query.now >= ends[-1]), np.int64(_PERIODS), period)
        period = period[:, None]

        def describe(items: Tensor) -> Tensor:
            wanted = tf.cast(items, tf.int64) * (_PERIODS + 1) + period
            places = tf.searchsorted(keys, tf.reshape(wanted, [-1]), "right") - 1
            places = tf.reshape(places, tf.shape(items))
            idle = floats(wanted - tf.gather(keys, places))
            counts = rows(self.counts, places) * tf.exp(idle[..., None] * -np.float32(_RATES))
            shares = tf.math.log((counts + _SMOOTHING) / (rows(self.totals, period) + 1))
            age = floats(period) + 1 - rows(self.first_periods, items)
            times = [tf.math.log1p(tf.nn.relu(age)), tf.math.log1p(idle), floats(age <= 0)]
            return tf.concat([shares, tf.stack([*times, rows(self.shares, items)], -1)], axis=-1)

        # Some of the hottest items will be filtered out for each row, so take more than enough.
        heat = tf.where(keep.allowed, self.heat.value, LOWEST)[None]
        hottest, heat = top_items(heat, 4 * count)
        hottest = tf.tile(hottest, [tf.shape(period)[0], 1])
        return Advice(keep.best(heat, count, hottest)[0], describe)


def recent_shares(sequences: Sequences) -> np.ndarray:
    """Each item's share of the events, of which the newest few percent count most."""
    back = _PERIODS - _periods(sequences.seconds)[1]
    weights = sum(0.5 ** (back / half_life) / half_life for half_life in (5, 25, 125))
    counts = np.bincount(sequences.items, weights, sequences.num_items + 1)
    return counts / counts.sum()


def _periods(seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns when each period ends, and each event's period, from 1. Ties are never parted."""
    ends = np.sort(seconds)[(np.arange(1, _PERIODS + 1) * len(seconds) - 1) // _PERIODS]
    return ends, np.searchsorted(ends, ends, "right")[np.searchsorted(ends, seconds)]
