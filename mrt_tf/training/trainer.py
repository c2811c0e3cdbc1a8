"""The stages of a run, each continuing from the weights of the one before."""

import dataclasses
import gc
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from rich.console import Console

from mrt_tf.config import Config
from mrt_tf.data.batches import Batches
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part
from mrt_tf.evaluation.metrics import gains
from mrt_tf.evaluation.ranks import EPOCH_BUDGET, Evaluator
from mrt_tf.layers.transitions import STRENGTHS
from mrt_tf.models import NextItemModel
from mrt_tf.models.factory import create_model, model_sizes, restore, seeded
from mrt_tf.models.objective import Objective
from mrt_tf.models.scorer import Scorer
from mrt_tf.storage.arrays import write_arrays
from mrt_tf.storage.atomic import remove
from mrt_tf.storage.run import Run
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


@dataclasses.dataclass
class Trainer:
    """Each method trains one stage, unless the run has finished it already."""

    run: Run
    devices: Devices
    console: Console

    def pretrain(self) -> None:
        config = self.run.config
        self._fit("pretrain", config.pretrain_epochs, lambda model: model.pretraining(config))

    def finetune(self) -> None:
        self._fit("finetune", self.run.config.finetune_epochs, _itself)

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
        """Learns the events marked `fresh`, with a sample of the others."""
        epochs = math.ceil(effort * self.run.config.refit_epochs) if fresh.any() else 0
        self._train(name, corpus, sequences, epochs, _itself, fresh, effort)

    def _fit(self, name: str, epochs: int, objective_of: Callable[[NextItemModel], Any]) -> None:
        self._train(name, self.run.corpus, self.run.split.through(Part.TRAIN), epochs, objective_of)

    def _train(
        self,
        name: str,
        corpus: Corpus,
        sequences: Sequences,
        epochs: int,
        objective_of: Callable[[NextItemModel], Objective | None],
        fresh: np.ndarray | None = None,
        effort: float = 1,
    ) -> None:
        run, config = self.run, self.run.config
        if run.weights(name).exists():
            return
        gc.collect()  # The last stage's model and optimiser hold each other, and gigabytes.
        sizes = model_sizes(corpus, sequences.num_items)
        with seeded(f"{config.seed}/{name}"), self.devices.strategy.scope():
            model = create_model(config, sizes)
            objective = objective_of(model) if epochs else None
            if objective is not None and not objective.built:
                objective.build()
        if earlier := run.finished_stages():
            restore(model, run, earlier[-1])
        elif config.cooccurrence_init and model.trainable_weights:
            model.start_from_cooccurrence(sequences, config.seed)
        if name != "finetune":  # Pre-training has counted the same events.
            model.adapt(sequences, corpus.categories)

        curve: Curve = []
        tunes_memory = name == "finetune" and config.transition_memory
        validates = fresh is None and (objective is not None or tunes_memory)
        validate = self._validation(model) if validates else None
        if validate and model.memory:
            model.memory.strength.assign(0)  # The best epoch is the network's own.
        if objective is not None:
            batches = make_batches(objective, sequences, config, self.devices, fresh)
            stage = Stage(
                name, run, model, objective, batches, epochs, validate, self.devices, self.console
            )
            # At the full rate, a pass over a small part of the data would undo more than it adds.
            caution = math.sqrt(min(1, 2 * batches.share))
            curve = stage.train(effort * caution * config.learning_rate)
        if tunes_memory and validate:
            self._choose_strength(model.memory, validate)
        write_arrays(run.weights(name), {"sizes": sizes, "curve": curve}, weights=model.weights)
        remove(run.checkpoint(name))

    def _choose_strength(self, memory: Any, validate: Callable[[], float]) -> None:
        """Counts help most in sparse logs, and can mislead where the network sees further."""

        def score_at(strength: float) -> float:
            memory.strength.assign(strength)
            return validate()

        memory.strength.assign(best := max(STRENGTHS, key=score_at))
        self.console.print(f"Validation gave the transition memory a strength of {best:g}.")

    def _validation(self, model: NextItemModel) -> Callable[[], float] | None:
        evaluator = Evaluator(self.run.split, Part.VALID, self.run.config, EPOCH_BUDGET)
        if not len(evaluator):
            return None
        scorer = Scorer(model)

        def validate() -> float:
            scorer.refresh()
            return float(gains(evaluator.rank(scorer, sampled=False)["full"], "ndcg@10").mean())

        return validate


def _itself(model: NextItemModel) -> Objective | None:
    """A model that only counts has no loss to train on."""
    return model if model.term_weights else None
