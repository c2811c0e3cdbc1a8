"""`mrt update` against retraining, on Toys: python -m experiments.updating

Each user's last event is set aside to judge both. The first run also lacks each user's newest
remaining event and 5% of the items. Times are of whole commands.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mrt_tf
from experiments.bench.measure import mrt
from experiments.bench.tasks import log_of
from experiments.documents import RESULTS
from mrt_tf.evaluation.metrics import gains
from mrt_tf.runs.atomic import write_json

SEEDS = range(3)


def ndcg(run: Path, log: Path, targets: pd.DataFrame) -> float:
    top = mrt_tf.load(run, verbose=False).recommend(log)
    ranks = targets.merge(top, how="left", on=["user", "item"])["rank"].fillna(np.inf)
    return float(gains(ranks.to_numpy(), "ndcg@10").mean())


def trial(seed: int, scratch: Path) -> dict[str, float]:
    log = pd.read_csv(log_of("toys"), dtype=str).rename_axis("time").reset_index()
    after, items = log.groupby("user").cumcount(ascending=False), log.item.unique()
    withheld = np.random.default_rng(seed).choice(items, len(items) // 20, replace=False)
    older, newer, targets = scratch / "older.csv", scratch / "newer.csv", log[after == 0]
    log[(after > 1) & ~log.item.isin(withheld)].to_csv(older, index=False)
    log[after > 0].to_csv(newer, index=False)
    updated, retrained = scratch / "updated", scratch / "retrained"
    mrt("train", f"--data={older}", f"--out={updated}", f"--seed={seed}")
    return {
        "stale_ndcg": ndcg(updated, newer, targets),
        "update_seconds": mrt("update", f"--model={updated}", f"--data={newer}").seconds,
        "update_ndcg": ndcg(updated, newer, targets),
        "retrain_seconds": mrt(
            "train", f"--data={newer}", f"--out={retrained}", f"--seed={seed}"
        ).seconds,
        "retrain_ndcg": ndcg(retrained, newer, targets),
    }


if __name__ == "__main__":
    paths = [RESULTS / "updating" / f"seed{seed}.json" for seed in SEEDS]
    for seed, path in zip(SEEDS, paths, strict=True):
        if not path.exists():
            with tempfile.TemporaryDirectory() as scratch:
                write_json(path, trial(seed, Path(scratch)))
    print(pd.DataFrame(json.loads(path.read_bytes()) for path in paths).agg(["mean", "std"]))
