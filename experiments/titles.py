"""What titles and times are worth on Toys, and whether items with no event can be found.

    python -m experiments.titles [VARIANT ...]

It reads $MRT_DATA_DIR/logs/toys. Variants that have a result file are skipped.
"""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.documents import RESULTS, ROOT, fill, table
from experiments.replay import Served, log_folder, read_log, to_sequences
from mrt_tf.console import make_console
from mrt_tf.data.cases import Cases
from mrt_tf.evaluation.evaluator import Evaluator
from mrt_tf.evaluation.metrics import gains, margin
from mrt_tf.runs.atomic import write_json
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.run import Run
from mrt_tf.runs.workflows import Workflow

NUM_WITHHELD = 600
VARIANTS = {
    "titles-and-times": "titles and times",
    "titles": "titles alone",
    "shuffled": "titles and times, same-day events shuffled",
    "withheld": f"among {NUM_WITHHELD} items with no event",
}


def measure(variant: str, folder: Path, out: Path, **options: Any) -> dict[str, Any]:
    events = read_log(folder)
    options |= {"split": "last", "catalog": str(folder / "items.csv.gz")}
    if variant == "withheld":
        return _withheld(events, out, options)
    if variant == "titles":
        events = events.drop(columns="timestamp")
    if variant == "shuffled":
        # Toys has days and no hours, and lists a day's events in the order of their product codes.
        events = events.sample(frac=1, random_state=0).sort_values("timestamp", kind="stable")
    Workflow(out, make_console(), overwrite=True).measure(Plan.read(events, options))
    ranks = Run(out).ranks("test")
    network = float(gains(ranks["network"], "ndcg@10").mean())
    return _figures(ranks["full"], ranks["users"]) | {"network": network}


def _withheld(events: pd.DataFrame, out: Path, options: dict[str, Any]) -> dict[str, Any]:
    """Trains without some items' events, then asks among them for each user who ended on one."""
    items = np.sort(events["item"].unique())
    withheld = np.random.default_rng(0).choice(items, NUM_WITHHELD, replace=False).tolist()
    hidden = events["item"].isin(withheld)
    Workflow(out, make_console(), overwrite=True).train(Plan.read(events[~hidden], options))
    sequences = to_sequences(events[~hidden | ~events["user"].duplicated(keep="last")])
    wanted = sequences.item_ids.isin(withheld)[sequences.items - 1]
    evaluator = Evaluator(Cases.of(sequences, wanted, baskets=False))
    served = dataclasses.replace(Served.load(Run(out), sequences.item_ids), allow=withheld)
    ranks = evaluator.full_ranks(evaluator.lists(served, exclude_seen=True))
    return _figures(ranks, evaluator.cases.users)


def _figures(ranks: np.ndarray, users: np.ndarray) -> dict[str, Any]:
    values = {metric: gains(ranks, metric) for metric in ("ndcg@10", "recall@10")}
    figures = {metric: [float(v.mean()), margin(v, users)] for metric, v in values.items()}
    return {"cases": len(users), **figures}


def results_table(results: dict[str, Any]) -> str:
    rows = [
        [
            VARIANTS[name],
            f"{result['cases']:,}",
            *("{:.4f} ± {:.4f}".format(*result[metric]) for metric in ("ndcg@10", "recall@10")),
            f"{result['network']:.4f}" if "network" in result else "–",
        ]
        for name, result in results.items()
    ]
    return table(["Toys", "Cases", "NDCG@10", "Recall@10", "NDCG@10 of the network alone"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", help=f"any of {', '.join(VARIANTS)}")
    paths = {name: RESULTS / "titles" / f"{name}.json" for name in VARIANTS}
    chosen = parser.parse_args().variants or VARIANTS
    if unknown := set(chosen) - set(VARIANTS):
        parser.error(f"There is no variant {unknown.pop()}.")
    (RESULTS / "titles").mkdir(parents=True, exist_ok=True)
    for name in chosen:
        if not paths[name].exists():
            out = ROOT / "runs" / "titles" / name
            write_json(paths[name], measure(name, log_folder("toys"), out))
    found = {name: json.loads(path.read_bytes()) for name, path in paths.items() if path.exists()}
    fill("results.md", {"titles": results_table(found)})
    print(results_table(found))


if __name__ == "__main__":
    main()
