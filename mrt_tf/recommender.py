"""The public facade."""

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from mrt_tf import defaults
from mrt_tf.config import Config, LogOptions
from mrt_tf.console import make_console
from mrt_tf.errors import InputError
from mrt_tf.reading.ids import is_log, to_ids
from mrt_tf.reading.sources import Source
from mrt_tf.runs import scratch
from mrt_tf.runs.forgetting import Forgetter
from mrt_tf.runs.job import open_scorer, write_export
from mrt_tf.runs.output import writer_for
from mrt_tf.runs.plan import Plan, separate_catalog
from mrt_tf.runs.process import use_tensorflow
from mrt_tf.runs.run import Run, is_vacant
from mrt_tf.runs.updates import Updater
from mrt_tf.runs.workflows import Workflow
from mrt_tf.serving.requests import Filters, Histories, Requests, checked_count

if TYPE_CHECKING:
    from mrt_tf.serving.predictor import Predictor

PathLike: TypeAlias = str | os.PathLike
Ids: TypeAlias = Iterable[Any]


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

    @property
    def items(self) -> pd.Index:
        """The ids of the items that the model knows."""
        return self._requests.corpus.sequences.item_ids

    @property
    def users(self) -> pd.Index:
        """The ids of the users whose histories the run holds."""
        return self._requests.corpus.user_ids

    def fit(
        self, events: Source, out: PathLike | None = None, overwrite: bool = False
    ) -> "Recommender":
        """Does what `mrt train` does. Given a folder `out`, an interrupted call resumes."""
        plan = Plan.read(events, self._options)
        folder = scratch.scratch_folder(self) if out is None else Path(out)
        Workflow(folder, self._console, overwrite, self._strategy).train(plan)
        return self._open(folder)

    def update(
        self,
        events: Source | None = None,
        overwrite: bool = False,
        *,
        force: bool = False,
        **log_options: Any,
    ) -> "Recommender":
        """Learns from a newer log, a newer `catalog` or both, and writes the next export."""
        self._updater(overwrite, force).update(events, log_options)
        return self._open(self.run.path)

    def undo(self) -> "Recommender":
        """Takes the newest update back, and writes the model before it as the next export."""
        self._updater().undo()
        return self._open(self.run.path)

    def forget(self, users: Ids) -> "Recommender":
        """Trains afresh without these users, and keeps them out of later updates."""
        forgetter = Forgetter(self.run.path, self._console, strategy=self._strategy)
        forgetter.forget(to_ids(users, "list of users"))
        return self._open(self.run.path)

    def evaluate(
        self, events: Source | None = None, *, force: bool = False, **log_options: Any
    ) -> dict[str, Any]:
        """Recomputes metrics.json or, given a newer log, scores the served model on that."""
        if events is not None:
            return self._updater(force=force).evaluate(events, log_options)
        for name in log_options:
            raise InputError(f"--{name} is of use only with a newer log.")
        self._catch_up()
        self.run.newest_stage()
        use_tensorflow()
        from mrt_tf.runs.results import Results

        return Results(self.run).metrics()

    def recommend(self, histories: Any = None, *args: Any, **options: Any) -> pd.DataFrame:
        """Returns `user, rank, item, score`, with `title, category` if there is a catalogue.

        It takes the arguments of `stream`.
        """
        return pd.concat(self.stream(histories, *args, **options), ignore_index=True)

    def recommend_to(self, output: PathLike, histories: Any = None, **options: Any) -> None:
        """Like `recommend`, streamed to a .csv, .jsonl or .parquet file."""
        write, output = writer_for(Path(output)), Path(output).resolve()
        if isinstance(histories, str | os.PathLike) and output.is_relative_to(
            Path(histories).resolve()
        ):
            raise InputError(f"--output={output} would be written over the log.")
        write(self.stream(histories, **options))

    def stream(
        self,
        histories: Any = None,
        k: int = 10,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool | None = None,
        *,
        user: Any = None,
        times: Any = None,
        now: Any = None,
        category: str | Iterable[str] | None = None,
        max_per_category: int | None = None,
        **log_options: Any,
    ) -> Iterator[pd.DataFrame]:
        """Yields recommendations, one block of users at a time.

        Args:
            histories: Lists of item ids, oldest first, or a dict of them by user; or a log (a
                table or a path), for all of its users.
            k: How many items for each. There are fewer rows where fewer are eligible.
            allow: Recommend only these items. None allows all.
            deny: Never recommend these items.
            exclude_seen: Leave out a history's own items. The default is the run's choice.
            user: In place of `histories`, one or more users whose histories the run holds.
            times: When each item of `histories` happened, in the same form.
            now: The moment of the request. The default is just after the newest event.
            category: Recommend only items of this category, or of any of these.
            max_per_category: The most items of one category in a list.
            **log_options: How to read a log, where it differs from the training log.
        """
        self._catch_up()
        filters = self._filters(k, allow, deny, exclude_seen, category, max_per_category)
        asked = self._histories(histories, user, times, now, log_options)
        return self._predictor.recommend(asked, filters)

    def shelves(
        self,
        history: Ids | None = None,
        k: int = 10,
        *,
        user: Any = None,
        times: Any = None,
        now: Any = None,
        **filters: Any,
    ) -> pd.DataFrame:
        """Returns a list of `k` for each interest in one history, with no item on two of them.

        The columns are those of `recommend` without `user`, and `shelf` (from 1), `because` (the
        history items behind the shelf, newest first) and a `heading` that names them.
        """
        asked = self._one_history(history, user, times, now, "to fill shelves from")
        checked = self._filters(k, **filters)
        return self._predictor.shelves(asked, checked)

    def explain(
        self,
        history: Ids | None = None,
        k: int = 10,
        *,
        user: Any = None,
        times: Any = None,
        now: Any = None,
        **filters: Any,
    ) -> pd.DataFrame:
        """Recommends for one history, and says why.

        An item's score falls most without its `source`, and without the history item `cause`
        (None if it falls without none); `effect` is how far it falls without that item.
        `preference` (from 1) contributed most to the network's score; `because` lists the history
        items that it attended to most, and `attention` their weights. `memory` is the part of
        the score that came from the items that followed the history's in the log.
        """
        asked = self._one_history(history, user, times, now, "to explain with")
        if not len(asked.sequences):
            raise InputError("The model knows no item of this history, so it gives popular items.")
        checked = self._filters(k, **filters)
        return self._predictor.explain(asked, checked)

    def similar(self, item: Any, k: int = 10) -> pd.DataFrame:
        """Returns `rank, item, score` for the items most like one."""
        self._catch_up()
        number, k = self._requests.item(item), checked_count(k)
        return self._predictor.similar(number, k)

    def serve(self, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> None:
        """Answers over HTTP until it is interrupted. `mrt_tf.Server` does so in the background."""
        from mrt_tf.runs.server import Server

        Server(self.run.path, host, port, token, verbose=not self._console.quiet).serve_forever()

    def export(self, path: PathLike) -> Path:
        """Writes the SavedModel to a new or empty folder."""
        path = Path(path)
        if path.exists() and (path.is_file() or any(path.iterdir())):
            raise InputError(f"{path} already exists. Choose another folder.")
        self._catch_up()
        write_export(path.resolve(), self._predictor.scorer, self.run, self.run.newest_stage())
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
        Run(source).copy_to(path)  # As it is now, whoever has updated it.
        self._open(path)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle or a copy holds the run's files, and depends on no folder."""
        files = self._run and scratch.pack(self._run)
        return {"options": self._options, "verbose": not self._console.quiet, "files": files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Recommender.__init__(self, verbose=state["verbose"], **state["options"])
        if state["files"]:
            self._open(scratch.unpack(state["files"], self))

    def _updater(self, overwrite: bool = False, force: bool = False) -> Updater:
        return Updater(self.run.path, self._console, overwrite, self._strategy, force)

    def _open(self, path: PathLike) -> "Recommender":
        self._run = Run(Path(path).resolve())
        for name in ("_requests", "_loaded"):
            self.__dict__.pop(name, None)
        return self

    def _catch_up(self) -> None:
        """Until the weights are loaded, another process may replace them and their ids."""
        if "_loaded" not in self.__dict__ and Run(self.run.path).record != self.run.record:
            self._open(self.run.path)

    @functools.cached_property
    def _requests(self) -> Requests:
        run = self.run
        return Requests(run.corpus_of(run.newest_stage()), self._console, run.date_order)

    @property
    def _predictor(self) -> "Predictor":
        use_tensorflow()
        return self._loaded

    @functools.cached_property
    def _loaded(self) -> "Predictor":
        from mrt_tf.serving.predictor import Predictor

        corpus, stage = self._requests.corpus, self.run.newest_stage()
        if not self.run.is_finished():
            self._console.print(f"The run has not finished. These are its {stage} weights.")
        return Predictor(open_scorer(self.run, stage), corpus)

    def _filters(
        self,
        k: int,
        allow: Ids | None = None,
        deny: Ids | None = None,
        exclude_seen: bool | None = None,
        category: Any = None,
        max_per_category: int | None = None,
    ) -> Filters:
        exclude_seen = self.config.exclude_seen if exclude_seen is None else exclude_seen
        return self._requests.filters(k, exclude_seen, allow, deny, category, max_per_category)

    def _one_history(self, history: Any, user: Any, times: Any, now: Any, use: str) -> Histories:
        self._catch_up()
        if self.config.architecture != "mrtransformer":
            raise InputError(f"{self.config.architecture} has no preferences {use}.")
        if (history is None) == (user is None):
            raise InputError("Give either a history or `user`.")
        histories = None if history is None else [to_ids(history, "history")]
        asked = self._histories(histories, user, None if times is None else [times], now, {})
        if (count := asked.sequences.num_users) > 1:
            raise InputError(f"Give one user at a time; got {count}.")
        return asked

    def _histories(
        self, histories: Any, user: Any, times: Any, now: Any, log_options: dict[str, Any]
    ) -> Histories:
        options = LogOptions.parse({**self.config.values(LogOptions), **log_options})
        if (histories is None) == (user is None):
            raise InputError("Give either histories or `user`.")
        if user is None and not is_log(histories):
            return self._requests.from_lists(histories, times, now)
        if times is not None:
            raise InputError("`times` goes with lists of items. A log has its own.")
        if user is not None:
            return self._requests.from_users(user, now)
        log = self.run.read_later_log(histories, options, self._console)
        return self._requests.from_log(log, now)


def load(path: PathLike, verbose: bool = True) -> Recommender:
    """Opens a run folder. A later `fit` keeps the options that were given, and derives the rest."""
    return Recommender(verbose=verbose, **Run(Path(path)).record["given"])._open(path)
