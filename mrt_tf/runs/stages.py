"""The stages of a run, each continuing from the weights of the one before."""

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np
from rich.console import Console

from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part
from mrt_tf.evaluation.evaluator import validation
from mrt_tf.models.naming import assign_weights
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.runs.atomic import remove
from mrt_tf.runs.checkpoints import StageFiles
from mrt_tf.runs.run import Run
from mrt_tf.runs.scorers import Arrays, learn_ranking
from mrt_tf.runs.weights import save_model, stored_weights
from mrt_tf.training.distribution import Devices
from mrt_tf.training.training import Lesson, Training

# An update has this share of a refit's epochs. Its rate is lower to match: it has less time to
# recover from what a high rate undoes.
UPDATE_EFFORT = 0.6


@dataclasses.dataclass
class Trainer:
    """Each method trains one stage, unless the run has finished it already."""

    run: Run
    devices: Devices
    console: Console
    _training: Training | None = None

    def pretrain(self) -> None:
        self._validated("pretrain", self.run.config.pretrain_epochs, pretrains=True)

    def finetune(self) -> None:
        self._validated("finetune", self.run.config.finetune_epochs, pretrains=False)

    def refit(self, part: Part) -> None:
        """Learns the held-out events up to `part`."""
        split = self.run.split
        learned = Part.VALID if "refit" in self.run.finished_stages() else Part.TRAIN
        fresh = split.parts[split.parts <= part] > learned
        name = "refit" if part == Part.VALID else "final"
        self._train(self.run.corpus, self._continuing(name, split.through(part), fresh, effort=1))

    def update(
        self, name: str, corpus: Corpus, sequences: Sequences, fresh: np.ndarray, ranking: Arrays
    ) -> None:
        """Learns the `fresh` among some events of a newer corpus, and stores `ranking` with it."""
        self._train(corpus, self._continuing(name, sequences, fresh, UPDATE_EFFORT), ranking)

    def _validated(self, name: str, epochs: int, pretrains: bool) -> None:
        split = self.run.split
        validate = self._validate if (split.parts == Part.VALID).any() else None
        lesson = Lesson(name, split.through(Part.TRAIN), epochs, pretrains, validate=validate)
        self._train(self.run.corpus, lesson)

    def _continuing(
        self, name: str, sequences: Sequences, fresh: np.ndarray, effort: float
    ) -> Lesson:
        epochs = math.ceil(effort * self.run.config.refit_epochs) if fresh.any() else 0
        return Lesson(name, sequences, epochs, fresh=fresh, effort=effort)

    def _train(self, corpus: Corpus, lesson: Lesson, ranking: Arrays | None = None) -> None:
        run, name = self.run, lesson.name
        if run.weights(name).exists():
            return
        # One model, and one traced step, serve all the stages of a corpus.
        if self._training is None or self._training.corpus is not corpus:
            self._training = None
            self._training = Training(run.config, corpus, self.devices, self.console)
            model = self._training.model
            if earlier := run.finished_stages():
                assign_weights(model, stored_weights(model, run, earlier[-1]))
            if not earlier or not corpus.has_items_of(run.corpus_of(earlier[-1])):
                model.read_titles(corpus)
        curve = self._training.learn(lesson, StageFiles(run, name))
        model = self._training.model
        if run.config.row_updates:
            self._training.release()  # At this size, memory is dearer than tracing again.
        if ranking is None:
            ranking = learn_ranking(run, name, model, lesson.fresh)
        save_model(model, run, name, curve, ranking)
        remove(run.checkpoint(name))

    def _validate(self) -> float:
        score, scorer = self._validation
        scorer.refresh()
        return score(scorer)

    @functools.cached_property
    def _validation(self) -> tuple[Callable[[Scorer], float], Scorer]:
        score = validation(self.run.split, self.run.config)
        assert score and self._training
        return score, Scorer(self._training.model)
