"""Weekly updates against weekly retraining: python -m experiments.updating LOG_FOLDER [EVERY]

The folder holds events.csv.gz (user, item, timestamp) and items.csv.gz. A run is trained on all but
the last 21 weeks, and updated with 20 of them in turn. After every `EVERY` weeks (1 by default) it
is judged on the next week beside a run trained afresh. Times are of whole commands.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from experiments.bench.measure import mrt
from experiments.documents import RESULTS
from mrt_tf.runs.atomic import write_json

WEEKS, WEEK = 20, 7 * 86400


def replay(folder: Path, every: int, scratch: Path) -> Iterator[dict[str, float]]:
    log = pd.read_csv(folder / "events.csv.gz", dtype={"user": str, "item": str})
    weeks = WEEKS + 1 - (log.timestamp.max() - log.timestamp) // WEEK
    updated, retrained, catalog = (
        scratch / "updated",
        scratch / "retrained",
        folder / "items.csv.gz",
    )

    def data(rows: pd.Series) -> str:
        log[rows].to_csv(scratch / "log.csv", index=False)
        return f"--data={scratch / 'log.csv'}"

    mrt("train", data(weeks <= 0), f"--catalog={catalog}", f"--out={updated}")
    for week in range(1, WEEKS + 1):
        update = mrt("update", data(weeks == week), f"--model={updated}")
        size = sum(path.stat().st_size for path in updated.rglob("*"))
        row = {"week": week, **update.cost(), "disk_mb": size / 1e6}
        if week % every == 0:
            flags = f"--catalog={catalog}", f"--out={retrained}", "--overwrite"
            row["retrain_seconds"] = mrt("train", data(weeks <= week), *flags).seconds
            for name, run in (("ndcg", updated), ("retrain_ndcg", retrained)):
                judged = mrt("evaluate", data(weeks == week + 1), f"--model={run}", "--json")
                row[name] = json.loads(judged.output)["model"]
        print(row, flush=True)
        yield row


if __name__ == "__main__":
    folder, every = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1
    with tempfile.TemporaryDirectory() as scratch:
        rows = list(replay(folder, every, Path(scratch)))
    write_json(RESULTS / "updating" / f"{folder.name}.json", rows)
    print(pd.DataFrame(rows).drop(columns="week").agg(["mean", "max"]))
