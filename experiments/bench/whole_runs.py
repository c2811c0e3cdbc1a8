"""The whole of `mrt train`, with default flags and with one of them changed."""

import json
import os
from pathlib import Path
from typing import Any

from data_prep import prepare
from experiments.bench.measure import mrt
from experiments.documents import ROOT
from experiments.replay import log_folder

ONE_PREFERENCE, SASREC, NO_RANKER = "--num_preferences=1", "--architecture=sasrec", "--noranker"


def _logs() -> dict[str, Path]:
    """`ratings.csv` is MovieLens latest-small, anywhere under `$MRT_DATA_DIR`."""
    ratings = next(Path(os.environ["MRT_DATA_DIR"]).resolve().rglob("ratings.csv"))
    logs = {name: prepare(name, ROOT / "data") / "events.csv" for name in ("ml-100k", "toys")}
    return logs | {"ratings.csv": ratings}


def _train(log: Path, out: Path, *flags: str) -> dict[str, Any]:
    job = mrt("train", f"--data={log}", f"--out={out}", *flags)
    metrics = json.loads((out / "metrics.json").read_bytes())
    return job.cost() | {split: metrics[split]["full"]["ndcg@10"] for split in ("valid", "test")}


def training(scratch: Path) -> dict[str, Any]:
    """SASRec runs on the logs with long histories, and no ranker on the other."""
    figures = {}
    for name, log in _logs().items():
        figures[name] = {"default": _train(log, scratch / name)}
        for flag in (ONE_PREFERENCE, NO_RANKER if name == "toys" else SASREC):
            figures[name][flag] = _train(log, scratch / f"{name}{flag}", flag)
    return figures


def ml_1m(scratch: Path) -> dict[str, Any]:
    return _train(log_folder("ml-1m") / "events.csv.gz", scratch / "run", "--split=last")
