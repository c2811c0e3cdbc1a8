"""How the served model does on a newer log, and whether an update does better."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from mrt_tf.config import Config
from mrt_tf.data.cases import Cases
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.merging import Merge
from mrt_tf.data.sequences import spans
from mrt_tf.evaluation.evaluator import Evaluator
from mrt_tf.evaluation.metrics import margin
from mrt_tf.evaluation.scorecard import Scorecard, judge

if TYPE_CHECKING:
    from mrt_tf.ranking.scorer import Scorer

MAX_CASES = 3_000
TRIAL_SHARE = 0.1
# Fewer cases than this could show nothing clearly.
MIN_TRIAL_CASES = 50
# An update is clearly worse if it loses this share of the score, and chance does not explain it.
CLEAR_LOSS = 0.1


def judge_served(scorer: "Scorer", old: Corpus, merged: Merge, config: Config) -> Scorecard:
    cases = _new_cases(merged)
    sample = np.random.default_rng(config.seed).permutation(len(cases))[:MAX_CASES]
    return judge(scorer, old.sequences, cases[np.sort(sample)], config.exclude_seen)


@dataclasses.dataclass
class Trial:
    """An update less its newest events, which then judge it against the served model.

    Attributes:
        corpus, fresh: What the trial learns, as in `Merge`.
        held_out: Marks the events of the whole update that the trial leaves out.
        cases: Those events.
    """

    corpus: Corpus
    fresh: np.ndarray
    held_out: np.ndarray
    cases: Cases
    exclude_seen: bool
    _served: np.ndarray = dataclasses.field(init=False)

    @classmethod
    def of(cls, merged: Merge, config: Config) -> "Trial | None":
        sequences, cases = merged.corpus.sequences, _new_cases(merged)
        count = min(int(TRIAL_SHARE * len(cases)), MAX_CASES)
        if count < MIN_TRIAL_CASES:
            return None
        recency = -sequences.after()
        if sequences.times is not None and sequences.has_clock:
            recency = sequences.times
        lots = np.random.default_rng(config.seed).random(len(cases))
        cases = cases[np.sort(np.lexsort((lots, recency[cases.starts]))[-count:])]
        held_out = np.zeros(len(sequences), bool)
        held_out[spans(cases.starts, cases.ends)[1]] = True
        corpus = Corpus(sequences.select(~held_out), merged.corpus.catalog)
        return cls(corpus, merged.fresh[~held_out], held_out, cases, config.exclude_seen)

    def score_served(self, scorer: "Scorer", old: Corpus) -> None:
        self._served = self._score(scorer, old)

    def compare(self, scorer: "Scorer") -> tuple[str, bool]:
        """Returns the outcome in words, and whether `scorer` is clearly worse than the served."""
        scores = self._score(scorer, self.corpus)
        losses = self._served - scores
        noise = margin(losses, self.cases.users)
        verdict = (
            f"On the newest {len(scores):,} cases, held out, the update has NDCG@10 "
            f"{scores.mean():.4f} and the served model {self._served.mean():.4f} "
            f"(the difference is good to ± {noise:.4f})."
        )
        loss = losses.mean()
        return verdict, bool(loss > noise and loss > CLEAR_LOSS * self._served.mean())

    def _score(self, scorer: "Scorer", known: Corpus) -> np.ndarray:
        return Evaluator(self.cases, known.sequences.num_items).score(scorer, self.exclude_seen)


def _new_cases(merged: Merge) -> Cases:
    """The new baskets or, if the log only adds to old ones, the new events one by one."""
    sequences = merged.corpus.sequences
    cases = Cases.of(sequences, merged.fresh, baskets=sequences.has_clock)
    return cases if len(cases) else Cases.of(sequences, merged.fresh, baskets=False)
