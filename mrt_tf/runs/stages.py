"""The stages of a run, each continuing from the weights of the one before."""

import dataclasses
import gc
import math
from collections.abc import Callable

import numpy as np
from rich.console import Console

from mrt_tf.config import Config
from mrt_tf.data.batches import Batches
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part
from mrt_tf.evaluation.metrics import gains
from mrt_tf.evaluation.ranks import EPOCH_BUDGET, Evaluator
from mrt_tf.models import NextItemModel
from mrt_tf.models.factory import create_model, model_sizes, seeded
from mrt_tf.models.naming import assign_weights
from mrt_tf.models.objective import Objective
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.runs.atomic import remove
from mrt_tf.runs.run import Run
from mrt_tf.runs.scorers import learn_ranking
from mrt_tf.runs.weights import save_model, stored_weights
from mrt_tf.training.distribution import Devices
from mrt_tf.training.stage import Curve, Stage

# An update has this share of a refit's epochs. Its rate is lower to match: it has less time to
# recover from what a high rate undoes.
UPDATE_EFFORT = 0.6


def make_batches(
    objective: Objective,
    sequences: Sequences,
    config: Config,
    devices: Devices,
    fresh: np.ndarray | None = None,
) -> Batches:
    stride = config.max_length if objective.trains_every_position else 1
    shape = config.batch_size, config.max_length, config.num_targets
    return Batches(sequences, *shape, stride=stride, fresh=fresh, parts=devices.parts)


def _itself(model: NextItemModel) -> Objective | None:
    """A model that only counts has no loss to train on."""
    return model if model.term_weights else None


@dataclasses.dataclass(frozen=True)
class _Lesson:
    """What one stage learns, and how.

    Attributes:
        fresh: Marks the events that are new to the model. They are learned with a sample of the
            others, and without validation. By default all events are learned.
        effort: The share of the learning rate.
        counts: Whether the model counts its statistics from these events.
    """

    corpus: Corpus
    sequences: Sequences
    epochs: int
    objective_of: Callable[[NextItemModel], Objective | None] = _itself
    fresh: np.ndarray | None = None
    effort: float = 1
    counts: bool = True


@dataclasses.dataclass
class Trainer:
    """Each method trains one stage, unless the run has finished it already."""

    run: Run
    devices: Devices
    console: Console

    def pretrain(self) -> None:
        config = self.run.config
        lesson = _Lesson(
            self.run.corpus,
            self.run.split.through(Part.TRAIN),
            config.pretrain_epochs,
            objective_of=lambda model: model.pretraining(config),
        )
        self._train("pretrain", lesson)

    def finetune(self) -> None:
        config = self.run.config
        lesson = _Lesson(
            self.run.corpus,
            self.run.split.through(Part.TRAIN),
            config.finetune_epochs,
            counts=False,  # Pre-training has counted the same events.
        )
        self._train("finetune", lesson)

    def refit(self, part: Part) -> None:
        """Learns the held-out events up to `part`."""
        split = self.run.split
        learned = Part.VALID if "refit" in self.run.finished_stages() else Part.TRAIN
        fresh = split.parts[split.parts <= part] > learned
        name = "refit" if part == Part.VALID else "final"
        self._extend(name, self.run.corpus, split.through(part), fresh, effort=1)

    def update(self, name: str, corpus: Corpus, fresh: np.ndarray) -> None:
        """Learns the new events of a newer log."""
        self._extend(name, corpus, corpus.sequences, fresh, UPDATE_EFFORT)

    def _extend(
        self, name: str, corpus: Corpus, sequences: Sequences, fresh: np.ndarray, effort: float
    ) -> None:
        epochs = math.ceil(effort * self.run.config.refit_epochs) if fresh.any() else 0
        self._train(name, _Lesson(corpus, sequences, epochs, fresh=fresh, effort=effort))

    def _train(self, name: str, lesson: _Lesson) -> None:
        run, config, sequences = self.run, self.run.config, lesson.sequences
        if run.weights(name).exists():
            return
        gc.collect()  # The last stage's model and optimiser hold each other, and gigabytes.
        sizes = model_sizes(lesson.corpus)
        with seeded(f"{config.seed}/{name}"), self.devices.strategy.scope():
            model = create_model(config, sizes)
            objective = lesson.objective_of(model) if lesson.epochs else None
            if objective is not None and not objective.built:
                objective.build()
        if earlier := run.finished_stages():
            assign_weights(model, stored_weights(model, run, earlier[-1]))
        elif config.cooccurrence_init and model.trainable_weights:
            model.start_from_cooccurrence(sequences, config.seed)
        if lesson.counts:
            model.adapt(sequences, lesson.corpus.categories)

        curve: Curve = []
        validates = lesson.fresh is None and objective is not None
        validate = self._validation(model) if validates else None
        if objective is not None:
            batches = make_batches(objective, sequences, config, self.devices, lesson.fresh)
            work = model, objective, batches, lesson.epochs, validate
            stage = Stage(name, run, *work, self.devices, self.console)
            # At the full rate, a pass over a small part of the data would undo more than it adds.
            caution = math.sqrt(min(1, 2 * batches.share))
            curve = stage.train(lesson.effort * caution * config.learning_rate)
        learn_ranking(run, name, model)
        save_model(model, run, name, {"curve": curve})
        remove(run.checkpoint(name))

    def _validation(self, model: NextItemModel) -> Callable[[], float] | None:
        evaluator = Evaluator(self.run.split, Part.VALID, self.run.config, EPOCH_BUDGET)
        if not len(evaluator):
            return None
        scorer = Scorer(model)

        def validate() -> float:
            scorer.refresh()
            return float(gains(evaluator.rank(scorer, sampled=False)["full"], "ndcg@10").mean())

        return validate
