"""One stage of training: epochs, validation and the best weights."""

import dataclasses
import datetime
import math
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

import keras
import numpy as np
from rich.console import Console
from rich.progress import Progress

from mrt_tf.config import TrainingOptions
from mrt_tf.errors import InputError
from mrt_tf.models.naming import named_weights
from mrt_tf.runtime import read_ahead
from mrt_tf.training.batching import Batches
from mrt_tf.training.distribution import Devices
from mrt_tf.training.step import Step

VALIDATION_KEY = "valid_ndcg@10"

Curve = list[dict[str, float]]
Arrays = dict[str, np.ndarray]


class Checkpoint(NamedTuple):
    """All that a stage needs to go on after an epoch as if it had never stopped."""

    curve: Curve
    state: Arrays
    best: Arrays


class Checkpoints(Protocol):
    """Where a stage keeps its newest checkpoint."""

    def load(self) -> Checkpoint | None: ...

    def save(self, checkpoint: Checkpoint) -> None: ...


@dataclasses.dataclass
class Stage:
    """Runs `step` for some epochs.

    Keras's `fit` would trace the step again for every stage, and its callbacks restore neither the
    random state nor early stopping, so a resumed stage would differ from an unbroken one.

    Attributes:
        validate: Returns the model's validation score. Without it the last weights are kept.
    """

    name: str
    step: Step
    batches: Batches
    epochs: int
    options: TrainingOptions
    validate: Callable[[], float] | None
    devices: Devices
    console: Console

    def train(self, learning_rate: float, checkpoints: Checkpoints | None = None) -> Curve:
        """Leaves the model with its best weights, and returns a record of each epoch."""
        objective, steps = self.step.objective, self.epochs * self.batches.steps
        weights = {name: w for name, w in named_weights(objective).items() if w.trainable}
        state = weights | self._restart(learning_rate, steps)
        curve: Curve = []
        best: Arrays = {}
        if checkpoints and (resumed := checkpoints.load()):
            curve, best = resumed.curve, resumed.best
            _assign(state, resumed.state)
            self.console.print(f"Resuming {self.name} after epoch {len(curve)}.")
            del resumed
        if not self.devices.agree_on(len(curve) + steps):
            raise InputError("The workers differ. Give all the same data, flags and shared --out.")

        while len(curve) < self.epochs and _epochs_since_best(curve) < self.options.patience:
            curve.append(self._epoch(len(curve)))
            if self.validate and _epochs_since_best(curve) == 0:
                best.clear()  # Two copies of a large model would be the run's peak.
                best |= {name: weight.numpy() for name, weight in weights.items()}
            if checkpoints:
                checkpoints.save(Checkpoint(curve, state, best))
            self._print(curve)
        _assign(weights, best)
        return curve

    def _restart(self, learning_rate: float, steps: int) -> dict[str, keras.Variable]:
        """Resets the optimiser and the random generators, and returns their variables."""
        objective = self.step.objective
        objective.optimizer.restart(learning_rate, steps)
        weights = set(map(id, objective.weights))
        seeds = [variable for variable in objective.variables if id(variable) not in weights]
        rng = np.random.default_rng([self.options.seed, *self.name.encode()])
        for seed in seeds:
            seed.assign([rng.integers(2**30), 0])
        return {f"state/{i}": v for i, v in enumerate([*seeds, *objective.optimizer.variables])}

    def _epoch(self, epoch: int) -> dict[str, float]:
        start, objective = time.perf_counter(), self.step.objective
        objective.reset_metrics()
        rng = np.random.default_rng([self.options.seed, epoch, *self.name.encode()])
        hidden = not self.console.is_terminal
        with Progress(console=self.console, transient=True, disable=hidden) as progress:
            task = progress.add_task(
                f"{self.name} {epoch + 1}/{self.epochs}",
                total=self.epochs * self.batches.steps,
                completed=epoch * self.batches.steps,
            )
            for batch in read_ahead(self.batches.epoch(rng)):
                self.step(batch)
                progress.advance(task)
        record = {name: float(value) for name, value in objective.get_metrics_result().items()}
        sums = [record["loss"], *(keras.ops.sum(w) for w in objective.trainable_weights)]
        try:
            if not all(map(math.isfinite, sums)):
                raise FloatingPointError
            if self.validate:
                record[VALIDATION_KEY] = self.validate()
        except FloatingPointError:
            raise InputError(
                f"The loss stopped being finite in epoch {epoch + 1} of {self.name}. The last good "
                "weights are kept. Try a lower --learning_rate."
            ) from None
        return record | {"seconds": time.perf_counter() - start}

    def _print(self, curve: Curve) -> None:
        figures = dict(curve[-1])
        seconds = figures.pop("seconds")
        left = datetime.timedelta(seconds=round(seconds * (self.epochs - len(curve))))
        text = "  ".join(f"{name} {value:.4f}" for name, value in figures.items())
        self.console.print(
            f"{self.name} {len(curve)}/{self.epochs}  {text}  ({seconds:.1f} s, {left} left)"
        )


def _assign(variables: dict[str, keras.Variable], values: Arrays) -> None:
    for name, value in values.items():
        variables[name].assign(value)


def _epochs_since_best(curve: Curve) -> int:
    """Of equal scores the latest is best, so a stage without validation keeps its last."""
    scores = [record.get(VALIDATION_KEY, 0.0) for record in reversed(curve)]
    return int(np.argmax(scores)) if scores else 0
