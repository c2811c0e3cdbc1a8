"""Trains on a real log's past and replays its future through the SavedModel.

    python -m experiments.replay [LOG ...] [--valid]

A LOG is a folder under $MRT_DATA_DIR/logs; docs/evaluation.md says what it holds. Logs that have
a result file are skipped, and an interrupted training resumes.
"""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments.documents import RESULTS, ROOT, fill, table
from mrt_tf.data.cases import Cases
from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import newest_share_begins
from mrt_tf.evaluation.evaluator import Evaluator, Lists
from mrt_tf.evaluation.rules import MAX_HISTORY
from mrt_tf.evaluation.scorecard import judge
from mrt_tf.runs.atomic import write_json
from mrt_tf.runs.run import Run
from mrt_tf.runtime import start_tensorflow

LOGS = ("retail", "films", "steam", "clicks", "articles")
MAX_CASES, TOP = 6_000, 10


@dataclasses.dataclass(frozen=True)
class Served:
    """A SavedModel's top ten, asked for by raw ids as a client would, in the form of a scorer's."""

    model: Any
    item_ids: pd.Index
    signature: str = "timed"
    allow: Sequence[str] = ()

    @classmethod
    def load(cls, run: Run, item_ids: pd.Index) -> "Served":
        start_tensorflow()
        import tensorflow as tf

        return cls(tf.saved_model.load(str(run.export(1))), item_ids)

    def best(self, query: Query, k: int, exclude_seen: bool) -> tuple[np.ndarray, np.ndarray]:
        import tensorflow as tf

        query = query.newest(MAX_HISTORY)
        inputs = {
            "history": tf.constant(np.append("", self.item_ids)[query.items], tf.string),
            "k": tf.constant(TOP),
            "allow": tf.constant(list(self.allow), tf.string),
            "deny": tf.constant([], tf.string),
            "exclude_seen": tf.constant(exclude_seen),
        }
        if self.signature == "timed":
            inputs |= {"times": tf.constant(query.times), "now": tf.constant(query.now)}
        ids = self.model.signatures[self.signature](**inputs)["items"].numpy()
        numbers = self.item_ids.get_indexer([id.decode() for id in ids.ravel()]) + 1
        return Lists.in_order(np.pad(numbers.reshape(ids.shape), [(0, 0), (0, k - TOP)]))


def log_folder(name: str) -> Path:
    return Path(os.environ.get("MRT_DATA_DIR", ROOT / "data"), "logs", name)


def read_log(folder: Path) -> pd.DataFrame:
    """The events, oldest first. Rows at one moment keep their order."""
    ids = {"user": str, "item": str}
    events = pd.read_csv(folder / "events.csv.gz", dtype=ids, keep_default_na=False)
    return events.sort_values("timestamp", kind="stable", ignore_index=True)


def to_sequences(events: pd.DataFrame) -> Sequences:
    (users, user_ids), (items, item_ids) = events["user"].factorize(), events["item"].factorize()
    times = events["timestamp"].to_numpy() * 10**9
    return Sequences.from_rows(users, items + 1, times, user_ids, item_ids)


def past_of(events: pd.DataFrame) -> pd.DataFrame:
    return events[events["timestamp"] < newest_share_begins(events["timestamp"].to_numpy())]


def future_of(events: pd.DataFrame) -> tuple[Sequences, Cases]:
    """Returns the past, and a fixed sample of the baskets that follow it."""
    sequences = to_sequences(events)
    rows = Sequences.order(events["user"].factorize()[0], events["timestamp"].to_numpy())
    later = rows >= len(past_of(events))
    cases = Cases.of(sequences, later, baskets=True)
    # Drawn in the order of the log's rows, so the sample does not depend on how ids are numbered.
    in_log_order = pd.Series(np.argsort(rows[cases.starts]))
    drawn = in_log_order.sample(min(len(cases), MAX_CASES), random_state=0)
    return sequences.select(~later), cases[np.sort(drawn)]


def replay(folder: Path, work: Path, valid: bool = False, flags: Sequence[str] = ()) -> Any:
    """Returns the `Scorecard.summary` of `timed`, with the `untimed` score and the `seconds`."""
    events = past_of(read_log(folder)) if valid else read_log(folder)
    work.mkdir(parents=True, exist_ok=True)
    past_of(events).to_csv(work / "past.csv", index=False)
    catalog = [f"--catalog={path}" for path in folder.glob("items.csv.gz")]
    paths = f"--data={work / 'past.csv'}", f"--out={work / 'run'}", *catalog
    began = time.perf_counter()
    command = [sys.executable, "-m", "mrt_tf", "train", *paths, "--overwrite", *flags]
    subprocess.run(command, check=True, stdout=sys.stderr)
    seconds = round(time.perf_counter() - began)

    run, (past, cases) = Run(work / "run"), future_of(events)
    served, exclude_seen = Served.load(run, past.item_ids), run.config.exclude_seen
    untimed = Evaluator(cases).score(
        dataclasses.replace(served, signature="filtered"), exclude_seen
    )
    summary = judge(served, past, cases, exclude_seen).summary()
    return summary | {"untimed": float(untimed.mean()), "seconds": seconds}


def results_table(results: dict[str, Any]) -> str:
    def ratio(contest: dict[str, Any] | None) -> str:
        return f"{contest['model'] / contest['rule']:.2f}" if contest and contest["rule"] else "–"

    header = "Log", "Cases", "Model", "Best simple rule", "Ratio", "Ratio, new to the user"
    rows = [
        [
            name,
            f"{result['cases']:,}",
            f"{result['model']:.4f} ± {result['margin']:.4f}",
            f"{result['rule']:.4f} ({result['rule_name']})",
            ratio(result),
            ratio(result["groups"].get("new_to_user")),
            f"{result['untimed']:.4f}",
            f"{result['seconds']:,} s",
        ]
        for name, result in results.items()
    ]
    return table([*header, "Model without times", "`mrt train`"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("logs", nargs="*", default=LOGS)
    parser.add_argument("--valid", action="store_true", help="replay the 5%% before; only print")
    options, flags = parser.parse_known_args()
    if flags and not options.valid:
        parser.error("Published results use the defaults. Try other flags with --valid.")
    folder, work = RESULTS / "replay", ROOT / "runs" / "replay"
    if options.valid:
        trials = {n: replay(log_folder(n), work / f"{n}-valid", True, flags) for n in options.logs}
        print(results_table(trials))
        return
    folder.mkdir(parents=True, exist_ok=True)
    for name in options.logs:
        if not (folder / f"{name}.json").exists():
            write_json(folder / f"{name}.json", replay(log_folder(name), work / name))
    found = {path.stem: json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))}
    fill("results.md", {"replay": results_table(found)})
    print(results_table(found))


if __name__ == "__main__":
    main()
