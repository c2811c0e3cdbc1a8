"""What is selling at the moment of the request."""

import numpy as np
import pandas as pd
import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.filters import Filter, top_of_all
from mrt_tf.ranking.sources.base import Advice, Source, floats, is_repeat, newest_first, rows

# The log is cut into periods with equally many events, so that its own pace sets the time scale.
_PERIODS = 1000
# Which events are counted, and after how many periods one counts half.
_COUNTS = (
    *(("events", half_life) for half_life in (1, 5, 25, 125, np.inf)),
    *(("first orders", half_life) for half_life in (5, 50)),
    ("first visits", 50),
)
_RATES = np.log(2) / np.array([half_life for _, half_life in _COUNTS])
_SMOOTHING = 0.3
# So many of the history's newest items show what the user likes.
_COMPARED = 12


class Trends(Source):
    """Keeps each item's decayed counts at the end of every period in which it had an event.

    A request reads those of the periods that ended before `now`. After the log's end, or with no
    `now`, it reads the last, so nothing fades while a model waits for its update.
    """

    label = "trends"
    features = (
        *(f"{kind}, half-life {half_life}" for kind, half_life in _COUNTS),
        *("age", "idle", "no event yet", "all events"),
        *("unlike the history in rise", "unlike in age", "unlike in all events"),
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
        ends = tf.convert_to_tensor(self.ends.value)
        period = tf.searchsorted(ends, query.now, out_type=tf.int64)
        period = tf.where((query.now == 0) | (query.now >= ends[-1]), np.int64(_PERIODS), period)
        period = period[:, None]

        newest = newest_first(query.items, _COMPARED)
        real = floats(newest > 0)[..., None]
        say = tf.math.divide_no_nan(real, tf.reduce_sum(real, axis=1, keepdims=True))

        def describe(items: Tensor) -> Tensor:
            features, traits = self._standing(tf.concat([items, newest], axis=1), period)
            count = tf.shape(items)[1]
            # Some users keep to what is new, rising or well known, and others avoid it.
            usual = tf.reduce_sum(say * traits[:, count:], axis=1, keepdims=True)
            unlike = tf.abs(traits - usual) * real[:, :1]
            return tf.concat([*features, unlike], axis=-1)[:, :count]

        # Some of the hottest items will be filtered out for each row, so take more than enough.
        hottest, heat = top_of_all(self.heat.value[None], 4 * count, keep.allowed)
        hottest = tf.tile(hottest, [tf.shape(period)[0], 1])
        return Advice(keep.best(heat, count, hottest)[0], describe)

    def _standing(self, items: Tensor, period: Tensor) -> tuple[list[Tensor], Tensor]:
        """Returns the items' features at the end of each row's period, and their three traits."""
        keys = tf.convert_to_tensor(self.keys.value)
        wanted = tf.cast(items, tf.int64) * (_PERIODS + 1) + period
        places = tf.searchsorted(keys, tf.reshape(wanted, [-1]), "right") - 1
        places = tf.reshape(places, tf.shape(items))
        idle = floats(wanted - tf.gather(keys, places))
        counts = rows(self.counts, places) * tf.exp(idle[..., None] * -np.float32(_RATES))
        shares = tf.math.log((counts + _SMOOTHING) / (rows(self.totals, period) + 1))
        age = tf.math.log1p(tf.nn.relu(floats(period) + 1 - rows(self.first_periods, items)))
        overall = rows(self.shares, items)
        others = tf.stack([age, tf.math.log1p(idle), floats(age == 0), overall], axis=-1)
        rise = shares[..., _COUNTS.index(("events", 25))] - overall
        return [shares, others], tf.stack([rise, age, overall], axis=-1)


def recency(sequences: Sequences, *half_lives: float) -> np.ndarray:
    """A weight for each event: a sum of terms that halve every so many periods back."""
    back = _PERIODS - np.arange(_PERIODS + 1)
    weights = sum(0.5 ** (back / each) * half_lives[0] / each for each in half_lives)
    return np.take(weights, _periods(sequences.seconds)[1])


def recent_shares(sequences: Sequences) -> np.ndarray:
    """Each item's share of the events, of which the newest few percent count most."""
    counts = np.bincount(sequences.items, recency(sequences, 5, 25, 125), sequences.num_items + 1)
    return counts / counts.sum()


def _periods(seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns when each period ends, and each event's period, from 1. Ties are never parted."""
    ends = np.sort(seconds)[(np.arange(1, _PERIODS + 1) * len(seconds) - 1) // _PERIODS]
    return ends, np.searchsorted(ends, ends, "right")[np.searchsorted(ends, seconds)]
