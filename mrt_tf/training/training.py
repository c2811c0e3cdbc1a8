"""Data and options in, a trained network out."""

import dataclasses
import gc
import math
from collections.abc import Callable

import numpy as np
from rich.console import Console

from mrt_tf.config import Config
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.models.factory import create_model, model_sizes, seeded
from mrt_tf.models.objective import Objective
from mrt_tf.training.batching import Batches
from mrt_tf.training.distribution import Devices
from mrt_tf.training.stage import Checkpoints, Curve, Stage
from mrt_tf.training.starts import start_items
from mrt_tf.training.step import Step

_FULL_RATE_FROM = 1 / 8  # New events, as a share of all.


@dataclasses.dataclass(frozen=True)
class Lesson:
    """What one stage learns, and how.

    Attributes:
        pretrains: Whether it uses the model's pre-training objective in place of its own loss.
        fresh: Marks the events that are new to the model. They are learned with a sample of the
            others. By default all events are learned.
        effort: The share of the learning rate.
        validate: Scores the model after each epoch. Without it the last weights are kept.
    """

    name: str
    sequences: Sequences
    epochs: int
    pretrains: bool = False
    fresh: np.ndarray | None = None
    effort: float = 1
    validate: Callable[[], float] | None = None


class Training:
    """A fresh `model` for a corpus, which `learn` trains one lesson at a time."""

    def __init__(self, config: Config, corpus: Corpus, devices: Devices, console: Console) -> None:
        self.config, self.corpus, self.devices, self.console = config, corpus, devices, console
        with seeded(str(config.seed)), devices.strategy.scope():
            self.model = create_model(config, model_sizes(corpus))
        self._length = int(np.clip(corpus.sequences.before().max(), 1, config.max_length))
        self._step: Step | None = None

    def learn(self, lesson: Lesson, checkpoints: Checkpoints | None = None) -> Curve:
        """Returns a record of each epoch."""
        config = self.config
        if config.cooccurrence_init and self.model.trainable_weights:
            start_items(self.model, lesson.sequences, config.seed)
        self.model.adapt(lesson.sequences, self.corpus.categories)
        if not lesson.epochs or (objective := self._objective(lesson)) is None:
            return []
        step = self._step_for(objective)
        batches = Batches(
            lesson.sequences,
            config.batch_size,
            self._length,
            config.num_targets,
            objective.trains_every_position,
            lesson.fresh,
            parts=step.replicas * step.lanes,
            cells=objective.cells,
        )
        work = step, batches, lesson.epochs, config, lesson.validate
        stage = Stage(lesson.name, *work, self.devices, self.console)
        # At the full rate, a few new events would undo more than they add.
        news = 1 if lesson.fresh is None else lesson.fresh.mean()
        caution = math.sqrt(min(1, news / _FULL_RATE_FROM))
        return stage.train(lesson.effort * caution * config.learning_rate, checkpoints)

    def release(self) -> None:
        """Frees the optimiser, which is twice the size of the model."""
        if self._step:
            self._step.objective.optimizer = None
            self._step = None
            gc.collect()

    def _step_for(self, objective: Objective) -> Step:
        if self._step is None or self._step.objective is not objective:
            self.release()
            self._step = Step(objective, self.config, self.devices, self._length)
        return self._step

    def _objective(self, lesson: Lesson) -> Objective | None:
        if not lesson.pretrains:
            return self.model if self.model.term_weights else None  # Some models only count.
        with seeded(f"{self.config.seed}/{lesson.name}"), self.devices.strategy.scope():
            if objective := self.model.pretraining(self.config):
                objective.build()
        return objective
