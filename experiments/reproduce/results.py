"""Reading the committed result files."""

import json
from typing import Any

import numpy as np

from experiments.documents import RESULTS
from mrt_tf.evaluation.metrics import gains, paired_p_value


class Result:
    """One run on one dataset, over all the seeds that have a file. It is false with none."""

    def __init__(self, dataset: str, variant: str) -> None:
        self.dataset, self.variant = dataset, variant
        self.paths = sorted((RESULTS / "accuracy" / dataset).glob(f"{variant}.seed*.json"))
        self.records = [json.loads(path.read_bytes()) for path in self.paths]

    def __len__(self) -> int:
        return len(self.paths)

    def values(self, *keys: str) -> list[Any]:
        """Each seed's value under nested `keys`, where it has one."""
        values = self.records
        for key in keys:
            values = [value[key] for value in values if key in value]
        return values

    def user_gains(self, seeds: int | None = None) -> np.ndarray:
        """Each user's full test NDCG@10, as a mean over the first `seeds`."""
        ranks = [np.load(path.with_suffix(".npz"))["ranks"] for path in self.paths[:seeds]]
        return gains(np.stack(ranks), "ndcg@10").mean(axis=0)

    def against(self, other: "Result") -> tuple[float, float]:
        """The relative gain over `other` and its p-value, on the seeds that both have."""
        ours, theirs = (run.user_gains(min(len(self), len(other))) for run in (self, other))
        return ours.mean() / theirs.mean() - 1, paired_p_value(ours, theirs, np.arange(len(ours)))
