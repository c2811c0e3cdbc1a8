"""The public facade."""

import functools
import numbers
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from mrt_tf import defaults
from mrt_tf.config import MAX_K, Config, LogOptions
from mrt_tf.console import make_console
from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError
from mrt_tf.reading.events import read_events
from mrt_tf.reading.sources import Source
from mrt_tf.runs.output import writer_for
from mrt_tf.runs.plan import Plan, separate_catalog
from mrt_tf.runs.run import Run, is_vacant
from mrt_tf.runs.workflows import Workflow
from mrt_tf.runtime import start_tensorflow

if TYPE_CHECKING:
    from mrt_tf.serving.predictor import Predictor

PathLike: TypeAlias = str | os.PathLike
Ids: TypeAlias = Iterable[Any]
Histories: TypeAlias = Iterable[Ids] | Mapping[Any, Ids] | Source


class Recommender:
    """A next-item recommender that takes and returns your own ids.

    ```python
    model = mrt_tf.Recommender(num_preferences=3).fit(events)
    model.recommend([["a", "b"]], k=10)
    model.save("runs/shop")
    ```

    Args:
        verbose: Whether to show progress on standard error.
        strategy: A `tf.distribute` strategy, in place of the automatic choice.
        **options: Any flag of `mrt train`; see docs/flags.md. `catalog` may be a DataFrame.
    """

    def __init__(self, *, verbose: bool = True, strategy: Any = None, **options: Any) -> None:
        defaults.check(separate_catalog(options)[1])
        self._options, self._strategy = options, strategy
        self._console = make_console(stderr=True, quiet=not verbose)
        self._run: Run | None = None

    @property
    def run(self) -> Run:
        if self._run is None:
            raise InputError("The model is not trained yet. Call `fit`, or use `mrt_tf.load`.")
        return self._run

    @property
    def config(self) -> Config:
        """Every option, as resolved for the data."""
        return self.run.config

    @functools.cached_property
    def items(self) -> pd.Index:
        """The ids of the items that the model knows."""
        return self.run.known_items(self.run.newest_stage())

    def fit(
        self, events: Source, out: PathLike | None = None, overwrite: bool = False
    ) -> "Recommender":
        """Does what `mrt train` does. Given a folder `out`, an interrupted call resumes."""
        plan = Plan.read(events, self._options)
        if out is None:
            out = tempfile.mkdtemp(prefix="mrt-")
            weakref.finalize(self, shutil.rmtree, out, ignore_errors=True)
        self._workflow(Path(out), overwrite).train(plan)
        return self._open(out)

    def update(self, events: Source, overwrite: bool = False, **log_options: Any) -> "Recommender":
        """Learns from a newer log, and writes the next export into the model's run folder."""
        self._workflow(self.run.path, overwrite).update(events, log_options)
        return self._open(self.run.path)

    def evaluate(self) -> dict[str, Any]:
        """Recomputes metrics.json from the weights that never saw the held-out items."""
        self.run.newest_stage()
        start_tensorflow()
        from mrt_tf.runs.results import Results

        return Results(self.run).metrics()

    def recommend(
        self,
        histories: Histories,
        k: int = 10,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool | None = None,
        **log_options: Any,
    ) -> pd.DataFrame:
        """Returns `user, rank, item, score`, with `title, category` if there is a catalogue.

        Args:
            histories: Lists of item ids, oldest first, or a dict of them by user; or a log (a
                DataFrame or a path), for all of its users.
            k: How many items for each. There are fewer rows where fewer are eligible.
            allow: Recommend only these items. None or empty allows all.
            deny: Never recommend these items.
            exclude_seen: Leave out a history's own items. The default is the run's choice.
            **log_options: How to read a log, where it differs from the training log.
        """
        frames = self.stream(histories, k, allow, deny, exclude_seen, **log_options)
        return pd.concat(frames, ignore_index=True)

    def recommend_to(self, output: PathLike, histories: Histories, **options: Any) -> None:
        """Like `recommend`, streamed to a .csv, .jsonl or .parquet file."""
        write, output = writer_for(Path(output)), Path(output).resolve()
        if isinstance(histories, str | os.PathLike) and output.is_relative_to(
            Path(histories).resolve()
        ):
            raise InputError(f"--output={output} would be written over the log.")
        write(self.stream(histories, **options))

    def stream(
        self,
        histories: Histories,
        k: int = 10,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool | None = None,
        **log_options: Any,
    ) -> Iterator[pd.DataFrame]:
        """Like `recommend`, one block of users at a time."""
        k, sequences = _checked_k(k), self._sequences(histories, log_options)
        allowed, denied = (_as_text(() if ids is None else ids) for ids in (allow, deny))
        exclude_seen = self.config.exclude_seen if exclude_seen is None else bool(exclude_seen)
        return self._predictor.recommend(sequences, k, allowed, denied, exclude_seen)

    def explain(self, history: Ids, k: int = 10, **options: Any) -> pd.DataFrame:
        """Recommends for one history, and adds four columns.

        `preference` (from 1) contributed most to the item's score; `because` lists the history
        items that it attended to most, and `attention` their weights. `memory` is the part of
        the score that came from the transition memory.
        """
        if self.config.architecture != "mrtransformer":
            raise InputError(f"{self.config.architecture} has no preferences to explain with.")
        items = _as_text(history)
        if (self.items.get_indexer(items) < 0).all():
            raise InputError("The model knows no item of this history, so it gives popular items.")
        return self._predictor.explain(items, self.recommend([items], k, **options))

    def similar(self, item: Any, k: int = 10) -> pd.DataFrame:
        """Returns `rank, item, score` for the items most like one."""
        k, (item,) = _checked_k(k), _as_text([item])
        if item not in self.items:
            raise InputError(f"The model does not know the item {item!r}.")
        return self._predictor.similar(item, k)

    def export(self, path: PathLike) -> Path:
        """Writes the SavedModel to a new or empty folder."""
        path = Path(path)
        if path.exists() and (path.is_file() or any(path.iterdir())):
            raise InputError(f"{path} already exists. Choose another folder.")
        self._predictor.signatures.export(path.resolve())
        return path

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Copies the run folder to `path`, which is the model's folder from then on."""
        path, source = Path(path).resolve(), self.run.path
        if path == source:
            return
        if path.is_relative_to(source) or source.is_relative_to(path):
            raise InputError(f"{path} overlaps the model's own folder, {source}.")
        replaced = None if is_vacant(path) else Run(path)
        if replaced and not overwrite:
            raise InputError(f"{path} holds a run. Pass overwrite=True to replace it.")
        self.run.copy_to(path)
        self._open(path)

    def _workflow(self, out: Path, overwrite: bool) -> Workflow:
        return Workflow(out, self._console, overwrite, self._strategy)

    def _open(self, path: PathLike) -> "Recommender":
        self._run = Run(Path(path).resolve())
        for name in ("_predictor", "items"):
            self.__dict__.pop(name, None)
        return self

    @functools.cached_property
    def _predictor(self) -> "Predictor":
        stage = self.run.newest_stage()
        if not self.run.is_finished():
            self._console.print(f"The run has no export yet. These are its {stage} weights.")
        start_tensorflow()
        from mrt_tf.serving.predictor import Predictor

        return Predictor.newest(self.run)

    def _sequences(self, histories: Histories, log_options: dict[str, Any]) -> Sequences:
        options = LogOptions.parse({**self.config.values(LogOptions), **log_options})
        if isinstance(histories, pd.DataFrame | str | os.PathLike):
            events = read_events(histories, options.without_minimums())
            self._console.print(events.summary.describe())
            return Sequences.from_events(events)
        by_user = histories.items() if hasattr(histories, "items") else enumerate(histories)
        if not (texts := {user: _as_text(history) for user, history in by_user}):
            raise InputError("There are no histories. For a new user, pass [[]].")
        return Sequences.from_histories(texts)


def load(path: PathLike, verbose: bool = True) -> Recommender:
    """Opens a run folder."""
    return Recommender(verbose=verbose, **Run(Path(path)).config.values())._open(path)


def _as_text(ids: Ids) -> list[str]:
    """Spells ids as the log reader does: a whole float has lost only its type to pandas."""
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise InputError(f"Expected a list of item ids, such as [{ids!r}]; got {ids!r}.")
    return [str(int(id) if isinstance(id, float) and id.is_integer() else id) for id in ids]


def _checked_k(k: int) -> int:
    if not (isinstance(k, numbers.Integral) and 1 <= k <= MAX_K):
        raise InputError(f"--k must be from 1 to {MAX_K}; got {k!r}.")
    return int(k)
