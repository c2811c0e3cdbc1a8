"""Each benchmark. It takes a scratch folder, and returns its figures."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_prep import prepare
from experiments.bench.logs import scaled_log, synthetic_log
from experiments.bench.measure import Measured, measure, mrt, probe
from experiments.bench.whole_runs import ml_1m, training
from experiments.documents import FLAGS, ROOT
from mrt_tf.data.splits import Part
from mrt_tf.runs.run import Run

Figures = dict[str, Any]

# One epoch is the least that can be asked for, and each of these passes the peer's best with it.
_ONE_STAGE = ["--pretrain_epochs=1", "--finetune_epochs=0"]
RECIPES = {
    "no ranker": [*_ONE_STAGE, "--noranker"],
    "fast": [f"--flagfile={FLAGS / 'fast.flags'}"],
    "default": _ONE_STAGE,
}
ONE_EPOCH = ["--pretrain_epochs=0", "--finetune_epochs=1", "--hidden_size=64"]


def log_of(dataset: str) -> Path:
    return prepare(dataset, ROOT / "data") / "events.csv"


def peer(script: str, scratch: Path, *arguments: object) -> Measured:
    """Without the allocator settings, the peers lose much of their time to page faults."""
    command = ROOT / ".venv-peers/bin/python", ROOT / "experiments/peers" / script, log_of("toys")
    tuned = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33)}
    return measure(*command, *arguments, cwd=scratch, **tuned)


def rectools(scratch: Path) -> Figures:
    job = peer("run_rectools.py", scratch)
    figures = job.answer
    return figures | {"startup_seconds": figures.pop("ready_at") - job.started_at}


def time_to_accuracy(scratch: Path) -> Figures:
    figures = {}
    for name, flags in RECIPES.items():
        job = mrt("train", f"--data={log_of('toys')}", f"--out={scratch / name}", *flags)
        run = Run(scratch / name)
        metrics = json.loads((run.path / "metrics.json").read_bytes())
        figures[name] = {
            "seconds": run.weights("finetune").stat().st_mtime - job.started_at,
            "whole_command": job.seconds,
            **{split: metrics[split]["full"]["ndcg@10"] for split in ("valid", "test")},
        }
    figures["latency"] = probe("latency", run.export(1), log_of("toys")).answer
    figures["http"] = probe("http_load", run.path).answer
    figures["python"] = probe("python_calls", run.path, log_of("toys")).answer
    return figures


def reading(scratch: Path) -> Figures:
    large = synthetic_log(scratch / "large.csv", 10_000_000, 1_000_000, 1_000_000)
    index = "import sys, mrt_tf.runs.plan; mrt_tf.runs.plan.Plan.read(sys.argv[1], {})"
    return {
        "help": mrt("--help").cost(),
        "inspect": mrt("inspect", f"--data={log_of('toys')}").cost(),
        "index": measure(sys.executable, "-c", index, large).cost(),
    }


def million(scratch: Path) -> Figures:
    log = synthetic_log(scratch / "million.csv", 5_000_000, 1_000_000, 1_000_000)
    job = mrt("train", f"--data={log}", f"--out={scratch / 'run'}")
    run = Run(scratch / "run")
    examples = np.count_nonzero(run.split.through(Part.TRAIN).before())
    return job.cost() | {
        "items": run.corpus.sequences.num_items,
        "rate": examples / run.curves()["finetune"][-1]["seconds"],
        "metrics": json.loads((run.path / "metrics.json").read_bytes())["test"]["sampled"],
        "latency": probe("latency", run.export(1), log).answer,
    }


def scaling(scratch: Path) -> Figures:
    """Every command after one epoch at width 64, at two sizes."""
    figures = {}
    for dataset, length in (("toys", 50), ("ml-100k", 50), ("ml-100k", 200)):
        for copies in (1, 10):
            source = log_of(dataset)
            if length == 200:  # A tenth of the users, and all of them.
                source, events = scratch / "tenth.csv", pd.read_csv(log_of(dataset))
                events[events.user % 10 == 0].to_csv(source, index=False)
            log = scaled_log(scratch / "log.csv", source, copies)
            figures[f"{dataset}, length {length}, x{copies}"] = _commands(scratch, log, length)
    return figures


def _commands(scratch: Path, log: Path, length: int) -> Figures:
    run, events = scratch / "run", pd.read_csv(log, dtype=str)
    newer = events[: len(events) // 50]
    newer.assign(user="new" + newer.user).to_csv(scratch / "newer.csv", index=False)
    model, data, item = f"--model={run}", f"--data={log}", events.item[0]
    commands = {
        "inspect": ["inspect", data],
        "train": ["train", data, f"--out={run}", f"--max_length={length}", *ONE_EPOCH],
        "evaluate": ["evaluate", model],
        "recommend one": ["recommend", model, f"--history={item}"],
        "recommend all": ["recommend", model, data, f"--output={scratch / 'top.parquet'}"],
        "explain": ["explain", model, f"--history={item}"],
        "similar": ["similar", model, f"--item={item}"],
        "update": ["update", model, f"--data={scratch / 'newer.csv'}"],
    }
    figures: Figures = {name: mrt(*arguments).cost() for name, arguments in commands.items()}
    figures |= {"events": len(events), "python": probe("python_calls", run, log).answer}
    shutil.rmtree(run)
    return figures


TASKS = {
    task.__name__: task
    for task in (training, ml_1m, rectools, time_to_accuracy, reading, scaling, million)
}
