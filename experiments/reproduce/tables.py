"""The committed result files as Markdown."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from data_prep import DATASETS
from experiments.documents import RESULTS, table
from experiments.paper import BASELINE_NDCG, NDCG
from experiments.reproduce.jobs import FREQUENCY_EDGES, LENGTH_EDGES
from experiments.reproduce.variants import TABLES, WITH_CATEGORIES

Results = list[dict[str, Any]]

_FIGURES = [
    ("valid", "full"),
    *((s, k) for s in ("test", "test_refit") for k in ("full", "sampled")),
]


def _load(dataset: str, variant: str) -> Results:
    paths = sorted((RESULTS / "accuracy" / dataset).glob(f"{variant}.seed*.json"))
    return [json.loads(path.read_bytes()) for path in paths]


def _mean(results: Results, *keys: str, form: str = ".4f") -> str:
    values: list[Any] = results
    for key in keys:
        values = [value[key] for value in values if key in value]
    return format(np.mean(values), form) if values else "–"


def _scores(dataset: str, variant: str, results: Results) -> list[str]:
    paper = (
        NDCG[dataset] if variant in ("default", "paper") else BASELINE_NDCG[dataset].get(variant)
    )
    p_values = [result["p_value"] for result in results if "p_value" in result]
    return [
        *(_mean(results, "metrics", split, kind, "ndcg@10") for split, kind in _FIGURES),
        f"{paper:.4f}" if paper else "–",
        f"{max(p_values):.2g}{' *' * (max(p_values) < 0.05)}" if p_values else "–",
        _mean(results, "preference_cosine", form=".2f"),
        str(len(results)),
        _mean(results, "seconds", form=".0f"),
    ]


def _section(
    variants: Sequence[str],
    header: Sequence[str],
    cells: Callable[[str, str, Results], list[str]],
    datasets: Iterable[str] = DATASETS,
) -> str:
    rows, missing = [], []
    for dataset in datasets:
        found = {variant: _load(dataset, variant) for variant in variants}
        rows += [[dataset, name, *cells(dataset, name, r)] for name, r in found.items() if r]
        absent = [name for name, results in found.items() if not results]
        if absent:
            missing.append(
                f"{dataset} ({'all' if len(absent) == len(found) else ', '.join(absent)})"
            )
    parts = [table(["Data", "Run", *header], rows)] if rows else []
    return "\n\n".join([*parts, f"Not run: {'; '.join(missing)}."] if missing else parts)


def _groups(variants: Sequence[str], key: str, edges: Sequence[int], **kwargs: Any) -> str:
    return _section(
        variants,
        [f"from {edge}" for edge in edges],
        lambda dataset, variant, results: [_mean(results, key, str(edge)) for edge in edges],
        **kwargs,
    )


def sections() -> dict[str, str]:
    header = [f"`{split}` {kind}" for split, kind in _FIGURES]
    header += ["Paper, sampled", "p", "Cosine", "Seeds", "Seconds"]
    found = {
        name: _section(
            variants,
            header,
            _scores,
            WITH_CATEGORIES if name in ("cafe", "categories") else DATASETS,
        )
        for name, variants in TABLES.items()
    }
    rare = ["ids-only", "categories", "bert4rec", "cafe"]
    return found | {
        "by-length": _groups(["default", "no-editing"], "by_length", LENGTH_EDGES),
        "by-frequency": _groups(rare, "by_frequency", FREQUENCY_EDGES, datasets=WITH_CATEGORIES),
    }
