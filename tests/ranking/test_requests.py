"""Tidying a request, and the filters."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from mrt_tf.data.queries import Query
from mrt_tf.ranking.filters import LOWEST, Filter, top_of_all
from mrt_tf.ranking.places import Places
from mrt_tf.ranking.requests import round_times, tidy
from mrt_tf.ranking.scorer import as_tensors

KNOWN = tf.constant([False, True, True, True, False])


def one(items, times, now):
    return as_tensors(Query(np.array([items]), np.array([times]), np.array([now])))


def plain(query):
    return tuple(values.numpy()[0].tolist() for values in query)


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        pytest.param(([3, 0, 4, 1, 0], [5, 9, 6, 7, 0], 8), ([3, 1], [5, 7], 8), id="unknown"),
        pytest.param(([1, 3, 2], [7, 5, 5], 8), ([3, 2, 1], [5, 5, 7], 8), id="out of order"),
        pytest.param(([1, 2], [5, 9], 8), ([1, 2], [5, 9], 9), id="after now"),
        pytest.param(([1, 2], [7, 5], 0), ([2, 1], [0, 0], 0), id="no now"),
        pytest.param(([1, 2, 3], [7, 0, 5], 8), ([1, 2, 3], [0, 0, 0], 8), id="a time is missing"),
        pytest.param(([1], [-5], -1), ([1], [0], 0), id="negative"),
        pytest.param(([], [], 8), ([0], [0], 8), id="empty"),
    ],
)
def test_tidy(request_, expected):
    assert plain(tidy(one(*request_), KNOWN)) == expected


def test_times_are_rounded_to_the_precision_of_the_log():
    assert plain(round_times(one([0, 1, 2], [0, 13, 29], 32), 10, 53)) == (
        [0, 1, 2],
        [0, 13, 23],
        23,
    )


@pytest.mark.parametrize(
    ("now", "exclude_seen", "expected"), [(8, False, [3, 2, 1]), (7, False, [3, 1]), (8, True, [3])]
)
def test_the_filter_leaves_out_the_basket_and_fills_up_with_nothing(now, exclude_seen, expected):
    keep = Filter(one([1, 2], [5, 7], now), tf.constant(exclude_seen), KNOWN)
    scores, filling = tf.range(5.0)[None], 7 - len(expected)
    for items, best in (keep.best(scores, 7), keep.best(scores, 7, tf.range(5)[None])):
        assert items.numpy().tolist() == [expected + [0] * filling]
        assert best.numpy().tolist() == [expected + [LOWEST] * filling]


@given(arrays("int32", (3, 8), elements=st.integers(0, 5)))
def test_places_agree_with_loops(numbers):
    values = np.arange(1, 25, dtype="float32").reshape(3, 8)
    places, everything = Places(tf.constant(numbers), 6), tf.tile(tf.range(6)[None], [3, 1])
    for reduce, reduced in ((np.sum, places.totals), (np.max, places.maxima)):
        expected = [
            [reduce(values[row, numbers[row] == n], initial=0) * (n > 0) for n in range(6)]
            for row in range(3)
        ]
        assert (
            places.read(reduced(values[..., None]), everything)[..., 0].numpy().tolist() == expected
        )
    last = [[n * (n not in row[i + 1 :]) for i, n in enumerate(row)] for row in numbers.tolist()]
    assert places.distinct.numpy().tolist() == last


@pytest.mark.parametrize("k", [0, 1, 40, 1000, 2000])
def test_the_best_of_all_are_those_of_a_stable_sort(k):
    rng = np.random.default_rng(0)
    scores, mask = rng.integers(60, size=(3, 1234)).astype("float32"), rng.random((3, 1234)) < 0.8
    mask[:, 0] = False
    found = top_of_all(tf.constant(scores), k, tf.constant(mask))[0].numpy()
    for row, items in enumerate(found):
        best = [i for i in np.argsort(-scores[row], kind="stable") if mask[row, i]]
        assert items.tolist() == (best + [0] * k)[:k]
