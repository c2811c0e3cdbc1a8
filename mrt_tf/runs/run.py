"""A run folder: what it holds, and when it may be resumed or replaced."""

import contextlib
import functools
import importlib.metadata
import json
import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd

import mrt_tf
from mrt_tf.config import Config
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.splits import Split
from mrt_tf.errors import InputError
from mrt_tf.reading.summary import LogSummary
from mrt_tf.runs.arrays import read_notes
from mrt_tf.runs.atomic import remove, write_json
from mrt_tf.runs.corpora import read_corpus, read_vocabulary, write_corpus
from mrt_tf.runs.migrations import FORMAT_VERSION, stored_split, upgrade_record

#: Each stage continues from the one before it; after them come `update-1`, `update-2`, ...
STAGES = ("pretrain", "finetune", "refit", "final")

_CONTENTS = (
    *("sequences", "weights", "checkpoints", "logs", "export"),
    *("ranks.npz", "metrics.json", "report.html", "config.json"),
)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other writers out of a folder. The lock dies with its process."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is using {folder}. Wait, or choose another --out.") from None
    with lock:
        yield


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (
        folder.is_dir() and all(p.name.startswith((".lock", ".partial.")) for p in folder.iterdir())
    )


def _versions() -> dict[str, str]:
    """Read from the packages' metadata, since TensorFlow has not been imported yet."""
    names = ("tensorflow", "tensorflow-cpu", "keras", "numpy")
    found = (package for name in names for package in importlib.metadata.distributions(name=name))
    ours = {"mrt-tf": mrt_tf.__version__, "python": platform.python_version()}
    return ours | {package.name: package.version for package in found}


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    return ", ".join(f"--{k} was {old[k]!r}, now {new[k]!r}" for k in new if old[k] != new[k])


class Run:
    """An existing run folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.record: dict[str, Any] = json.loads((path / "config.json").read_bytes())
            version = self.record["format_version"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} is not a run folder: it has no config.json of ours."
            ) from None
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer mrt-tf. Upgrade to open it.")
        self.record = upgrade_record(self.record)
        self.config = Config(**self.record["config"])

    @classmethod
    def start(
        cls,
        path: Path,
        config: Config,
        corpus: Corpus,
        facts: dict[str, Any],
        overwrite: bool,
        is_over: Callable[["Run"], bool],
    ) -> "Run":
        """Creates a run, or returns the one at `path` if it has the same data and settings.

        `overwrite` replaces a run that differs or `is_over`. One that was only interrupted goes
        on, so that the same command resumes even when it has that flag.
        """
        fingerprint, old = corpus.fingerprint(), None if is_vacant(path) else cls(path)
        if old:
            changes = differences(old.config.values(), config.values())
            if old.record["fingerprint"] != fingerprint:
                changes = "the data has changed"
            if overwrite and (changes or is_over(old)):
                old.clear()
                old = None
            elif changes:
                raise InputError(
                    f"{path} holds another run ({changes}). "
                    "Choose another --out, or replace it with --overwrite."
                )
        if not old:
            record = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint}
            record |= {"seed": config.seed, "versions": _versions(), "config": config.values()}
            write_json(path / "config.json", record | facts)
        run = cls(path)
        if not run.corpus_folder().exists():
            run.save_corpus(corpus)
        return run

    def amend(self, **entries: Any) -> "Run":
        write_json(self.path / "config.json", self.record | entries)
        return Run(self.path)

    def is_pretrained(self) -> bool:
        return self.weights("pretrain").exists()

    def is_measured(self) -> bool:
        return (self.path / "metrics.json").exists()

    def is_finished(self) -> bool:
        """`updates` is recorded last of all, and stays if old exports are deleted."""
        return "updates" in self.record

    def next_update(self) -> tuple[str, str, int]:
        """Returns the update's stage, the stage that it continues, and its export's number."""
        number = self.record["updates"] + 1
        name = f"update-{number}"
        return name, [stage for stage in self.finished_stages() if stage != name][-1], number + 1

    def discard(self, stage: str) -> None:
        beside = self.path.glob(f"weights/{stage}.*")
        for path in (self.weights(stage), *beside, self.checkpoint(stage), self.logs(stage)):
            remove(path)
        if stage not in STAGES:
            remove(self.corpus_folder(stage))

    def clear(self, keep_pretraining: bool = False) -> None:
        """Removes what training wrote, newest first, and nothing that the user put beside it."""
        self.record.pop("updates", None)
        self.amend()
        for name in ("export", "report.html", "metrics.json", "ranks.npz"):
            remove(self.path / name)
        for stage in reversed(self.stages()[keep_pretraining:]):
            self.discard(stage)
        if not keep_pretraining:
            remove(self.corpus_folder())

    def copy_to(self, path: Path) -> None:
        """Replaces any run at `path`, once the whole copy has been made."""
        with locked(path), tempfile.TemporaryDirectory(dir=path, prefix=".partial.") as scratch:
            for name in filter(lambda name: (self.path / name).exists(), _CONTENTS):
                copy = shutil.copytree if (self.path / name).is_dir() else shutil.copyfile
                copy(self.path / name, Path(scratch, name))
            for name in reversed(_CONTENTS):
                remove(path / name)
            for name in filter(lambda name: Path(scratch, name).exists(), _CONTENTS):
                Path(scratch, name).replace(path / name)

    def describe(self) -> list[str]:
        """How the log was read and split."""
        return [
            *LogSummary(**self.record["summary"]).describe().splitlines(),
            *self.record["notes"],
        ]

    def weights(self, stage: str) -> Path:
        """The weights that a finished stage kept, with its learning curve."""
        return self.path / "weights" / f"{stage}.npz"

    def checkpoint(self, stage: str) -> Path:
        return self.path / "checkpoints" / f"{stage}.npz"

    def logs(self, stage: str) -> Path:
        return self.path / "logs" / stage

    def export(self, number: int) -> Path:
        return self.path / "export" / str(number)

    def stages(self) -> list[str]:
        """Every stage that the run has or could have, in order."""
        updates = sorted(int(p.name.split("-")[1]) for p in self.path.glob("sequences/update-*"))
        return [*STAGES, *(f"update-{number}" for number in updates)]

    def finished_stages(self) -> list[str]:
        return [stage for stage in self.stages() if self.weights(stage).exists()]

    def newest_stage(self) -> str:
        if not (stages := self.finished_stages()):
            raise InputError(f"{self.path} has no trained weights yet. Run its command again.")
        return stages[-1]

    def curves(self) -> dict[str, list[dict[str, float]]]:
        """For each finished stage, one record an epoch."""
        return {stage: read_notes(self.weights(stage))["curve"] for stage in self.finished_stages()}

    def training_seconds(self) -> float:
        return sum(epoch["seconds"] for curve in self.curves().values() for epoch in curve)

    def ranks(self, split: str) -> dict[str, np.ndarray]:
        """Each ranked event's `full` and `sampled` rank, and its `users`, `targets`, `lengths`."""
        with np.load(self.path / "ranks.npz") as arrays:
            names = [name for name in arrays.files if name.startswith(f"{split}/")]
            return {name.partition("/")[2]: arrays[name] for name in names}

    def known_items(self, stage: str) -> pd.Index:
        count = read_notes(self.weights(stage))["sizes"]["num_items"]
        return read_vocabulary(self.corpus_folder(stage), "item")[:count]

    def corpus_folder(self, stage: str = STAGES[0]) -> Path:
        return self.path / "sequences" / ("base" if stage in STAGES else stage)

    def save_corpus(self, corpus: Corpus, stage: str = STAGES[0]) -> None:
        write_corpus(self.corpus_folder(stage), corpus)

    def corpus_of(self, stage: str) -> Corpus:
        return self.corpus if stage in STAGES else read_corpus(self.corpus_folder(stage))

    @functools.cached_property
    def corpus(self) -> Corpus:
        """The data that the run began with, which its metrics are about."""
        return read_corpus(self.corpus_folder())

    @functools.cached_property
    def split(self) -> Split:
        return stored_split(self.corpus.sequences, self.record)
