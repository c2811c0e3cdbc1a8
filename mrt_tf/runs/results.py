"""A run's metrics: each held-out part, ranked by the weights that never saw it."""

import dataclasses
import functools
from typing import Any

import numpy as np

from mrt_tf.data.splits import Part
from mrt_tf.evaluation.candidates import NUM_NEGATIVES, popularity_negatives
from mrt_tf.evaluation.evaluator import MIN_CASES, Evaluator, Lists, cases_to_rank
from mrt_tf.evaluation.metrics import summarize
from mrt_tf.evaluation.rules import popularity
from mrt_tf.evaluation.scorecard import MODEL, Scorecard
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.runs.atomic import atomically, write_json
from mrt_tf.runs.run import Run
from mrt_tf.runs.scorers import load_scorer

NETWORK, POPULARITY = "network", "popularity"


class Outcome:
    """One part's cases, ranked by a stage's scorer, by its network alone and by popularity."""

    def __init__(self, run: Run, part: Part, stage: str, scorer: Scorer, network: Scorer) -> None:
        split, config = run.split, run.config
        self.stage, self.scorer = stage, scorer
        self.held_out = int(np.count_nonzero(split.parts == part))
        cases = cases_to_rank(split, part, config.seed)
        if not (config.use_times or config.ranker):
            # With times, the scorer would also leave out what the user has at that very moment.
            untimed = dataclasses.replace(split.sequences, times=None)
            cases = dataclasses.replace(cases, sequences=untimed)
        self.evaluator = evaluator = Evaluator(cases, scorer.model.num_items)
        past, known = split.through(Part.VALID if stage == "refit" else Part.TRAIN), split.known()
        self.scorecard = Scorecard(evaluator, scorer, past, config.exclude_seen)
        # They depend on the data and the seed alone, so every model meets the same ones.
        rng = np.random.default_rng((config.seed, int(part)))
        negatives = popularity_negatives(split.sequences, cases.users, known, rng)

        @functools.cache
        def rank(by: Any) -> tuple[Lists, dict[str, np.ndarray]]:
            is_model = by is scorer
            lists = self.scorecard.lists if is_model else evaluator.lists(by, config.exclude_seen)
            sampled = evaluator.sampled_ranks(by, negatives)
            return lists, {"sampled": sampled, "full": evaluator.full_ranks(lists)}

        rankers = {MODEL: scorer, NETWORK: network, POPULARITY: popularity(past, known)}
        self.lists = {name: rank(by)[0] for name, by in rankers.items()}
        self.ranks = {name: rank(by)[1] for name, by in rankers.items()}

    def source_gains(self) -> dict[str, float]:
        """How much NDCG@10 the scorer loses without each source, on a sample of the cases."""
        cases, exclude_seen = self.evaluator.cases, self.scorecard.exclude_seen
        rows = np.random.default_rng(0).permutation(len(cases))[:MIN_CASES]
        sample = Evaluator(cases[rows], self.evaluator.num_items)
        without = sample.variants(lambda q, k: self.scorer.best_without_each(q, k, exclude_seen))
        whole = sample.score_lists(Lists.in_order(self.lists[MODEL].items[rows])).mean()
        return {
            name: float(whole - sample.score_lists(top).mean()) for name, top in without.items()
        }

    def summaries(self, name: str) -> dict[str, dict[str, float]]:
        rows = self.evaluator.rows
        return {kind: summarize(ranks, rows) for kind, ranks in self.ranks[name].items()}


class Results:
    """`outcomes` has "valid", "test" and "test_refit", as far as the run has got."""

    def __init__(self, run: Run) -> None:
        self.run = run
        finished = run.finished_stages()
        first = "finetune" if "finetune" in finished else run.newest_stage()
        scorers = _scorers(run, first)
        self.outcomes: dict[str, Outcome] = {}
        if (run.split.parts == Part.VALID).any():
            self.outcomes["valid"] = Outcome(run, Part.VALID, first, *scorers)
        if first == "finetune":
            self.outcomes["test"] = Outcome(run, Part.TEST, first, *scorers)
        if "refit" in finished:
            self.outcomes["test_refit"] = Outcome(run, Part.TEST, "refit", *_scorers(run, "refit"))

    @functools.cached_property
    def headline(self) -> dict[str, Any]:
        """The newest outcome, which is the nearest to production, beside the simple rules."""
        name, outcome = list(self.outcomes.items())[-1]
        return {"split": name, **outcome.scorecard.summary(), "sources": outcome.source_gains()}

    def metrics(self) -> dict[str, Any]:
        """Returns the contents of metrics.json."""
        config, split, outcomes = self.run.config, self.run.split, self.outcomes.items()
        protocol = {
            "split": f"from {config.split_date}" if config.split_date else split.name(),
            "by_date": split.by_date,
            "baskets": split.baskets,
            "sampled": f"against {NUM_NEGATIVES} distinct negatives drawn by popularity",
            "full": "against the whole catalogue",
            "exclude_seen": config.exclude_seen,
            "ties": "against the target",
            "seed": config.seed,
            "weights": {name: outcome.stage for name, outcome in outcomes},
            "held_out_events": {name: outcome.held_out for name, outcome in outcomes},
            "ranked_events": {name: int(o.evaluator.cases.sizes.sum()) for name, o in outcomes},
        }
        return {
            **({"headline": self.headline} if outcomes else {}),
            **{name: outcome.summaries(MODEL) for name, outcome in outcomes},
            NETWORK: {name: outcome.summaries(NETWORK) for name, outcome in outcomes},
            POPULARITY: {name: outcome.summaries(POPULARITY) for name, outcome in outcomes},
            "protocol": protocol,
        }

    def save(self) -> dict[str, Any]:
        """Writes metrics.json, and the ranks for paired tests. Returns the metrics."""
        arrays: dict[str, Any] = {}
        for name, outcome in self.outcomes.items():
            evaluator = outcome.evaluator
            columns = {"users": evaluator.cases.users, "lengths": evaluator.cases.history_lengths}
            columns |= {"cases": evaluator.rows, "targets": evaluator.targets}
            columns |= {**outcome.ranks[MODEL], NETWORK: outcome.ranks[NETWORK]["full"]}
            arrays |= {f"{name}/{key}": values for key, values in columns.items()}
        with atomically(self.run.path / "ranks.npz") as partial:
            np.savez_compressed(partial, **arrays)
        write_json(self.run.path / "metrics.json", metrics := self.metrics())
        return metrics


def _scorers(run: Run, stage: str) -> tuple[Scorer, Scorer]:
    """A stage's scorer, and its network alone. They are one object where they do the same."""
    scorer, config = load_scorer(run, stage), run.config
    is_more = config.ranker or config.transition_memory
    return scorer, Scorer(scorer.model, scorer.known) if is_more else scorer
