"""Running one variant on one dataset, and keeping what the tables need of it."""

import json
from pathlib import Path
from typing import Any

import numpy as np

import mrt_tf
from data_prep import prepare
from experiments.documents import RESULTS, ROOT
from experiments.reproduce.variants import CONTROLS, needs_categories, variants
from mrt_tf.console import make_console
from mrt_tf.data.splits import Part
from mrt_tf.evaluation.metrics import gains
from mrt_tf.runs.atomic import atomically, write_json
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.run import Run
from mrt_tf.runs.workflows import Workflow
from mrt_tf.runtime import start_tensorflow

LENGTH_EDGES = (0, 20, 30, 40, 50)
FREQUENCY_EDGES = (0, 5, 10, 20, 50)


def result_path(dataset: str, variant: str, seed: int) -> Path:
    return RESULTS / "accuracy" / dataset / f"{variant}.seed{seed}.json"


def plan_job(dataset: str, variant: str, seed: int) -> Plan:
    folder = prepare(dataset, ROOT / "data")
    given = variants(dataset)[variant] | {"seed": seed}
    if needs_categories(given):
        given["catalog"] = str(folder / "catalog.csv")
    plan = Plan.read(folder / "events.csv", given)
    if control := CONTROLS.get(variant):
        reference = plan.with_options(variants(dataset)[control.reference]).config
        plan = plan.with_options(given | control.equal_time(reference))
    return plan


def run_job(dataset: str, variant: str, seed: int) -> None:
    plan, path = plan_job(dataset, variant, seed), result_path(dataset, variant, seed)
    out = ROOT / "runs" / "reproduce" / dataset / path.stem
    # An interrupted run resumes; one left from other settings is replaced.
    Workflow(out, make_console(), overwrite=True).measure(plan)
    run = Run(out)
    metrics, ranks = json.loads((out / "metrics.json").read_bytes()), run.ranks("test")
    counts = run.split.through(Part.TRAIN).counts()[ranks["targets"]]
    result = {
        "version": mrt_tf.__version__,
        "config": {**run.config.values(), "catalog": None},
        "seconds": run.training_seconds(),
        "metrics": {
            key: value for key, value in metrics.items() if key not in ("popularity", "headline")
        },
        "popularity_valid": metrics["popularity"]["valid"]["full"]["ndcg@10"],
        "valid_curves": {
            stage: [epoch["valid_ndcg@10"] for epoch in curve if "valid_ndcg@10" in epoch]
            for stage, curve in run.curves().items()
        },
        "by_length": _grouped(ranks, ranks["lengths"], LENGTH_EDGES),
        "by_frequency": _grouped(ranks, counts, FREQUENCY_EDGES),
    }
    if run.config.architecture == "mrtransformer" and run.config.num_preferences > 1:
        result["preference_cosine"] = _preference_cosine(run)
    # Each user's rank, for paired tests. Past 10 it makes no difference to NDCG@10.
    with atomically(path.with_suffix(".npz")) as partial:
        np.savez_compressed(partial, ranks=np.minimum(ranks["full"], 11).astype(np.uint8))
    write_json(path, result)


def _grouped(ranks: dict[str, np.ndarray], values: np.ndarray, edges: tuple[int, ...]) -> Any:
    """Full NDCG@10 by the lower edge of each group."""
    groups, scores = np.digitize(values, edges) - 1, gains(ranks["full"], "ndcg@10")
    return {str(edges[group]): scores[groups == group].mean() for group in np.unique(groups)}


def _preference_cosine(run: Run) -> float:
    """The mean cosine between two of a user's preferences, over 500 validation histories."""
    start_tensorflow()
    from mrt_tf.runs.weights import load_model

    histories = run.split.cases(Part.VALID).sample(500, 0).query()
    preferences = load_model(run, "finetune").preferences(histories)[0].numpy()
    preferences /= np.linalg.norm(preferences, axis=-1, keepdims=True)
    first, second = np.triu_indices(preferences.shape[1], k=1)
    return float((preferences[:, first] * preferences[:, second]).sum(-1).mean())
