"""Runs the benchmarks and rewrites the tables of docs/performance.md. Use an idle machine."""

import json
import os
import platform
import sys
import tempfile
from pathlib import Path

from absl import app, flags

from experiments.bench.tables import sections
from experiments.bench.tasks import TASKS
from experiments.documents import RESULTS, fill
from mrt_tf.runs.atomic import write_json

_TASKS = flags.DEFINE_list(
    "tasks", list(TASKS), "The benchmarks to run; the rest keep their figures."
)


def main(argv: list[str]) -> None:
    if unknown := {*_TASKS.value, *argv[1:]} - set(TASKS):
        raise app.UsageError(f"Unknown: {unknown}. --tasks takes: {', '.join(TASKS)}.", exitcode=2)
    folder = RESULTS / "speed"
    for name in _TASKS.value:
        print(f"Running {name}.", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            figures = TASKS[name](Path(scratch))
        machine = (
            f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
        )
        write_json(folder / f"{name}.json", {"machine": machine, "figures": figures})
    results = {
        path.stem: json.loads(path.read_bytes())["figures"] for path in folder.glob("*.json")
    }
    fill("performance.md", sections(results))


if __name__ == "__main__":
    app.run(main)
