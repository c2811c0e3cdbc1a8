"""One stage of training: epochs, validation, checkpoints and the best weights."""

import dataclasses
import datetime
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from rich.console import Console
from rich.progress import Progress

from mrt_tf.data.batches import Batch, Batches
from mrt_tf.errors import InputError
from mrt_tf.models import NextItemModel
from mrt_tf.models.objective import Objective, Terms
from mrt_tf.runs.arrays import read_arrays, read_notes, write_arrays
from mrt_tf.runs.run import Run
from mrt_tf.runtime import writing
from mrt_tf.training.distribution import Devices
from mrt_tf.training.optimizer import RowwiseAdamW

VALIDATION_KEY = "valid_ndcg@10"

Curve = list[dict[str, float]]


def prepare_step(
    objective: Objective, batches: Batches, optimizer: Callable[[], Any], devices: Devices
) -> Callable[[Batch], Terms]:
    """Fits an objective to the shape of the batches, and returns its training step."""
    with devices.strategy.scope():
        objective.optimizer = optimizer()
        objective.optimizer.build(objective.trainable_weights)
    # Rows are dealt in turn and get longer, so the last part's widths bound every part's.
    objective.specialize(batches.widths[devices.parts - 1 :: devices.parts], devices.lanes)
    return devices.step_function(objective)


@dataclasses.dataclass
class Stage:
    """Trains `model` through `objective`. After each epoch it can be killed and run again.

    Attributes:
        validate: Returns the model's validation score. Without it the last weights are kept.
    """

    name: str
    run: Run
    model: NextItemModel
    objective: Objective
    batches: Batches
    epochs: int
    validate: Callable[[], float] | None
    devices: Devices
    console: Console

    def train(self, learning_rate: float) -> Curve:
        """Leaves the model with its best weights, and returns a record of each epoch."""
        config = dataclasses.replace(self.run.config, learning_rate=learning_rate)
        checkpoint = self.run.checkpoint(self.name)
        steps = self.epochs * self.batches.steps
        step = prepare_step(
            self.objective, self.batches, lambda: RowwiseAdamW(config, steps), self.devices
        )
        # Unlike the weights, the variables include the state of every random generator.
        state = [*self.objective.variables, *self.objective.optimizer.variables]
        curve: Curve = []
        best: list[np.ndarray] = []
        if checkpoint.exists():
            curve, best = (
                read_notes(checkpoint)["curve"],
                [*read_arrays(checkpoint, "best").values()],
            )
            for variable, value in zip(
                state, read_arrays(checkpoint, "state").values(), strict=True
            ):
                variable.assign(value)
            self.console.print(f"Resuming {self.name} after epoch {len(curve)}.")
        if not self.devices.agree_on(len(curve) + steps):
            raise InputError("The workers differ. Give all the same data, flags and shared --out.")

        while len(curve) < self.epochs and _epochs_since_best(curve) < config.patience:
            curve.append(self._epoch(step, len(curve)))
            if _epochs_since_best(curve) == 0:
                best.clear()  # Two copies of a large model would be the run's peak.
                best += self.model.get_weights()
            write_arrays(
                checkpoint,
                {"curve": curve},
                state={str(i): v for i, v in enumerate(state)},
                best={str(i): v for i, v in enumerate(best)},
            )
            self._log(curve)
        self.model.set_weights(best)
        return curve

    def _epoch(self, step: Callable[[Batch], Terms], epoch: int) -> dict[str, float]:
        start = time.perf_counter()
        self.objective.reset_metrics()
        rng = np.random.default_rng([self.run.config.seed, epoch, *self.name.encode()])
        hidden = not self.console.is_terminal
        with Progress(console=self.console, transient=True, disable=hidden) as progress:
            task = progress.add_task(
                f"{self.name} {epoch + 1}/{self.epochs}",
                total=self.epochs * self.batches.steps,
                completed=epoch * self.batches.steps,
            )
            for batch in self.batches.epoch(rng):
                terms = step(batch)
                if not math.isfinite(terms["loss"]):
                    raise self._diverged(epoch)
                progress.advance(task)
        if not all(np.isfinite(weight.numpy().sum()) for weight in self.model.weights):
            raise self._diverged(epoch)
        record = {name: float(value) for name, value in terms.items()}
        if self.validate:
            try:
                record[VALIDATION_KEY] = self.validate()
            except FloatingPointError:
                raise self._diverged(epoch) from None
        return record | {"seconds": time.perf_counter() - start}

    def _diverged(self, epoch: int) -> InputError:
        kept = self.run.checkpoint(self.name) if epoch else self.run.path / "weights"
        return InputError(
            f"The loss stopped being finite in epoch {epoch + 1} of {self.name}. The last good "
            f"weights are in {kept}. Try a lower --learning_rate."
        )

    def _log(self, curve: Curve) -> None:
        figures = {name: value for name, value in curve[-1].items() if name != "seconds"}
        with writing(self.run.logs(self.name)):
            writer = tf.summary.create_file_writer(str(self.run.logs(self.name)))
            with writer.as_default(step=len(curve)):
                for name, value in figures.items():
                    tf.summary.scalar(name, value)
            writer.close()
        seconds = curve[-1]["seconds"]
        left = datetime.timedelta(seconds=round(seconds * (self.epochs - len(curve))))
        text = "  ".join(f"{name} {value:.4f}" for name, value in figures.items())
        self.console.print(
            f"{self.name} {len(curve)}/{self.epochs}  {text}  ({seconds:.1f} s, {left} left)"
        )


def _epochs_since_best(curve: Curve) -> int:
    """Of equal scores the latest is best, so a stage without validation keeps its last."""
    scores = [record.get(VALIDATION_KEY, 0.0) for record in reversed(curve)]
    return int(np.argmax(scores)) if scores else 0
