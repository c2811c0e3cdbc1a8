"""A run's results as one self-contained HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
import numpy as np

from mrt_tf.evaluation import charts, tables
from mrt_tf.evaluation.metrics import MAIN_METRIC, METRICS, gains, margin
from mrt_tf.evaluation.scorecard import MODEL

_UPDATES_BEGIN, _UPDATES_END = "<!-- updates -->", "<!-- end of updates -->"


@dataclass(frozen=True)
class Example:
    """One user's history and what the model makes of it.

    Attributes:
        history: Item labels, oldest first; at most 20.
        recommendations: Item labels, best first.
        attention: `[preferences, len(history)]`, with rows that sum to at most 1; `None` for a
            model without preferences.
        reasons: For each recommendation, the source and the history item behind it.
        shelves: For each interest, a heading and item labels.
    """

    history: list[str]
    recommendations: list[str]
    attention: np.ndarray | None
    reasons: Sequence[str] = ()
    shelves: Sequence[tuple[str, list[str]]] = ()


@dataclass(frozen=True)
class Ranked:
    """One split's cases.

    Attributes:
        users: The user of each case.
        cases: The case of each wanted item.
        ranks: By column heading and then by candidates ("sampled", "full"), the rank of each
            wanted item. The model comes first.
    """

    users: np.ndarray
    cases: np.ndarray
    ranks: dict[str, dict[str, np.ndarray]]


@dataclass(frozen=True)
class Report:
    """Everything that the page shows.

    Attributes:
        architecture: The model's name.
        metrics: The contents of metrics.json.
        data: The rows of the data summary, label to value.
        notes: How the log was read, and the protocol.
        settings: The run's options.
        curves: For each training stage, one dict an epoch with "loss", its terms and, for some
            stages, "valid_ndcg@10".
        splits: "valid", "test" and "test_refit", as far as the run has them.
        breakdowns: By caption and then by group, a `Scorecard.contest`.
        coverage: By model name, the share of the catalogue that is in some user's top 10.
        examples: A few users' recommendations.
    """

    architecture: str
    metrics: dict[str, Any]
    data: dict[str, str]
    notes: list[str]
    settings: dict[str, object]
    curves: dict[str, list[dict[str, float]]]
    splits: dict[str, Ranked]
    breakdowns: dict[str, dict[str, dict[str, Any]]]
    coverage: dict[str, float]
    examples: list[Example]


def render_report(report: Report) -> str:
    """The page, which runs no scripts and fetches nothing. Write it out as UTF-8."""
    headline = report.metrics["headline"]
    return _render(
        "report",
        report=report,
        headline=headline,
        verdict=tables.verdict(headline),
        basis=tables.basis(report.metrics),
        groups={tables.GROUPS[name]: group for name, group in headline["groups"].items()},
        network=report.metrics["network"][headline["split"]]["full"][MAIN_METRIC],
        metrics=METRICS,
        scores={name: _scores(ranked) for name, ranked in report.splits.items()},
        curve_charts=_curve_charts(report.curves),
        updates=_UPDATES_BEGIN + _UPDATES_END,
        model_color=charts.MODEL_COLOR,
        baseline_color=charts.BASELINE_COLOR,
    )


def with_updates(page: str, history: list[dict[str, Any]]) -> str:
    """Returns a report whose section on updates is that of `history`.

    Args:
        page: A report of any version.
        history: For each update, its number (`update`), the date that it reaches (`until`), its
            `events` and `cases`, and under "ndcg@10" the score of "model" and of each rule.
    """
    judged = [_judged(entry) for entry in history if entry[MAIN_METRIC]]
    section = ""
    if judged:
        lines = {
            label: {entry["update"]: entry[key] for entry in judged if entry[key] is not None}
            for label, key in (("served model", MODEL), ("best simple rule", "rule"))
        }
        section = _render("updates", updates=judged, chart=charts.line_chart(lines, "Update"))
    if _UPDATES_BEGIN not in page:
        page = page.replace("</header>", f"</header>{_UPDATES_BEGIN}{_UPDATES_END}", 1)
    before, after = page.partition(_UPDATES_BEGIN)[0], page.partition(_UPDATES_END)[2]
    return before + _UPDATES_BEGIN + section + _UPDATES_END + after


def _judged(entry: dict[str, Any]) -> dict[str, Any]:
    rules = dict(entry[MAIN_METRIC])
    model = rules.pop(MODEL)
    name = max(rules, key=rules.__getitem__, default="")
    return entry | {MODEL: model, "rule": rules.get(name), "rule_name": name}


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mrt_tf.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(f"{template}.html.jinja").render(**values)


def _scores(ranked: Ranked) -> dict[str, dict[str, list[tuple[float, float]]]]:
    """By candidates and then by metric, each column's mean and the margin of its 95% interval."""

    def estimate(ranks: np.ndarray, metric: str) -> tuple[float, float]:
        values = gains(ranks, metric, ranked.cases)
        return float(values.mean()), margin(values, ranked.users)

    columns = list(ranked.ranks.values())
    return {
        kind: {metric: [estimate(ranks[kind], metric) for ranks in columns] for metric in METRICS}
        for kind in sorted(columns[0])
    }


def _curve_charts(curves: dict[str, list[dict[str, float]]]) -> dict[str, str]:
    """By caption, each stage's losses and, on a scale of their own, its validation scores."""
    panels = {}
    for stage, epochs in curves.items():
        lines: dict[str, dict[int, float]] = {}
        for number, logs in enumerate(epochs, 1):
            for name, value in logs.items():
                lines.setdefault(name, {})[number] = value
        validation = {name: lines.pop(name) for name in list(lines) if name.startswith("valid_")}
        for kind, shown in (("training loss", lines), ("validation", validation)):
            if shown:
                panels[f"{stage}: {kind}"] = charts.line_chart(shown, "Epoch")
    return panels
