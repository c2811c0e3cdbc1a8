"""MrTransformer and SASRec, tuned for equally long: python -m experiments.tuning

It resumes. The untuned figures are those of `experiments.reproduce`, at the same seed.
"""

import json
from typing import Any

from absl import app, flags

import mrt_tf
from data_prep import DATASETS, prepare
from experiments.documents import RESULTS, ROOT, fill, table
from experiments.reproduce.jobs import result_path
from mrt_tf.console import make_console
from mrt_tf.runs.atomic import write_json
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.workflows import Workflow

#: Each architecture's run with the ranker, and with no tuning.
UNTUNED = {"mrtransformer": "default", "sasrec": "sasrec-ranker"}


def tune_and_test(dataset: str, architecture: str, minutes: float) -> dict[str, Any]:
    log = prepare(dataset, ROOT / "data") / "events.csv"
    out = ROOT / "runs" / "tuning" / dataset / architecture
    best = mrt_tf.tune(log, out / "search", minutes, architecture=architecture, ranker=True)
    Workflow(out / "run", make_console(), overwrite=True).measure(Plan.read(log, best))
    trials = json.loads((out / "search" / "trials.json").read_bytes())["trials"]
    metrics = json.loads((out / "run" / "metrics.json").read_bytes())
    return {"minutes": minutes, "trials": trials, "best": best, "test": _test_scores(metrics)}


def _test_scores(metrics: dict[str, Any]) -> dict[str, float]:
    rankers = {"network": metrics["network"], "ranker": metrics}
    return {name: scores["test"]["full"]["ndcg@10"] for name, scores in rankers.items()}


def sections() -> dict[str, str]:
    rows = []
    for path in sorted((RESULTS / "tuning").glob("*/*.json")):
        result, dataset = json.loads(path.read_bytes()), path.parent.name
        untuned = json.loads(result_path(dataset, UNTUNED[path.stem], 0).read_bytes())
        valid = [max(trial["scores"]) for trial in result["trials"] if trial["state"] == "finished"]
        tests = zip(_test_scores(untuned["metrics"]).values(), result["test"].values(), strict=True)
        changes = (f"{old:.4f} → {new:.4f}" for old, new in [(valid[0], max(valid)), *tests])
        trials = f"{len(valid)} of {len(result['trials'])}"
        rows.append([dataset, path.stem, f"{result['minutes']:g}", trials, *changes])
    header = ["Data", "Model", "Minutes", "Trials finished"]
    header += ["Network, `valid`", "Network, `test`", "With the ranker, `test`"]
    return {"tuning": table(header, rows)}


def main(_: list[str]) -> None:
    dataset, minutes = flags.FLAGS.dataset, flags.FLAGS.minutes
    for architecture in UNTUNED:
        result = tune_and_test(dataset, architecture, minutes)
        write_json(RESULTS / "tuning" / dataset / f"{architecture}.json", result)
    fill("results.md", sections())


if __name__ == "__main__":
    flags.DEFINE_enum("dataset", "toys", list(DATASETS), "The benchmark to tune on.")
    flags.DEFINE_float("minutes", 5, "The time for each model's search.")
    app.run(main)
