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
from rich.console import Console

import mrt_tf
from mrt_tf.config import Config, LogOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.splits import Split
from mrt_tf.errors import InputError
from mrt_tf.reading.events import read_events
from mrt_tf.reading.sources import Source
from mrt_tf.reading.summary import LogSummary
from mrt_tf.runs.arrays import read_notes
from mrt_tf.runs.atomic import remove, remove_at_once, write_json
from mrt_tf.runs.corpora import read_corpus, read_vocabulary, write_corpus
from mrt_tf.runs.exports import export_numbers, prune_exports
from mrt_tf.runs.migrations import FORMAT_VERSION, stored_split, upgrade_record

#: Each stage continues from the one before it; after them come `update-1`, `update-2`, ...
STAGES = ("pretrain", "finetune", "refit", "final")

_RESULTS = ("report.html", "metrics.json", "ranks.npz")
_CONTENTS = ("sequences", "weights", "checkpoints", "logs", *_RESULTS)
#: The entries of config.json that only a finished run has.
_STATE = ("updates", "served", "undo", "history", "exports")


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


def _update_number(stage: str) -> int:
    return 0 if stage in STAGES else int(stage.split("-")[1])


def _unfinished(record: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in _STATE}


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
        replaced_exports = old.last_export() if old else 0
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
            record |= {"replaced_exports": replaced_exports}
            write_json(path / "config.json", record | facts)
        run = cls(path)
        if not old:
            remove_at_once(run.successor)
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

    def require_finished(self) -> "Run":
        if not self.is_finished():
            raise InputError(f"{self.path} has not finished training. Run its command again first.")
        return self

    def discard(self, stage: str) -> None:
        beside = self.path.glob(f"weights/{stage}.*")
        for path in (self.weights(stage), *beside, self.checkpoint(stage), self.logs(stage)):
            remove(path)
        if stage not in STAGES:
            remove_at_once(self.corpus_folder(stage))

    def abandon_update(self) -> None:
        """Removes what an update that was never published has written."""
        for stage in reversed(self.stages()):
            if _update_number(stage) > self.record["updates"]:
                self.discard(stage)

    def tidy(self) -> None:
        """Removes what a finished run no longer needs, which a kill may have left behind."""
        needed = self.newest_stage(), self.record.get("undo")
        for stage in self.stages():
            if 0 < _update_number(stage) <= self.record["updates"] and stage not in needed:
                self.discard(stage)
        written, replaced = self.record.get("exports", []), self.record.get("replaced_exports", 0)
        prune_exports(self.path / "export", written, replaced)
        remove_at_once(self.successor)
        for folder in ("", "export", *_CONTENTS):
            for partial in list((self.path / folder).glob(".partial.*")):
                remove(partial)

    def clear(self, keep_pretraining: bool = False) -> None:
        """Removes what training wrote, newest first, and nothing that the user put beside it.

        The exports go on serving until the next is there.
        """
        self.record = _unfinished(self.record) | {"replaced_exports": self.last_export()}
        self.amend()
        for name in _RESULTS:
            remove(self.path / name)
        for stage in reversed(self.stages()[keep_pretraining:]):
            self.discard(stage)
        if not keep_pretraining:
            remove_at_once(self.corpus_folder())

    def copy_to(self, path: Path) -> None:
        with locked(path):
            self.copy_over(path)

    def copy_over(self, path: Path) -> None:
        """Replaces any run in a locked folder, once the whole copy has been made.

        The copy's exports are numbered on from the replaced run's.
        """
        replaced = None if is_vacant(path) else Run(path)
        shift = replaced.last_export() if replaced else 0
        names = {name: name for name in _CONTENTS if (self.path / name).exists()}
        names |= {
            f"export/{n}": f"export/{n + shift}" for n in export_numbers(self.path / "export")
        }
        record = self.record | {
            "exports": [number + shift for number in self.record.get("exports", [])],
            "replaced_exports": self.record.get("replaced_exports", 0) + shift,
        }
        with tempfile.TemporaryDirectory(dir=path, prefix=".partial.") as scratch:
            for name in names:
                copy = shutil.copytree if (self.path / name).is_dir() else shutil.copyfile
                copy(self.path / name, Path(scratch, name))
            if replaced:
                replaced.clear()
            for name in _CONTENTS:
                remove(path / name)
            write_json(path / "config.json", _unfinished(record))
            for name, new_name in names.items():
                (path / new_name).parent.mkdir(exist_ok=True)
                Path(scratch, name).replace(path / new_name)
        write_json(path / "config.json", record)
        if self.is_finished():
            Run(path).tidy()

    @property
    def summary(self) -> LogSummary:
        """How the log that the run began with was read."""
        return LogSummary(**self.record["summary"])

    def read_later_log(self, data: Source, options: LogOptions, console: Console) -> Corpus:
        """Reads all of a log, leaving what it does not settle to the run's own."""
        events = read_events(data, options.without_minimums(), earlier=self.summary)
        console.print(events.summary.describe())
        return Corpus.from_events(events)

    def describe(self) -> list[str]:
        """How the log was read and split."""
        return [*self.summary.describe().splitlines(), *self.record["notes"]]

    def weights(self, stage: str) -> Path:
        """The weights that a finished stage kept, with its learning curve."""
        return self.path / "weights" / f"{stage}.npz"

    def checkpoint(self, stage: str) -> Path:
        return self.path / "checkpoints" / f"{stage}.npz"

    def logs(self, stage: str) -> Path:
        return self.path / "logs" / stage

    def export(self, number: int) -> Path:
        return self.path / "export" / str(number)

    def last_export(self) -> int:
        """The highest number that a server may have seen, even if that export has been deleted."""
        recorded = self.record.get("replaced_exports", 0), self.record.get("updates", -1) + 1
        return max(
            *recorded, *self.record.get("exports", []), *export_numbers(self.path / "export")
        )

    @property
    def successor(self) -> Path:
        """Where a run that is to replace this one is trained."""
        return self.path / ".successor"

    def stages(self) -> list[str]:
        """Every stage that the run has or could have, in order. A trial precedes its update."""
        updates = [path.name for path in self.path.glob("sequences/update-*")]
        return [*STAGES, *sorted(updates, key=lambda name: (_update_number(name), -len(name)))]

    def finished_stages(self) -> list[str]:
        return [stage for stage in self.stages() if self.weights(stage).exists()]

    def newest_stage(self) -> str:
        """The stage that the newest export holds or, before there is one, the last finished."""
        if "served" in self.record:
            return self.record["served"]
        published = self.record.get("updates", 0)
        if not (stages := [s for s in self.finished_stages() if _update_number(s) <= published]):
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

    def user_ids(self) -> pd.Index:
        """Every user that the folder has an event of, even in an unfinished update."""
        stages = [STAGES[0], *self.stages()[len(STAGES) :]]
        return functools.reduce(pd.Index.union, (self.corpus_of(s).user_ids for s in stages))

    def corpus_folder(self, stage: str = STAGES[0]) -> Path:
        return self.path / "sequences" / ("base" if stage in STAGES else stage)

    def save_corpus(self, corpus: Corpus, stage: str = STAGES[0]) -> None:
        write_corpus(self.corpus_folder(stage), corpus)

    @property
    def date_order(self) -> str | None:
        """How to read a request's dates where day and month could be either way round."""
        return self.config.date_order or self.summary.date_order

    def corpus_of(self, stage: str) -> Corpus:
        return self.corpus if stage in STAGES else read_corpus(self.corpus_folder(stage))

    @functools.cached_property
    def corpus(self) -> Corpus:
        """The data that the run began with, which its metrics are about."""
        return read_corpus(self.corpus_folder())

    @functools.cached_property
    def split(self) -> Split:
        return stored_split(self.corpus.sequences, self.record)
