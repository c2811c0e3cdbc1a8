"""A run's metrics: each held-out part, ranked by the weights that never saw it."""

import dataclasses
import functools
from typing import Any

import numpy as np

from mrt_tf.data.splits import Part
from mrt_tf.evaluation.candidates import NUM_NEGATIVES
from mrt_tf.evaluation.metrics import summarize
from mrt_tf.evaluation.ranks import Evaluator, Ranks, ScoreFunction
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.runs.atomic import atomically, write_json
from mrt_tf.runs.run import Run
from mrt_tf.runs.scorers import load_scorer


@dataclasses.dataclass
class Outcome:
    """The ranks of one split's events under the model and under popularity."""

    stage: str
    evaluator: Evaluator
    scorer: Scorer

    @functools.cached_property
    def ranks(self) -> Ranks:
        return self.evaluator.rank(self.scorer)

    @functools.cached_property
    def popularity_ranks(self) -> Ranks:
        return self.evaluator.rank(self.popularity())

    def popularity(self) -> ScoreFunction:
        frequencies = self.scorer.model.frequencies.numpy()
        return lambda histories: np.broadcast_to(frequencies, (len(histories), len(frequencies)))


class Results:
    """`outcomes` has "valid", "test" and "test_refit", as far as the run has got."""

    def __init__(self, run: Run) -> None:
        self.run = run
        finished = run.finished_stages()
        first = "finetune" if "finetune" in finished else run.newest_stage()
        valid, test = (Evaluator(run.split, part, run.config) for part in (Part.VALID, Part.TEST))
        scorer = load_scorer(run, first)
        self.outcomes = {"valid": Outcome(first, valid, scorer)} if len(valid) else {}
        if first == "finetune":
            self.outcomes["test"] = Outcome(first, test, scorer)
        if "refit" in finished:
            self.outcomes["test_refit"] = Outcome("refit", test, load_scorer(run, "refit"))

    def metrics(self) -> dict[str, Any]:
        """Returns the contents of metrics.json."""
        config, outcomes = self.run.config, self.outcomes.items()
        protocol = {
            "split": f"from {config.split_date}" if config.split_date else "leave-one-out",
            "sampled": f"against {NUM_NEGATIVES} distinct negatives drawn by popularity",
            "full": "against the whole catalogue",
            "exclude_seen": config.exclude_seen,
            "ties": "against the target",
            "seed": config.seed,
            "weights": {name: outcome.stage for name, outcome in outcomes},
            "held_out_events": {name: outcome.evaluator.held_out for name, outcome in outcomes},
            "ranked_events": {name: len(outcome.evaluator) for name, outcome in outcomes},
        }
        return {
            **{name: _summaries(outcome.ranks) for name, outcome in outcomes},
            "popularity": {name: _summaries(o.popularity_ranks) for name, o in outcomes},
            "protocol": protocol,
        }

    def save(self) -> dict[str, Any]:
        """Writes metrics.json, and each event's rank for paired tests. Returns the metrics."""
        arrays: dict[str, Any] = {}
        for name, outcome in self.outcomes.items():
            events = {"users": outcome.evaluator.users, "targets": outcome.evaluator.targets}
            events |= {"lengths": outcome.evaluator.history_lengths, **outcome.ranks}
            arrays |= {f"{name}/{key}": values for key, values in events.items()}
        with atomically(self.run.path / "ranks.npz") as partial:
            np.savez_compressed(partial, **arrays)
        write_json(self.run.path / "metrics.json", metrics := self.metrics())
        return metrics


def _summaries(ranks: Ranks) -> dict[str, dict[str, float]]:
    return {kind: summarize(values) for kind, values in ranks.items()}
