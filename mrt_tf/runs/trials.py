"""Training one trial of a search, as a run's first two stages would."""

import dataclasses
import functools
import gc
from collections.abc import Callable
from pathlib import Path

from mrt_tf.config import Config
from mrt_tf.console import make_console
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.splits import Part, Split
from mrt_tf.evaluation.evaluator import validation
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.runs.arrays import read_arrays, read_notes, write_arrays
from mrt_tf.training.distribution import Devices
from mrt_tf.training.stage import VALIDATION_KEY, Checkpoint, Curve
from mrt_tf.training.training import Lesson, Training


def train_trial(
    config: Config,
    corpus: Corpus,
    split: Split,
    folder: Path,
    after_epoch: Callable[[list[float]], None],
) -> list[float]:
    """Returns the validation score of each epoch of fine-tuning, or one if there is no epoch.

    Args:
        folder: Where the checkpoints are, from which it resumes.
        after_epoch: Gets the scores so far. It may raise to stop the training.
    """
    gc.collect()  # The trial before this one.
    training = Training(config, corpus, Devices(None), make_console(quiet=True))
    training.model.read_titles(corpus)
    events, score = split.through(Part.TRAIN), validation(split, config)
    scorer = functools.cache(lambda: Scorer(training.model))

    def validate() -> float:
        assert score
        scorer().refresh()
        return score(scorer())

    training.learn(
        Lesson("pretrain", events, config.pretrain_epochs, pretrains=True, validate=validate),
        _CheckpointFile(folder / "pretrain.npz", lambda _: after_epoch([])),
    )
    curve = training.learn(
        Lesson("finetune", events, config.finetune_epochs, validate=validate),
        _CheckpointFile(folder / "finetune.npz", lambda curve: after_epoch(_scores(curve))),
    )
    return _scores(curve) or [validate()]


def _scores(curve: Curve) -> list[float]:
    return [epoch[VALIDATION_KEY] for epoch in curve]


@dataclasses.dataclass(frozen=True)
class _CheckpointFile:
    path: Path
    after_saving: Callable[[Curve], None]

    def load(self) -> Checkpoint | None:
        if not self.path.exists():
            return None
        groups = (read_arrays(self.path, group) for group in ("newest", "best"))
        return Checkpoint(read_notes(self.path)["curve"], *groups)

    def save(self, checkpoint: Checkpoint) -> None:
        curve, state, best = checkpoint
        write_arrays(self.path, {"curve": curve}, newest=state, best=best)
        self.after_saving(curve)
