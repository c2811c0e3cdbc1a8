"""Loads `mrt serve` over loopback: python -m experiments.bench.http_load RUN [SECONDS] [RELOADS]

It serves a copy of the run, and asks with the stored histories of random users. Memory is read
from /proc, so it needs Linux.
"""

import asyncio
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import aiohttp
import numpy as np

from mrt_tf.runs.run import Run

RATE, RATE_IN_RELOADS, CLIENTS = 300, 20, 16
_SECONDS_TO_RELOAD, _SECONDS_TO_SETTLE = 300, 2


class Load:
    """One phase of the benchmark."""

    def __init__(self, session: aiohttp.ClientSession, bodies: Iterator[bytes]) -> None:
        self.session, self.bodies, self.start = session, bodies, time.perf_counter()
        self.seconds: list[float] = []
        self.failed = 0

    async def ask(self, due: float) -> None:
        try:
            async with self.session.post("/recommend", data=next(self.bodies)) as response:
                self.failed += not (response.ok and (await response.json())["items"])
        except (aiohttp.ClientError, asyncio.TimeoutError):
            self.failed += 1
        self.seconds.append(time.perf_counter() - due)

    async def at_rate(self, rate: float, until: asyncio.Future) -> dict[str, float]:
        """Requests arrive at random, whether or not others are open, and count from when due."""
        rng, due, requests = np.random.default_rng(0), self.start, []
        while not until.done():
            due += rng.exponential(1 / rate)
            await asyncio.sleep(due - time.perf_counter())
            requests.append(asyncio.create_task(self.ask(min(due, time.perf_counter()))))
        await asyncio.gather(*requests)
        return self.summary()

    async def flat_out(self, clients: int, seconds: float) -> dict[str, float]:
        """Each client asks again as soon as it has its answer."""

        async def client() -> None:
            while (now := time.perf_counter()) < self.start + seconds:
                await self.ask(now)

        await asyncio.gather(*(client() for _ in range(clients)))
        return self.summary()

    def summary(self) -> dict[str, float]:
        p50, p99 = np.percentile(self.seconds, [50, 99]) * 1000
        rate = (len(self.seconds) - self.failed) / (time.perf_counter() - self.start)
        return {"requests_per_second": rate, "p50_ms": p50, "p99_ms": p99, "failed": self.failed}


def request_bodies(run: Run) -> Iterator[bytes]:
    sequences = run.corpus_of(run.newest_stage()).sequences
    users = sequences.of_users(np.random.default_rng(0).integers(sequences.num_users, size=2000))
    histories = np.split(users.item_ids.to_numpy()[users.items - 1], users.offsets[1:-1])
    bodies = [json.dumps({"history": list(ids[-1000:]), "k": 10}).encode() for ids in histories]
    return itertools.cycle(bodies)


def megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1000


async def reload(session: aiohttp.ClientSession, run: Run, pid: int, count: int) -> list[float]:
    """Copies the newest export to the next number, which makes the server load the model afresh."""
    memory = [megabytes(pid)]
    for _ in range(count):
        number, deadline = run.last_export() + 1, time.monotonic() + _SECONDS_TO_RELOAD
        Path(shutil.copytree(run.export(number - 1), run.path / "next")).rename(run.export(number))
        while (await (await session.get("/health")).json())["version"] != number:
            if time.monotonic() > deadline:
                raise RuntimeError(f"The server did not move to export {number}.")
            await asyncio.sleep(0.2)
        await asyncio.sleep(_SECONDS_TO_SETTLE)
        memory.append(megabytes(pid))
    return memory


async def phases(url: str, run: Run, pid: int, seconds: float, reloads: int) -> dict[str, Any]:
    bodies, connector = request_bodies(run), aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(url, connector=connector) as session:
        over = asyncio.create_task(asyncio.sleep(seconds))
        steady = await Load(session, bodies).at_rate(RATE, over)
        alone = await Load(session, bodies).flat_out(1, seconds / 4)
        flat_out = await Load(session, bodies).flat_out(CLIENTS, seconds / 2)
        memory = asyncio.create_task(reload(session, run, pid, reloads))
        reloading = await Load(session, bodies).at_rate(RATE_IN_RELOADS, memory)
    others = {"one_client": alone, "flat_out": flat_out, "reloading": reloading}
    return {**steady, **others, "memory_mb": memory.result()}


def main(folder: str, seconds: str = "20", reloads: str = "10") -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(Path(shutil.copytree(folder, Path(scratch, "run"))))
        command = [sys.executable, "-m", "mrt_tf", "serve", f"--model={run.path}", "--port=0"]
        log = Path(scratch, "log")
        with log.open("w") as output, subprocess.Popen(command, stderr=output) as server:
            try:
                while not (url := re.search(r"(http://\S+)\n", log.read_text())):
                    if server.poll() is not None:
                        raise RuntimeError(f"The server did not start:\n{log.read_text()}")
                    time.sleep(0.2)
                return asyncio.run(phases(url[1], run, server.pid, float(seconds), int(reloads)))
            finally:
                server.terminate()


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
