"""Ranking metrics and their uncertainty, from the 1-based rank of each wanted item."""

import numpy as np

CUTOFFS = (5, 10, 20)
METRICS = tuple(f"{name}@{cutoff}" for name in ("recall", "mrr", "ndcg") for cutoff in CUTOFFS)
#: The metric that stops training, chooses settings and leads the report.
MAIN_METRIC = "ndcg@10"

_NORMAL_QUANTILE_95 = 1.959964


def gains(ranks: np.ndarray, metric: str, cases: np.ndarray | None = None) -> np.ndarray:
    """Each case's value of a metric such as `"ndcg@10"`.

    Args:
        ranks: The rank of each wanted item, along the last axis; `inf` for a miss.
        metric: One of `METRICS`.
        cases: The case of each wanted item, in rising order. By default each is its own.
    """
    name, cutoff = metric.split("@")
    ranks = np.where(np.asarray(ranks) <= int(cutoff), np.asarray(ranks, np.float64), np.inf)
    cases = np.arange(ranks.shape[-1]) if cases is None else cases
    _, starts, sizes = np.unique(cases, return_index=True, return_counts=True)
    if name == "recall":
        return np.add.reduceat(np.isfinite(ranks).astype(float), starts, axis=-1) / sizes
    if name == "mrr":
        return np.maximum.reduceat(1 / ranks, starts, axis=-1)
    ideal = np.cumsum(1 / np.log2(np.arange(int(cutoff)) + 2))[np.minimum(sizes, int(cutoff)) - 1]
    return np.add.reduceat(1 / np.log2(ranks + 1), starts, axis=-1) / ideal


def summarize(ranks: np.ndarray, cases: np.ndarray | None = None) -> dict[str, float]:
    """The mean of every metric in `METRICS` over the cases."""
    return {metric: float(gains(ranks, metric, cases).mean()) for metric in METRICS}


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
