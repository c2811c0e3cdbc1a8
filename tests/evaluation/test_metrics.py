import math

import numpy as np
import pytest

from mrt_tf.evaluation import metrics

RANKS = np.array([1, 3, 7, 15, np.inf])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("recall@5", [1, 1, 0, 0, 0]),
        ("recall@20", [1, 1, 1, 1, 0]),
        ("mrr@10", [1, 1 / 3, 1 / 7, 0, 0]),
        ("ndcg@20", [1, 1 / 2, 1 / 3, 1 / 4, 0]),
    ],
)
def test_gains(metric, expected):
    np.testing.assert_allclose(metrics.gains(RANKS, metric), expected)
    np.testing.assert_allclose(metrics.gains(np.stack([RANKS] * 2), metric), [expected] * 2)


def test_the_cutoff_is_inclusive():
    assert metrics.gains(np.array([10, 10.5, 11]), "recall@10").tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("recall@5", [2 / 3, 5 / 6]),
        ("mrr@5", [1 / 3, 1]),
        # The ideal list for three items is worth 1 + 0.6309 + 1/2; six items fill all five places.
        ("ndcg@5", [(1 / 2 + 0.4307) / 2.1309, 1]),
    ],
)
def test_a_case_may_want_several_items(metric, expected):
    ranks, cases = np.array([4, np.inf, 3, 1, 2, 3, 4, 5, 6]), np.array([2] * 3 + [7] * 6)
    np.testing.assert_allclose(metrics.gains(ranks, metric, cases), expected, rtol=1e-4)


def test_summarize():
    assert metrics.summarize(RANKS) == pytest.approx(
        {
            **{"recall@5": 2 / 5, "recall@10": 3 / 5, "recall@20": 4 / 5},
            **{"mrr@5": 4 / 15, "mrr@10": 31 / 105, "mrr@20": 54 / 175},
            **{"ndcg@5": 3 / 10, "ndcg@10": 11 / 30, "ndcg@20": 5 / 12},
        }
    )


def test_margin_with_one_event_a_user_is_the_textbook_one():
    # s² = 1/3 and n = 4.
    margin = metrics.margin(np.array([1.0, 1, 0, 0]), np.arange(4))
    assert margin == pytest.approx(1.96 / math.sqrt(12), rel=1e-4)


def test_repeating_a_users_events_does_not_narrow_the_margin():
    values, users = np.tile([1.0, 1, 0, 0], 5), np.tile([70, 3, 9, 12], 5)
    assert metrics.margin(values, users) == pytest.approx(1.96 / math.sqrt(12), rel=1e-4)


def test_margin_with_unequal_users():
    # The mean is 3/4, so the users' residuals sum to 3/4 and -3/4: sqrt(2 · 9/8) / 4 = 3/8.
    margin = metrics.margin(np.array([1.0, 1, 1, 0]), np.array([0, 0, 0, 1]))
    assert margin == pytest.approx(1.96 * 3 / 8, rel=1e-4)


def test_one_user_has_no_margin():
    assert math.isnan(metrics.margin(np.array([1.0, 0]), np.array([4, 4])))


def test_paired_p_value_compares_user_means():
    # Differences of 1, 2 and 3 give t² = 12; with two degrees of freedom p = 1 - t / sqrt(t² + 2).
    values, others = np.array([1.0, 3, 3, 4]), np.ones(4)
    p_value = metrics.paired_p_value(values, others, np.array([5, 5, 8, 2]))
    assert p_value == pytest.approx(1 - math.sqrt(12 / 14))


def test_no_evidence_gives_a_p_value_of_one():
    values = np.array([0.5, 0, 1])
    assert metrics.paired_p_value(values, values, np.arange(3)) == 1.0
    assert metrics.paired_p_value(values, np.zeros(3), np.zeros(3)) == 1.0
