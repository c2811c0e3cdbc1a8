"""What `pretrain`, `finetune`, `train` and `update` do to a run folder.

Each checks all of its input before it starts TensorFlow, and resumes when it is run again.
"""

import contextlib
import dataclasses
import filecmp
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console

from mrt_tf.config import Config, LogOptions, ModelOptions, NetworkOptions, TrainingOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.merging import merge
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part
from mrt_tf.errors import InputError
from mrt_tf.evaluation.tables import print_metrics
from mrt_tf.reading.events import read_events
from mrt_tf.reading.sources import Source
from mrt_tf.runs.atomic import atomically, remove, write_text
from mrt_tf.runs.plan import Plan, separate_catalog
from mrt_tf.runs.run import Run, differences, is_vacant, locked
from mrt_tf.runtime import start_tensorflow

if TYPE_CHECKING:
    from mrt_tf.runs.stages import Trainer

#: The options that `finetune` may change after pre-training.
FINETUNING_OPTIONS = {*TrainingOptions.names(), *ModelOptions.names()} - {
    "pretrain_epochs",
    *NetworkOptions.names(),
}


@dataclasses.dataclass
class Workflow:
    """The commands that write to one run folder.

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

    def pretrain(self, plan: Plan) -> None:
        with self._folder() as folder:
            run = self._start(folder, plan, Run.is_pretrained)
            self._refuse_if(run.is_pretrained(), "a finished pre-training")
            self._trainer(run).pretrain()
            self.console.print(f"Pre-trained into {self.out}.")

    def finetune(self, given: Mapping[str, Any], init_from: Path | None = None) -> None:
        source = init_from or self.out
        if is_vacant(source) or not Run(source).is_pretrained():
            raise InputError(f"Nothing is pre-trained in {source}. Run `mrt pretrain` first.")
        pretrained = Run(source)
        config = Config.parse({**pretrained.config.values(), **given})
        fixed = {k: v for k, v in config.values().items() if k not in FINETUNING_OPTIONS}
        if changes := differences(pretrained.config.values(), fixed):
            raise InputError(f"Fine-tuning cannot change what pre-training fixed: {changes}.")
        with self._folder() as folder:
            if source.resolve() == self.out.resolve():
                run = self._reconfigure(Run(folder), config)
            else:
                run = self._branch(pretrained, folder, config)
            self._refuse_if(run.is_finished(), "a finished run")
            self.console.print(f"Fine-tuning the pre-training in {source}.")
            self._finish(self._trainer(run), all_events=False)

    def train(self, plan: Plan) -> None:
        with self._folder() as folder:
            run = self._start(folder, plan, Run.is_finished)
            self._refuse_if(run.is_finished(), "a finished run")
            trainer = self._trainer(run)
            trainer.pretrain()
            self._finish(trainer, all_events=True)

    def measure(self, plan: Plan) -> None:
        """Trains as far as the metrics need, and no further. A measured run is left as it is."""
        with self._folder() as folder:
            run = self._start(folder, plan, Run.is_measured)
            if not run.is_measured():
                trainer = self._trainer(run)
                trainer.pretrain()
                self._finetune_and_evaluate(trainer)

    def update(self, data: Source, given: Mapping[str, Any]) -> None:
        run = Run(self.out)
        if not run.is_finished():
            raise InputError(f"{self.out} has not finished training. Run its command again first.")
        catalog, given = separate_catalog(given)
        options = LogOptions.parse({**run.config.values(LogOptions), **given})
        events = read_events(data, options.without_minimums())
        self.console.print(events.summary.describe())
        with self._folder() as folder:
            run = Run(folder)
            name, previous, number = run.next_update()
            old = run.corpus_of(previous)
            sequences, fresh = merge(old.sequences, Sequences.from_events(events), options)
            corpus = Corpus(sequences, old.catalog).with_catalog(catalog, options)
            if run.corpus_folder(name).exists():
                changed = run.corpus_of(name).fingerprint() != corpus.fingerprint()
                self._refuse_if(
                    changed and not self.overwrite, "an unfinished update of other data"
                )
                if changed:
                    run.discard(name)
                    remove(run.export(number))
            if not run.corpus_folder(name).exists():
                run.save_corpus(corpus, name)
            self.console.print(f"Learning {fresh.sum():,} new events.")
            trainer = self._trainer(run)
            if previous in ("finetune", "refit"):
                trainer.refit(Part.TEST)
            trainer.update(name, corpus, fresh)
            self._export(run, number)
            run.amend(updates=number - 1)
            if previous.startswith("update"):
                run.discard(previous)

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

    def _start(self, folder: Path, plan: Plan, is_over: Callable[[Run], bool]) -> Run:
        run = Run.start(folder, plan.config, plan.corpus, plan.facts, self.overwrite, is_over)
        self.console.print(*run.describe(), sep="\n")
        return run

    def _refuse_if(self, occupied: bool, what: str) -> None:
        if occupied:
            raise InputError(f"{self.out} holds {what}. Add --overwrite to replace it.")

    def _branch(self, source: Run, folder: Path, config: Config) -> Run:
        """Starts a run from a copy of another's pre-training."""
        theirs = source.weights("pretrain")

        def began_elsewhere(run: Run) -> bool:
            return run.is_pretrained() and not filecmp.cmp(theirs, run.weights("pretrain"), False)

        def is_over(run: Run) -> bool:
            return run.is_finished() or began_elsewhere(run)

        facts = {key: source.record[key] for key in ("summary", "split_moment", "notes")}
        facts["pretrained_in"] = str(source.path)
        run = Run.start(folder, config, source.corpus, facts, self.overwrite, is_over)
        self._refuse_if(began_elsewhere(run), "a run from another pre-training")
        if not run.is_pretrained():
            with atomically(run.weights("pretrain")) as partial:
                shutil.copyfile(theirs, partial)
        return run

    def _reconfigure(self, run: Run, config: Config) -> Run:
        changes = differences(run.config.values(), config.values())
        if self.overwrite and (changes or run.is_finished()):
            run.clear(keep_pretraining=True)
        if changes:
            begun = run.weights("finetune").exists() or run.checkpoint("finetune").exists()
            self._refuse_if(begun, f"a fine-tuning with other settings ({changes})")
            pretraining = run.record.get("pretraining_config", run.record["config"])
            run = run.amend(
                config=config.values(), seed=config.seed, pretraining_config=pretraining
            )
        return run

    def _trainer(self, run: Run) -> "Trainer":
        start_tensorflow()
        from mrt_tf.runs.stages import Trainer
        from mrt_tf.training.distribution import Devices

        devices = Devices(self.strategy)
        self.console.print(f"Training {run.config.architecture} on: {devices.describe()}.")
        return Trainer(run, devices, self.console)

    def _finetune_and_evaluate(self, trainer: "Trainer") -> Any:
        from mrt_tf.runs.results import Results

        trainer.finetune()
        if trainer.run.config.refit_on_validation:
            trainer.refit(Part.VALID)
        results = Results(trainer.run)
        print_metrics(results.save(), self.console)
        return results

    def _finish(self, trainer: "Trainer", all_events: bool) -> None:
        from mrt_tf.evaluation.report import render_report
        from mrt_tf.runs.reporting import gather_report

        run = trainer.run
        report = gather_report(self._finetune_and_evaluate(trainer))
        write_text(run.path / "report.html", render_report(report))
        self.console.print(f"\nWrote {self.out / 'report.html'}.")
        if all_events:
            trainer.refit(Part.TEST)
        self._export(run, 1)
        run.amend(updates=0)

    def _export(self, run: Run, number: int) -> None:
        from mrt_tf.serving.predictor import Predictor

        if not run.export(number).exists():
            Predictor.newest(run).signatures.export(run.export(number))
        self.console.print(f"Exported the SavedModel to {self.out / 'export' / str(number)}.")


_NOT_COPIED = shutil.ignore_patterns(".*", "logs", "variables")


def _is_chief() -> bool:
    cluster = json.loads(os.environ.get("TF_CONFIG", "{}"))
    task = cluster.get("task", {})
    first = "chief" if "chief" in cluster.get("cluster", {}) else "worker"
    return (task.get("type", first), task.get("index", 0)) == (first, 0)
