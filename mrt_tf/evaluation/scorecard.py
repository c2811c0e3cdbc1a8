"""A scorer beside the simple rules, on the same cases: in all, and for each kind of case."""

import functools
from typing import Any

import numpy as np

from mrt_tf.data.cases import Cases
from mrt_tf.data.sequences import Sequences
from mrt_tf.evaluation.evaluator import Evaluator, Lists, Recommends
from mrt_tf.evaluation.metrics import MAIN_METRIC, gains, margin
from mrt_tf.evaluation.rules import simple_rules

MODEL = "model"


def judge(scorer: Recommends, past: Sequences, cases: Cases, exclude_seen: bool) -> "Scorecard":
    """Scores a scorer, and the rules counted from the `past` that it learned, on later cases.

    The cases' vocabulary begins with that of the past, and may go on beyond it.
    """
    return Scorecard(Evaluator(cases, past.num_items), scorer, past, exclude_seen)


class Scorecard:
    """Full NDCG@10 of a scorer and of the rules. Each list is made once, when first needed."""

    def __init__(
        self, evaluator: Evaluator, scorer: Recommends, past: Sequences, exclude_seen: bool
    ) -> None:
        self.evaluator, self.scorer = evaluator, scorer
        self.past, self.exclude_seen = past, exclude_seen

    @functools.cached_property
    def lists(self) -> Lists:
        return self.evaluator.lists(self.scorer, self.exclude_seen)

    @functools.cached_property
    def ranks(self) -> np.ndarray:
        return self.evaluator.full_ranks(self.lists)

    @functools.cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """Each case's NDCG@10 under "model", and under each rule in the better of its forms."""
        everything = np.ones(len(self.ranks), bool)
        return {MODEL: self._gains(self.ranks, everything)} | self._rule_gains(everything)

    def summary(self) -> dict[str, Any]:
        """The `contest` on all cases, with those of its `groups` and the scores of all `rules`."""
        evaluator = self.evaluator
        groups = {
            "repeats": (evaluator.repeats, self.ranks),
            "new_to_user": (~evaluator.repeats, self._unseen_ranks()),
            "new_items": (~np.isin(evaluator.targets, self.past.items), self.ranks),
            "newcomers": (evaluator.cases.history_lengths[evaluator.rows] == 0, self.ranks),
        }
        contests = {name: self.contest(*group) for name, group in groups.items() if group[0].any()}
        rules = {name: float(v.mean()) for name, v in self.scores.items() if name != MODEL}
        return self.contest(np.ones(len(self.ranks), bool)) | {"groups": contests, "rules": rules}

    def contest(self, wanted: np.ndarray, ranks: np.ndarray | None = None) -> dict[str, Any]:
        """The model (or other `ranks`) against the best rule, on the marked wanted items alone."""
        users = self.evaluator.cases.users[np.unique(self.evaluator.rows[wanted])]
        model = self._gains(self.ranks if ranks is None else ranks, wanted)
        name, rule = max(self._rule_gains(wanted).items(), key=lambda pair: pair[1].sum())
        margins = {"margin": margin(model, users), "lead_margin": margin(model - rule, users)}
        return {
            "cases": len(users),
            MODEL: float(model.mean()),
            "rule": float(rule.mean()),
            "rule_name": name if rule.any() else None,
            **{key: None if np.isnan(value) else value for key, value in margins.items()},
        }

    def _unseen_ranks(self) -> np.ndarray:
        if self.exclude_seen:
            return self.ranks
        return self.evaluator.full_ranks(self.evaluator.lists(self.scorer, exclude_seen=True))

    @functools.cached_property
    def _rule_ranks(self) -> dict[str, list[np.ndarray]]:
        """Each rule's ranks with seen items and without them."""
        evaluator, sequences = self.evaluator, self.evaluator.cases.sequences
        asked = sequences.items[np.isin(sequences.users, evaluator.cases.users)]
        return {
            name: [evaluator.full_ranks(evaluator.lists(rule, hide)) for hide in (False, True)]
            for name, rule in simple_rules(self.past, asked).items()
        }

    def _gains(self, ranks: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        return gains(ranks[wanted], MAIN_METRIC, self.evaluator.rows[wanted])

    def _rule_gains(self, wanted: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: max((self._gains(ranks, wanted) for ranks in forms), key=np.sum)
            for name, forms in self._rule_ranks.items()
        }
