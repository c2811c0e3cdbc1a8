"""The results as Markdown tables and SVG charts."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from data_prep import DATASETS
from experiments.documents import table
from experiments.paper import published_ndcg
from experiments.reproduce.jobs import FREQUENCY_EDGES, LENGTH_EDGES
from experiments.reproduce.results import Result
from experiments.reproduce.variants import TABLES, WITH_CATEGORIES
from mrt_tf.evaluation.charts import comparison_chart
from mrt_tf.evaluation.metrics import margin

#: A row's cells by column, given its run and the first run of its table.
Cells = Callable[[Result, Result], dict[str, str]]

_FIGURES = [
    ("valid", "full"),
    *((split, kind) for split in ("test", "test_refit") for kind in ("full", "sampled")),
]
_CHARTED = ("baselines", "preferences", "recipe", "cafe")
_MIN_BARS = 4
_NOTHING = "–"


def _mean(values: Sequence[float], form: str = ".4f") -> str:
    return format(np.mean(values), form) if values else _NOTHING


def _scores(run: Result, first: Result) -> dict[str, str]:
    cells = {
        f"`{split}` {kind}": _mean(run.values("metrics", split, kind, "ndcg@10"))
        for split, kind in _FIGURES
    }
    papers = published_ndcg(run.dataset)
    change = spread = _NOTHING
    if first and run is not first:
        gain, p_value = run.against(first)
        change = f"{gain:+.1%} (p {'< 0.001' if p_value < 0.001 else f'{p_value:.3f}'})"
        change += " \\*" * (p_value < 0.05)
    if len(run) > 1:
        spread = f"{np.std(run.values('metrics', 'test', 'full', 'ndcg@10'), ddof=1):.4f}"
    return cells | {
        "Network alone, `test` full": _mean(
            run.values("metrics", "network", "test", "full", "ndcg@10")
        ),
        "Paper, sampled": f"{papers[run.variant]:.4f}" if run.variant in papers else _NOTHING,
        "Change": change,
        "Cosine": _mean(run.values("preference_cosine"), ".2f"),
        "Seeds": str(len(run)),
        "Spread": spread,
        "Seconds": _mean(run.values("seconds"), ".0f"),
        "Version": ", ".join(sorted(set(run.values("version")))) or "≤ 0.3.1",
    }


def _by_group(key: str, edges: Sequence[int]) -> Cells:
    names = [f"{low} to {high - 1}" for low, high in itertools.pairwise(edges)]
    groups = dict(zip([*names, f"{edges[-1]} or more"], edges, strict=True))
    return lambda run, _: {name: _mean(run.values(key, str(low))) for name, low in groups.items()}


def _section(variants: Sequence[str], cells: Cells, datasets: Iterable[str]) -> str:
    rows, missing = [], []
    for dataset in datasets:
        runs = [Result(dataset, variant) for variant in variants]
        if sum(map(bool, runs)) < min(2, len(runs)):  # Nothing to compare.
            missing.append(dataset)
            continue
        rows += [{"Data": dataset, "Run": run.variant} | cells(run, runs[0]) for run in runs if run]
        if absent := [run.variant for run in runs if not run]:
            missing.append(f"{dataset} ({', '.join(absent)})")
    parts = [f"Not run: {'; '.join(missing)}."] if missing else []
    if rows:
        header = [column for column in rows[0] if any(row[column] != _NOTHING for row in rows)]
        parts.insert(0, table(header, ([row[column] for column in header] for row in rows)))
    return "\n\n".join(parts)


def _charted(name: str) -> Iterator[tuple[str, list[Result]]]:
    """Yields the file name and the runs of each chart under a table."""
    for dataset in DATASETS if name in _CHARTED else ():
        runs = [run for variant in TABLES[name] if (run := Result(dataset, variant))]
        if len(runs) >= _MIN_BARS:
            yield f"charts/{name}-{dataset}.svg", runs


def _chart(runs: Sequence[Result]) -> str:
    bars = []
    for run in runs:
        values, seconds = run.user_gains(), float(np.mean(run.values("seconds")))
        bars.append((run.variant, values.mean(), margin(values, np.arange(len(values))), seconds))
    return comparison_chart(bars, f"{runs[0].dataset}: full test NDCG@10")


def charts() -> dict[str, str]:
    return {path: _chart(runs) for name in TABLES for path, runs in _charted(name)}


def sections() -> dict[str, str]:
    found = {}
    for name, variants in TABLES.items():
        datasets = WITH_CATEGORIES if name in ("cafe", "categories") else DATASETS
        images = (f"![The table's runs on {r[0].dataset}]({path})" for path, r in _charted(name))
        found[name] = "\n\n".join([_section(variants, _scores, datasets), *images])
    by_length = _by_group("by_length", LENGTH_EDGES)
    by_frequency = _by_group("by_frequency", FREQUENCY_EDGES)
    rare = ["cafe-none", "cafe", "ids-only", "categories"]
    return found | {
        "by-length": _section(["no-editing", "both-ways"], by_length, DATASETS),
        "by-frequency": _section(rare, by_frequency, WITH_CATEGORIES),
    }
