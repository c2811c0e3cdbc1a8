"""Weekly updates against weekly retraining: python -m experiments.updating

A run is trained on all but a log's last 21 weeks, and updated with 20 of them in turn. Every few
weeks it is judged on the next week, beside a run trained afresh. Times are of whole commands, so
use an idle machine.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from absl import app, flags

from experiments.bench.measure import mrt
from experiments.documents import RESULTS, fill, table
from experiments.replay import log_folder
from mrt_tf.runs.atomic import write_json

WEEKS, WEEK = 20, 7 * 86400
_COLUMNS = {
    "ndcg": ("Updated", "{:.4f}"),
    "retrain_ndcg": ("Retrained", "{:.4f}"),
    "seconds": ("`mrt update`", "{:.0f} s"),
    "retrain_seconds": ("`mrt train`", "{:.0f} s"),
    "peak_gb": ("Memory of the update", "{:.2f} GB"),
    "disk_mb": ("Run folder", "{:.0f} MB"),
}


def replay(folder: Path, every: int, scratch: Path) -> Iterator[dict[str, float]]:
    log = pd.read_csv(folder / "events.csv.gz", dtype={"user": str, "item": str})
    weeks = WEEKS + 1 - (log.timestamp.max() - log.timestamp) // WEEK
    updated, retrained = scratch / "updated", scratch / "retrained"
    catalog = f"--catalog={folder / 'items.csv.gz'}"

    def data(rows: pd.Series) -> str:
        log[rows].to_csv(scratch / "log.csv", index=False)
        return f"--data={scratch / 'log.csv'}"

    mrt("train", data(weeks <= 0), catalog, f"--out={updated}")
    for week in range(1, WEEKS + 1):
        update = mrt("update", data(weeks == week), f"--model={updated}")
        size = sum(path.stat().st_size for path in updated.rglob("*"))
        row = {"week": week, **update.cost(), "disk_mb": size / 1e6}
        if week % every == 0:
            retraining = data(weeks <= week), catalog, f"--out={retrained}", "--overwrite"
            row["retrain_seconds"] = mrt("train", *retraining).seconds
            for name, run in (("ndcg", updated), ("retrain_ndcg", retrained)):
                judged = mrt("evaluate", data(weeks == week + 1), f"--model={run}", "--json")
                row[name] = json.loads(judged.output)["model"]
        print(row, flush=True)
        yield row


def sections() -> dict[str, str]:
    found = {}
    for path in (RESULTS / "updating").glob("*.json"):
        weeks = pd.DataFrame(json.loads(path.read_bytes())).set_index("week").dropna()
        rows = [
            [week, *(form.format(row[key]) for key, (_, form) in _COLUMNS.items())]
            for week, row in [*weeks.iterrows(), ("Mean", weeks.mean())]
        ]
        found[f"updating-{path.stem}"] = table(["Week", *(n for n, _ in _COLUMNS.values())], rows)
    return found


def main(_: list[str]) -> None:
    log, every = flags.FLAGS.log, flags.FLAGS.every
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(replay(log_folder(log), every, Path(scratch)))
    write_json(RESULTS / "updating" / f"{log}.json", rows)
    fill("updates.md", sections())


if __name__ == "__main__":
    flags.DEFINE_string("log", "films", "A real log that has a catalogue.")
    flags.DEFINE_integer("every", 4, "Retrain and judge every so many weeks.", lower_bound=1)
    app.run(main)
