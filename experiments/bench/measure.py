"""Timing a process from outside."""

import dataclasses
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from experiments.documents import ROOT


@dataclasses.dataclass(frozen=True)
class Measured:
    started_at: float
    seconds: float
    peak_gb: float
    output: str

    @property
    def answer(self) -> Any:
        """The JSON on the last line of the output."""
        return json.loads(self.output.splitlines()[-1])

    def cost(self) -> dict[str, float]:
        return {"seconds": self.seconds, "peak_gb": self.peak_gb}


# A process starts with its parent's peak memory on record, so a small one launches the job.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(status)
"""


def measure(*command: object, cwd: Path = ROOT, **variables: str) -> Measured:
    start, arguments = time.time(), list(map(str, command))
    job = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *arguments],
        capture_output=True, text=True, cwd=cwd, env=os.environ | variables,
    )  # fmt: skip
    if job.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{job.stderr[-3000:]}")
    return Measured(start, time.time() - start, int(job.stderr.split()[-1]) / 1e6, job.stdout)


def mrt(*arguments: object) -> Measured:
    return measure(sys.executable, "-m", "mrt_tf", *arguments)


def probe(name: str, *arguments: object) -> Measured:
    return measure(sys.executable, "-m", f"experiments.bench.{name}", *arguments)
