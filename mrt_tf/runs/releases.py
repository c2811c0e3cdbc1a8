"""Which of a run's exports a server may move to, and loading the model that goes with it."""

import contextlib
import dataclasses
from pathlib import Path

from mrt_tf.console import make_console
from mrt_tf.errors import InputError
from mrt_tf.runs.exports import export_numbers
from mrt_tf.runs.job import open_scorer
from mrt_tf.runs.process import use_tensorflow
from mrt_tf.runs.run import Run
from mrt_tf.serving.requests import Requests
from mrt_tf.serving.service import Service


@dataclasses.dataclass(frozen=True)
class Release:
    """An export of the stage that a run serves.

    Attributes:
        files: The name, size and time of each file that it needs. They change if it is mended.
    """

    version: int
    stage: str
    files: frozenset[tuple[Path, int, int]]

    @classmethod
    def of(cls, run: Run, version: int) -> "Release":
        stage = run.newest_stage()
        folders = run.export(version), run.corpus_folder(stage)
        paths = [run.weights(stage), *(path for folder in folders for path in folder.rglob("*"))]
        files = frozenset((path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
        return cls(version, stage, files)


def releases(run: Run) -> list[Release]:
    """The export that the run published last and any later copies of it, newest first.

    Other folders with higher numbers are not yet published, or are what a kill has left.
    """
    record = run.require_finished().record
    unlisted = record.get("replaced_exports", 0) + record["updates"] + 1
    published = max(record.get("exports", []), default=unlisted)
    later = [number for number in export_numbers(run.path / "export") if number > published]
    copies = [n for n in later if _hold_the_same(run.export(n), run.export(published))]
    return [Release.of(run, version) for version in reversed([published, *copies])]


def check_export(path: Path) -> None:
    """Reads all of a SavedModel, which has a checksum for each table. Raises if it is damaged."""
    use_tensorflow()
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    if not SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs:
        raise InputError(f"{path / 'saved_model.pb'} is empty.")
    tables = tf.train.load_checkpoint(str(path / "variables" / "variables"))
    for name in tables.get_variable_to_shape_map():
        tables.get_tensor(name)


def open_service(run: Run, release: Release) -> Service:
    """Loads the weights that the export was written from, and warms them up.

    The SavedModel itself has no titles, users or reasons.
    """
    use_tensorflow()
    from mrt_tf.serving.predictor import Predictor

    corpus = run.corpus_of(release.stage)
    requests = Requests(corpus, make_console(quiet=True), run.date_order)
    predictor = Predictor(open_scorer(run, release.stage), corpus)
    service = Service(release.version, requests, predictor, run.config.exclude_seen)
    service.warm_up()
    if release not in releases(Run(run.path)):
        raise InputError(f"{run.path} changed while its model was being loaded.")
    return service


def _hold_the_same(export: Path, other: Path) -> bool:
    index = "variables/variables.index"  # It lists the checksums.
    with contextlib.suppress(OSError):
        return (export / index).read_bytes() == (other / index).read_bytes()
    return False
