"""Timing a process from outside."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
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


def measure(*command: object, cwd: Path = ROOT, **variables: str) -> Measured:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, arguments = time.time(), list(map(str, command))
        job = subprocess.Popen(
            arguments, stdout=output, stderr=errors, cwd=cwd, env=os.environ | variables
        )
        _, status, usage = os.wait4(job.pid, 0)
        seconds = time.time() - start
        output.seek(0)
        errors.seek(0)
        if status:
            raise RuntimeError(f"{' '.join(arguments)} failed:\n{errors.read()[-3000:]}")
        return Measured(start, seconds, usage.ru_maxrss / 1e6, output.read())


def mrt(*arguments: object) -> Measured:
    return measure(sys.executable, "-m", "mrt_tf", *arguments)


def probe(name: str, *arguments: object) -> Measured:
    return measure(sys.executable, "-m", f"experiments.bench.{name}", *arguments)
