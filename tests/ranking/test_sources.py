"""The sources' features, worked by hand."""

import dataclasses

import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse

from mrt_tf.data.queries import Query
from mrt_tf.ranking.filters import Filter
from mrt_tf.ranking.new_items import borrow_vectors
from mrt_tf.ranking.scorer import as_tensors
from mrt_tf.ranking.sources import Followers, OwnItems, Titles, Trends
from tests.helpers import sequences_of

START = 1_700_000_000
# Items a to d are numbered 1 to 4, and occur 3, 2, 2 and 1 times, one event a second.
SEQUENCES = dataclasses.replace(
    sequences_of({"u": "abc", "v": "ab", "w": "cad"}), times=(START + np.arange(8)) * 10**9
)
TITLES = sparse.csr_array(np.float32([[0, 0], [1, 0], [0.6, 0.8], [0, 1], [0, 0]]))


def consult(source, items, times, now):
    """Returns the offers, and each feature of items 1 to 4."""
    source.adapt(SEQUENCES)
    query = as_tensors(Query(np.array([items]), np.array([times]), np.array([now])))
    advice = source.advise(query, Filter(query, tf.constant(False), tf.range(5) > 0), 4)
    features = advice.describe(tf.range(1, 5)[None]).numpy()[0].T
    return advice.offers.numpy()[0].tolist(), dict(zip(source.features, features, strict=True))


def test_followers():
    features = consult(Followers(5), [1, 3], [0, 0], 0)[1]
    votes = {name: np.expm1(values) / 100 for name, values in features.items()}
    after_a = np.array([0, 2 / 30**0.5, 0.7 / 30**0.5, 1 / 24**0.5])
    after_c = np.array([1 / 30**0.5, 0, 0, 0.7 / 20**0.5])
    assert votes["after the newest"] == pytest.approx(after_c, abs=1e-5)
    assert votes["after the recent"] == pytest.approx(after_c + 0.75 * after_a, abs=1e-5)
    assert votes["before the newest"] == pytest.approx([0.7 / 30**0.5, 1 / 5, 0, 0], abs=1e-5)


def test_titles():
    offers, features = consult(Titles(5, TITLES), [3, 1], [0, 0], 0)
    assert offers == [2, 1, 3, 0]
    assert features["newest"] == pytest.approx([1, 0.6, 0, 0])
    assert features["recent"] == pytest.approx([1, 1.2, 0.75, 0])
    assert features["closest"] == pytest.approx([1, 0.8, 1, 0])
    assert consult(Titles(5, None), [3, 1], [0, 0], 0)[0] == [0] * 4


def test_own_items():
    offers, features = consult(OwnItems(5), [0, 1, 2, 1, 1, 3], [0, 10, 10, 20, 30, 30], 69)
    assert offers == [1, 3, 2, 0]
    assert np.expm1(features["count"]) == pytest.approx([3, 1, 1, 0])
    assert features["share"] ** 2 == pytest.approx([3 / 4, 1 / 4, 1 / 4, 0])  # Of 3 + 1 visits.
    assert np.expm1(features["visits since"]) == pytest.approx([0, 2, 0, 0])
    assert np.expm1(features["time since"]) == pytest.approx([39, 59, 39, 0], rel=1e-5)
    assert np.exp(features["overdue"]) == pytest.approx([40 / 11, 1, 1, 1], rel=1e-5)


@pytest.mark.parametrize(
    ("now", "counts"), [(START + 4, [2, 1, 1, 0]), (START + 10**8, [3, 2, 2, 1]), (0, [3, 2, 2, 1])]
)
def test_trends_count_only_what_happened_before_now(now, counts):
    features = consult(Trends(5, 8), [0], [0], now)[1]
    shares = (np.array(counts) + 0.3) / (sum(counts) + 1)
    assert np.exp(features["events, half-life inf"]) == pytest.approx(shares, rel=1e-5)
    assert features["no event yet"].tolist() == [count == 0 for count in counts]


def test_trends_halve_with_each_half_life():
    """Each of the eight events is 125 periods."""
    features = consult(Trends(5, 8), [0], [0], 0)[1]
    weights = 0.5 ** np.arange(7, -1, -1)
    shares = (np.bincount(SEQUENCES.items, weights)[1:] + 0.3) / (weights.sum() + 1)
    assert np.exp(features["events, half-life 125"]) == pytest.approx(shares, rel=1e-5)


def test_a_new_item_borrows_from_those_that_share_its_words():
    vectors = np.float32([[9, 9], [2, 0], [9, 9], [0, 2], [9, 9]])
    borrowed = borrow_vectors(vectors, TITLES, np.array([0, 1, 0, 1, 0], bool))
    vectors[2] = 0.7 * 2 * np.array([0.6, 0.8])
    np.testing.assert_allclose(borrowed, vectors, 1e-6)
