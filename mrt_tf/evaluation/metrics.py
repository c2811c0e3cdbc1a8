"""Ranking metrics and their uncertainty, from the 1-based rank of each held-out event."""

from collections.abc import Callable

import numpy as np

_GAIN_AT_RANK: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "recall": np.ones_like,
    "mrr": lambda ranks: 1 / ranks,
    "ndcg": lambda ranks: 1 / np.log2(ranks + 1),
}
METRICS = tuple(f"{name}@{cutoff}" for name in _GAIN_AT_RANK for cutoff in (5, 10, 20))

_NORMAL_QUANTILE_95 = 1.959964


def gains(ranks: np.ndarray, metric: str) -> np.ndarray:
    """Each event's value of a metric such as `"ndcg@10"`. A miss has rank `inf`."""
    name, cutoff = metric.split("@")
    ranks = np.asarray(ranks, dtype=np.float64)
    return np.where(ranks <= int(cutoff), _GAIN_AT_RANK[name](ranks), 0.0)


def summarize(ranks: np.ndarray) -> dict[str, float]:
    """The mean of every metric in `METRICS` over the events."""
    return {metric: float(gains(ranks, metric).mean()) for metric in METRICS}


def margin(values: np.ndarray, users: np.ndarray) -> float:
    """Half the width of the 95% interval of the mean of `values`, clustered by user.

    One user's events are not independent, so the standard error sums residuals within each
    user first. With one event a user this is the usual 1.96 s / sqrt(n). It is `nan` for
    fewer than two users, who show no spread.
    """
    residuals = _sum_by_user(values - np.mean(values), users)
    if len(residuals) < 2:
        return float("nan")
    standard_error = np.sqrt(len(residuals) * residuals.var(ddof=1)) / len(values)
    return float(_NORMAL_QUANTILE_95 * standard_error)


def paired_p_value(values: np.ndarray, others: np.ndarray, users: np.ndarray) -> float:
    """The two-sided p-value of a paired t-test on each user's mean of two models' values.

    It is 1.0 where there is no evidence of a difference: equal means, or a single user.
    """
    from scipy import stats  # Slow to import, and only comparisons need it.

    differences = _sum_by_user(values - others, users) / _sum_by_user(np.ones(len(users)), users)
    if len(differences) < 2 or not differences.any():
        return 1.0
    return float(stats.ttest_1samp(differences, 0.0).pvalue)


def _sum_by_user(values: np.ndarray, users: np.ndarray) -> np.ndarray:
    return np.bincount(np.unique(users, return_inverse=True)[1], weights=values)
