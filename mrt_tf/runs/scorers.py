"""Learning and loading what ranks a stage's candidates."""

import numpy as np

from mrt_tf.data.splits import Part
from mrt_tf.layers.transitions import STRENGTHS
from mrt_tf.models import NextItemModel
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.runs import migrations
from mrt_tf.runs.run import Run
from mrt_tf.runs.weights import load_model

_PARTS = {"pretrain": Part.TRAIN, "finetune": Part.TRAIN, "refit": Part.VALID}


def learn_ranking(
    run: Run, stage: str, model: NextItemModel, fresh: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Returns what to store, as the group "ranking", beside a stage's trained network."""
    return {}


def load_scorer(run: Run, stage: str) -> Scorer:
    """The network of a finished stage, with the sources and the ranker that go with it."""
    scorer = Scorer(load_model(run, stage))
    if run.config.transition_memory:
        part = _PARTS.get(stage)
        sequences = run.corpus_of(stage).sequences if part is None else run.split.through(part)
        strength = migrations.memory_strength(run.weights(stage))
        scorer = Scorer(scorer.model, sequences, STRENGTHS[0] if strength is None else strength)
    return scorer
