"""What every command that writes to a run folder needs."""

import contextlib
import dataclasses
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from mrt_tf.errors import InputError
from mrt_tf.runs.atomic import atomically
from mrt_tf.runs.process import use_tensorflow
from mrt_tf.runs.run import Run, is_vacant, locked

if TYPE_CHECKING:
    from mrt_tf.ranking.scorer import Scorer
    from mrt_tf.runs.stages import Trainer

_NOT_COPIED = shutil.ignore_patterns(".*", "logs", "variables")


@dataclasses.dataclass
class Job:
    """Work on one run folder.

    A command checks all of its input before it starts TensorFlow, and resumes when it is run again.

    Attributes:
        out: The run folder.
        console: Where progress goes.
        overwrite: Whether what is already there may be replaced.
        strategy: A `tf.distribute` strategy, in place of the automatic choice.
    """

    out: Path
    console: Console
    overwrite: bool = False
    strategy: Any = None

    @contextlib.contextmanager
    def _folder(self) -> Iterator[Path]:
        """Yields the locked run folder or, on any worker but the chief, a throw-away copy."""
        if not is_vacant(self.out):
            Run(self.out)  # Refuses a folder that is not ours before anything is put in it.
        if _is_chief():
            with locked(self.out):
                yield self.out
            return
        with tempfile.TemporaryDirectory() as scratch:
            if self.out.exists():
                shutil.copytree(self.out, scratch, ignore=_NOT_COPIED, dirs_exist_ok=True)
            yield Path(scratch)

    def _refuse_if(self, occupied: bool, what: str) -> None:
        if occupied:
            raise InputError(f"{self.out} holds {what}. Add --overwrite to replace it.")

    def _trainer(self, run: Run) -> "Trainer":
        use_tensorflow()
        from mrt_tf.runs.stages import Trainer
        from mrt_tf.training.distribution import Devices

        devices = Devices(self.strategy)
        self.console.print(f"Training {run.config.architecture} on: {devices.describe()}.")
        return Trainer(run, devices, self.console)

    def _publish(self, run: Run, stage: str, **entries: Any) -> None:
        """Exports a stage. One write to config.json then makes it, and `entries`, take effect."""
        number = run.last_export() + 1
        write_export(run.export(number), open_scorer(run, stage), run, stage)
        exports = [*run.record.get("exports", []), number]
        run.amend(served=stage, exports=exports, **entries).tidy()
        self.console.print(f"Exported the SavedModel to {self.out / 'export' / str(number)}.")


def open_scorer(run: Run, stage: str) -> "Scorer":
    use_tensorflow()
    from mrt_tf.runs.scorers import load_scorer

    return load_scorer(run, stage)


def write_export(path: Path, scorer: "Scorer", run: Run, stage: str) -> None:
    from mrt_tf.serving.signatures import Signatures

    signatures = Signatures(scorer, run.known_items(stage).tolist(), run.config.exclude_seen)
    with atomically(path) as partial:
        signatures.export(partial)


def _is_chief() -> bool:
    cluster = json.loads(os.environ.get("TF_CONFIG", "{}"))
    task = cluster.get("task", {})
    first = "chief" if "chief" in cluster.get("cluster", {}) else "worker"
    return (task.get("type", first), task.get("index", 0)) == (first, 0)
