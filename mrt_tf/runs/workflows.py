"""What `pretrain`, `finetune` and `train` do to a run folder."""

import dataclasses
import filecmp
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrt_tf.config import Config, ModelOptions, NetworkOptions, TrainingOptions
from mrt_tf.data.splits import Part
from mrt_tf.errors import InputError
from mrt_tf.evaluation.tables import print_metrics
from mrt_tf.runs.atomic import atomically, write_text
from mrt_tf.runs.job import Job
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.run import Run, differences, is_vacant

if TYPE_CHECKING:
    from mrt_tf.runs.stages import Trainer

#: The options that `finetune` may change after pre-training.
FINETUNING_OPTIONS = {*TrainingOptions.names(), *ModelOptions.names()} - {
    "pretrain_epochs",
    *NetworkOptions.names(),
}


class Workflow(Job):
    """The commands that train a run."""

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
        plan = _finetuning_plan(pretrained, given)
        with self._folder() as folder:
            if source.resolve() == self.out.resolve():
                run = self._reconfigure(Run(folder), plan)
            else:
                run = self._branch(pretrained, folder, plan)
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

    def _start(self, folder: Path, plan: Plan, is_over: Callable[[Run], bool]) -> Run:
        run = Run.start(folder, plan.config, plan.corpus, plan.facts, self.overwrite, is_over)
        self.console.print(*run.describe(), sep="\n")
        return run

    def _branch(self, source: Run, folder: Path, plan: Plan) -> Run:
        """Starts a run from a copy of another's pre-training."""
        theirs = source.weights("pretrain")

        def began_elsewhere(run: Run) -> bool:
            return run.is_pretrained() and not filecmp.cmp(theirs, run.weights("pretrain"), False)

        def is_over(run: Run) -> bool:
            return run.is_finished() or began_elsewhere(run)

        facts = plan.facts | {"pretrained_in": str(source.path)}
        run = Run.start(folder, plan.config, plan.corpus, facts, self.overwrite, is_over)
        self._refuse_if(began_elsewhere(run), "a run from another pre-training")
        if not run.is_pretrained():
            with atomically(run.weights("pretrain")) as partial:
                shutil.copyfile(theirs, partial)
        return run

    def _reconfigure(self, run: Run, plan: Plan) -> Run:
        config = plan.config
        changes = differences(run.config.values(), config.values())
        if self.overwrite and (changes or run.is_finished()):
            run.clear(keep_pretraining=True)
        if changes:
            begun = run.weights("finetune").exists() or run.checkpoint("finetune").exists()
            self._refuse_if(begun, f"a fine-tuning with other settings ({changes})")
            pretraining = run.record.get("pretraining_config", run.record["config"])
            run = run.amend(
                config=config.values(),
                seed=config.seed,
                pretraining_config=pretraining,
                **plan.facts,
            )
        return run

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
        self._publish(run, run.newest_stage(), updates=0)


def _finetuning_plan(pretrained: Run, given: Mapping[str, Any]) -> Plan:
    values = pretrained.config.values()
    fixed = {name: value for name, value in values.items() if name not in FINETUNING_OPTIONS}
    asked = Config.parse(values | dict(given))
    if changes := differences(fixed, {name: getattr(asked, name) for name in fixed}):
        raise InputError(f"Fine-tuning cannot change what pre-training fixed: {changes}.")
    plan = Plan.continuing(pretrained, given)
    return dataclasses.replace(plan, config=dataclasses.replace(plan.config, **fixed))
