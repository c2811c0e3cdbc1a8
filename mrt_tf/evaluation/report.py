"""A run's results as one self-contained HTML page."""

from dataclasses import dataclass

import jinja2
import numpy as np

from mrt_tf.evaluation import charts
from mrt_tf.evaluation.metrics import METRICS, gains, margin

_GROUP_METRIC = "ndcg@10"
_GROUP_QUANTILES = (0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True)
class Example:
    """One user's history and what the model makes of it.

    Attributes:
        history: Item labels, oldest first; at most 20.
        recommendations: Item labels, best first.
        attention: `[preferences, len(history)]`, with rows that sum to at most 1; `None` for a
            model without preferences.
    """

    history: list[str]
    recommendations: list[str]
    attention: np.ndarray | None


@dataclass(frozen=True)
class Report:
    """Everything that the page shows.

    Attributes:
        architecture: The model's name.
        data: The rows of the data summary, label to value.
        notes: How the log was read, and the protocol.
        settings: The run's options.
        curves: For each training stage, one dict an epoch with "loss", its terms and, for some
            stages, "valid_ndcg@10".
        ranks: By split ("valid", "test", "test_refit") and then by candidates ("sampled",
            "full"), the 1-based rank of each held-out event; `inf` for a miss.
        popularity_ranks: The same for the popularity baseline.
        users: By split, the user index of each held-out event.
        history_lengths: For each "test" event, the length of the history before it.
        target_counts: For each "test" event, how often its item occurs in training.
        coverage: By model name, the share of the catalogue that is in some user's top 10.
        examples: A few users' recommendations.
    """

    architecture: str
    data: dict[str, str]
    notes: list[str]
    settings: dict[str, object]
    curves: dict[str, list[dict[str, float]]]
    ranks: dict[str, dict[str, np.ndarray]]
    popularity_ranks: dict[str, dict[str, np.ndarray]]
    users: dict[str, np.ndarray]
    history_lengths: np.ndarray
    target_counts: np.ndarray
    coverage: dict[str, float]
    examples: list[Example]


def render_report(report: Report) -> str:
    """The page, which runs no scripts and fetches nothing. Write it out as UTF-8."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mrt_tf.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    scores = {split: _scores(report, split) for split in report.ranks if len(report.users[split])}
    return environment.get_template("report.html.jinja").render(
        report=report,
        metrics=METRICS,
        scores=scores,
        curve_charts=_curve_charts(report.curves),
        group_charts=_group_charts(report) if "test" in scores else {},
        model_color=charts.MODEL_COLOR,
        baseline_color=charts.BASELINE_COLOR,
    )


def _estimate(ranks: np.ndarray, users: np.ndarray, metric: str) -> tuple[float, float]:
    """A metric's mean and the margin of its 95% interval."""
    values = gains(ranks, metric)
    return float(values.mean()), margin(values, users)


def _scores(report: Report, split: str) -> dict[str, dict[str, list[tuple[float, float]]]]:
    """By candidates and then by metric, the model's estimate and the baseline's."""
    return {
        candidates: {
            metric: [
                _estimate(ranks[split][candidates], report.users[split], metric)
                for ranks in (report.ranks, report.popularity_ranks)
            ]
            for metric in METRICS
        }
        for candidates in sorted(report.ranks[split])
    }


def _curve_charts(curves: dict[str, list[dict[str, float]]]) -> dict[str, str]:
    """By caption, each stage's losses and, on a scale of their own, its validation scores."""
    panels = {}
    for stage, epochs in curves.items():
        names = dict.fromkeys(name for logs in epochs for name in logs)
        validation = [name for name in names if name.startswith("valid_")]
        losses = [name for name in names if name not in validation]
        for kind, shown in (("training loss", losses), ("validation", validation)):
            if shown:
                panels[f"{stage}: {kind}"] = charts.curve_chart(epochs, shown)
    return panels


def _group_charts(report: Report) -> dict[str, str]:
    return {
        "By history length": _group_chart(
            report, report.history_lengths, "Events in the user's history"
        ),
        "By item popularity": _group_chart(
            report, report.target_counts, "Training events of the held-out item"
        ),
    }


def _group_chart(report: Report, counts: np.ndarray, axis_label: str) -> str:
    """Test accuracy in up to five groups of similar size. Equal counts share a group."""
    bounds = np.quantile(counts, _GROUP_QUANTILES, method="lower")
    group_ids = np.searchsorted(bounds, counts)
    groups = [group_ids == group_id for group_id in np.unique(group_ids)]
    users = report.users["test"]
    model, baseline = (
        [_estimate(ranks["test"]["full"][group], users[group], _GROUP_METRIC) for group in groups]
        for ranks in (report.ranks, report.popularity_ranks)
    )
    labels = [_group_label(counts[group]) for group in groups]
    return charts.group_chart(
        labels, (report.architecture, model), ("popularity", baseline), axis_label
    )


def _group_label(counts: np.ndarray) -> str:
    low, high = int(counts.min()), int(counts.max())
    span = f"{low:,}" if low == high else f"{low:,}–{high:,}"
    return f"{span}\nn = {len(counts):,}"
