"""`mrt train` with default flags, beside the same command of version 0.3.1."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from data_prep import prepare
from experiments.bench.measure import measure
from experiments.documents import ROOT
from experiments.replay import log_folder

RELEASE = "10a9009"


def _logs() -> dict[str, Path]:
    """`ratings.csv` is MovieLens latest-small, anywhere under `$MRT_DATA_DIR`."""
    ratings = next(Path(os.environ["MRT_DATA_DIR"]).resolve().rglob("ratings.csv"))
    logs = {name: prepare(name, ROOT / "data") / "events.csv" for name in ("ml-100k", "toys")}
    return logs | {"ratings.csv": ratings}


def _train(code: Path, log: Path, out: Path, *flags: str) -> dict[str, Any]:
    command = sys.executable, "-m", "mrt_tf", "train", f"--data={log}", f"--out={out}"
    job = measure(*command, *flags, cwd=code)
    metrics = json.loads((out / "metrics.json").read_bytes())
    return job.cost() | {split: metrics[split]["full"]["ndcg@10"] for split in ("valid", "test")}


def released(scratch: Path) -> dict[str, Any]:
    archive = subprocess.check_output(["git", "archive", RELEASE, "mrt_tf"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
    return {name: _train(scratch, log, scratch / name) for name, log in _logs().items()}


def training(scratch: Path) -> dict[str, Any]:
    """Today's defaults; SASRec on the logs with long histories; and no ranker on the other."""
    figures = {}
    for name, log in _logs().items():
        figures[name] = _train(ROOT, log, scratch / name)
        other = "--noranker" if name == "toys" else "--architecture=sasrec"
        figures[f"{name} {other}"] = _train(ROOT, log, scratch / f"{name}-other", other)
    return figures


def ml_1m(scratch: Path) -> dict[str, Any]:
    return _train(ROOT, log_folder("ml-1m") / "events.csv.gz", scratch / "run", "--split=last")
