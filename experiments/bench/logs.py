"""The logs that the benchmarks read."""

from pathlib import Path

import numpy as np
import pandas as pd

from mrt_tf.runs.atomic import atomically


def synthetic_log(path: Path, events: int, users: int, items: int) -> Path:
    """Every item occurs, with a long tail, and each user keeps to one of 1,000 topics."""
    if not path.exists():
        rng, topics = np.random.default_rng(0), 1000
        user = np.sort(rng.integers(users, size=events))
        depth = (items // topics) ** rng.random(events)
        item = (depth.astype(int) - 1) * topics + user % topics
        item[rng.choice(events, items, replace=False)] = np.arange(items)
        time = 1_700_000_000 + rng.integers(10**7, size=events)
        log = pd.DataFrame({"user": user, "item": item, "time": time})
        with atomically(path) as partial:
            log.to_csv(partial, index=False)
    return path


def scaled_log(path: Path, source: Path, copies: int) -> Path:
    """The same histories under new user ids, `copies` times over."""
    log = pd.read_csv(source, dtype=str)
    pd.concat(log.assign(user=f"{n}-" + log.user) for n in range(copies)).to_csv(path, index=False)
    return path
