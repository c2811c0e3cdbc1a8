"""What a stage writes after each epoch: its checkpoint, and its figures for TensorBoard."""

import dataclasses

import tensorflow as tf

from mrt_tf.runs import migrations
from mrt_tf.runs.arrays import read_arrays, read_notes, write_arrays
from mrt_tf.runs.run import Run
from mrt_tf.runtime import writing
from mrt_tf.training.stage import Checkpoint


@dataclasses.dataclass(frozen=True)
class StageFiles:
    run: Run
    stage: str

    def load(self) -> Checkpoint | None:
        path = self.run.checkpoint(self.stage)
        if not path.exists() or migrations.is_old_checkpoint(path):
            return None
        curve = read_notes(path)["curve"]
        return Checkpoint(curve, read_arrays(path, "newest"), read_arrays(path, "best"))

    def save(self, checkpoint: Checkpoint) -> None:
        curve, state, best = checkpoint
        write_arrays(self.run.checkpoint(self.stage), {"curve": curve}, newest=state, best=best)
        with writing(logs := self.run.logs(self.stage)):
            writer = tf.summary.create_file_writer(str(logs))
            with writer.as_default(step=len(curve)):
                for name in curve[-1].keys() - {"seconds"}:
                    tf.summary.scalar(name, curve[-1][name])
            writer.close()
