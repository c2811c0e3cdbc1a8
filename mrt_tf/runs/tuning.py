"""What `tune` does: a search for options, kept in a folder so that it resumes."""

import dataclasses
import json
import os
import time
from pathlib import Path
from typing import Any

from rich.console import Console

from mrt_tf.config.flag_files import flag_file
from mrt_tf.console import make_console
from mrt_tf.data.splits import Part
from mrt_tf.errors import InputError
from mrt_tf.reading.sources import Source
from mrt_tf.runs.atomic import remove_at_once, write_json, write_text
from mrt_tf.runs.migrations import stored_split
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.process import use_tensorflow
from mrt_tf.runs.run import is_vacant, locked
from mrt_tf.training.search import Search, Trial


def tune(
    events: Source,
    out: str | os.PathLike,
    minutes: float = 30,
    overwrite: bool = False,
    verbose: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Searches for the network's best options on validation events, and writes `out/best.flags`.

    Args:
        minutes: The time for the whole search. A call goes on from where the last one stopped.
        overwrite: Whether to replace a search with other data or options.
        **options: Any flag of `mrt train`. Those given are not searched.

    Returns:
        `options` and the best values found, for `Recommender(**best)`.
    """
    if not minutes > 0:
        raise InputError(f"--minutes must be above 0; got {minutes}.")
    out, plan = Path(out), Plan.read(events, options)
    if not (is_vacant(out) or (out / "trials.json").is_file()):
        raise InputError(f"{out} holds other files than a search's. Choose another --out.")
    data = os.fspath(events) if isinstance(events, str | os.PathLike) else None
    tuner = Tuner(out, plan, data, make_console(stderr=True, quiet=not verbose))
    with locked(out):
        tuner.open(overwrite)
        tuner.search(60 * minutes)
    return options | tuner.best_options()


class _Stop(Exception):
    """Ends a trial's training between two epochs."""


class Tuner:
    """Runs one trial after another, and records them in trials.json after each epoch."""

    def __init__(self, out: Path, plan: Plan, data: str | None, console: Console) -> None:
        self._out, self._plan, self._console = out, plan, console
        self._given = plan.facts["given"]
        self._given_flags = flag_file({"data": data, **self._given})
        self._split = stored_split(plan.corpus.sequences, plan.facts)
        if not len(self._split.cases(Part.VALID)):
            raise InputError("The log is too small to tune on: it has no validation event.")
        self._search, self._trials = Search(plan.config, self._given), list[Trial]()
        subject = {"data": plan.corpus.fingerprint(), "config": plan.config.values()}
        self._subject = json.loads(json.dumps(subject | {"searched": list(self._search.space)}))

    def open(self, overwrite: bool) -> None:
        if (path := self._out / "trials.json").exists():
            record = json.loads(path.read_bytes())
            if record.get("subject") == self._subject:
                self._trials = [Trial(**trial) for trial in record["trials"]]
            elif not overwrite:
                raise InputError(
                    f"{self._out} holds a search with other data or flags. "
                    "Choose another --out, or replace it with --overwrite."
                )
        self._save()

    def search(self, seconds: float) -> None:
        searched = ", ".join(self._search.space) or "nothing, since no option is left to choose"
        self._console.print(*self._plan.facts["notes"], f"Searching {searched}.", sep="\n")
        while sum(trial.seconds for trial in self._trials) < seconds:
            if not self._trials or self._trials[-1].state != "running":
                if self._trials and not self._search.space:
                    break
                remove_at_once(self._out / "checkpoints")
                self._trials.append(self._search.propose(self._trials))
                self._save()
            self._continue(self._trials[-1], seconds)
        self._console.print(self._verdict(), f"Wrote {self._out / 'best.flags'}.", sep="\n")

    def best_options(self) -> dict[str, Any]:
        return best.options if (best := self._best()) else {}

    def _best(self) -> Trial | None:
        """Of equal scores the first wins, and the first trial has the defaults."""
        finished = [trial for trial in self._trials if trial.state == "finished"]
        return max(finished, key=lambda trial: trial.score, default=None)

    def _continue(self, trial: Trial, seconds: float) -> None:
        """Trains until the trial has ended, or the search has taken so many `seconds`."""
        start, earlier = time.monotonic() - trial.seconds, self._trials[:-1]
        allowed = seconds - sum(each.seconds for each in earlier)
        config = self._plan.with_options(self._given | trial.options).config
        use_tensorflow()
        from mrt_tf.runs.trials import train_trial

        def after_epoch(scores: list[float]) -> None:
            trial.scores, trial.seconds = scores, time.monotonic() - start
            if len(scores) < trial.epochs:
                if self._search.is_hopeless(trial, earlier):
                    trial.state = "pruned"
                if trial.state == "pruned" or trial.seconds >= allowed:
                    raise _Stop
            self._save()

        trial.epochs, folder = config.finetune_epochs, self._out / "checkpoints"
        try:
            trial.scores = train_trial(config, self._plan.corpus, self._split, folder, after_epoch)
            trial.state = "finished"
        except _Stop:
            pass
        except InputError as error:  # Its loss stopped being finite.
            if not earlier:
                raise
            self._console.print(str(error))
            trial.state = "failed"
        trial.seconds = time.monotonic() - start
        self._save()
        self._report(trial)

    def _save(self) -> None:
        trials = [dataclasses.asdict(trial) for trial in self._trials]
        write_json(self._out / "trials.json", {"subject": self._subject, "trials": trials})
        write_text(self._out / "best.flags", self._given_flags + flag_file(self.best_options()))

    def _report(self, trial: Trial) -> None:
        state = "paused" if trial.state == "running" else trial.state
        self._console.print(
            f"Trial {len(self._trials)} {state} after {trial.seconds:.0f} s, at {trial.score:.4f}:",
            *flag_file(trial.options).split(),
        )

    def _verdict(self) -> str:
        if not (best := self._best()):
            return "The time ran out before the defaults were trained. Raise --minutes to go on."
        return (
            f"The best of {len(self._trials)} trial(s) has a validation NDCG@10 of "
            f"{best.score:.4f}, and the defaults {self._trials[0].score:.4f}."
        )
