"""What `update`, `update --undo` and `evaluate --data` do with a finished run."""

import dataclasses
import gc
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.merging import Merge, merge
from mrt_tf.data.splits import Part
from mrt_tf.errors import InputError
from mrt_tf.evaluation.tables import print_scorecard
from mrt_tf.reading.sources import Source
from mrt_tf.runs.atomic import write_text
from mrt_tf.runs.forgetting import Tombstones
from mrt_tf.runs.job import Job, open_scorer
from mrt_tf.runs.judging import Trial, judge_served
from mrt_tf.runs.plan import separate_catalog
from mrt_tf.runs.run import Run

if TYPE_CHECKING:
    from mrt_tf.ranking.scorer import Scorer


@dataclasses.dataclass
class Updater(Job):
    """Keeps a run up to date.

    Attributes:
        force: Whether to go on with a log that looks like the old one, or a worse result.
    """

    force: bool = False

    def update(self, data: Source | None, given: Mapping[str, Any]) -> None:
        Run(self.out).require_finished()
        with self._folder() as folder:
            run = Run(folder).require_finished()
            run.tidy()
            served = run.newest_stage()
            old = run.corpus_of(served)
            merged = self._read(run, old, data, given)
            entry = self._count(run, old, merged)
            name = f"update-{entry['update']}"
            self._begin(run, name, merged.corpus)
            run = run.amend(served=served)

            entry |= self._learn(run, name, old, merged)
            history = [*run.record.get("history", []), entry]
            _chart(run, history)
            self._publish(run, name, updates=entry["update"], undo=served, history=history)

    def undo(self) -> None:
        Run(self.out).require_finished()
        with self._folder() as folder:
            run = Run(folder).require_finished()
            run.tidy()
            if not (earlier := run.record.get("undo")):
                raise InputError(f"{self.out} has no update to undo. Only the newest one can be.")
            *history, undone = run.record["history"]
            run.abandon_update()
            _chart(run, history)
            self._publish(run, earlier, undo=None, history=history)
            self.console.print(f"Undid update {undone['update']}.")

    def evaluate(self, data: Source, given: Mapping[str, Any]) -> dict[str, Any]:
        """Scores the served model and the simple rules on a newer log, and changes nothing."""
        run = Run(self.out).require_finished()
        old = run.corpus_of(served := run.newest_stage())
        merged = self._read(run, old, data, given)
        if not merged.fresh.any():
            raise InputError("The log has no event that the run has not learned from already.")
        return judge_served(open_scorer(run, served), old, merged, run.config).summary()

    def _read(self, run: Run, old: Corpus, data: Source | None, given: Mapping[str, Any]) -> Merge:
        catalog, given = separate_catalog(given)
        options = LogOptions.parse({**run.config.values(LogOptions), **given})
        if data is None and catalog is None:
            raise InputError("An update needs --data, --catalog or both.")
        merged = Merge(old, np.zeros(len(old.sequences), bool))
        if data is not None:
            new = run.read_later_log(data, options, self.console)
            if forgotten := Tombstones.of(run).find(new.user_ids):
                self.console.print(f"Left out {len(forgotten):,} forgotten user(s).")
                new = new.without_users(forgotten)
            merged = merge(old, new, options, self.force)
        return dataclasses.replace(merged, corpus=merged.corpus.with_catalog(catalog, options))

    def _count(self, run: Run, old: Corpus, merged: Merge) -> dict[str, Any]:
        """Says what is new, and returns the start of the update's entry in the run's history."""
        if merged.corpus.same_as(old):
            raise InputError(
                "There is no event that the run has not learned from already, and no news of items."
            )
        before, after = old.sequences, merged.corpus.sequences
        events = int(merged.fresh.sum())
        users, items = after.num_users - before.num_users, after.num_items - before.num_items
        self.console.print(
            f"Learning {events:,} new events, {users:,} new users and {items:,} new items."
        )
        following = np.append(0, np.cumsum(~merged.fresh))
        backdated = merged.fresh & (following[after.offsets[after.users + 1]] > following[1:])
        remarks = {
            "events of the log were known already": merged.known,
            "new events come before an older one of their user": backdated.sum(),
            "events wait below the minimums": len(merged.corpus.log) - len(after),
            "items need an event to be recommended, since the run does not --use_titles": (
                0 if run.config.use_titles else after.num_items - len(after.logged_items())
            ),
        }
        for remark, count in remarks.items():
            if count:
                self.console.print(f"{count:,} {remark}.")
        newest = pd.Timestamp(after.seconds.max(), unit="s")
        return {
            "update": run.record["updates"] + 1,
            "until": f"{newest:%Y-%m-%d}" if after.has_clock else None,
            **{"events": events, "users": users, "items": items, "cases": 0, "ndcg@10": {}},
        }

    def _begin(self, run: Run, name: str, corpus: Corpus) -> None:
        if run.corpus_folder(name).exists():
            if run.corpus_of(name).same_as(corpus):
                return
            self._refuse_if(not self.overwrite, "an unfinished update of other data")
        run.abandon_update()
        run.save_corpus(corpus, name)

    def _learn(self, run: Run, name: str, old: Corpus, merged: Merge) -> dict[str, Any]:
        """Trains the stage `name`. Returns how the served model did, for the run's history."""
        trainer, stage = self._trainer(run), run.newest_stage()
        from mrt_tf.runs.scorers import refresh_ranking

        scorer, trial = open_scorer(run, stage), Trial.of(merged, run.config)
        judged = self._judge_served(scorer, run, old, merged) if merged.fresh.any() else {}
        if trial:
            trial.score_served(scorer, old)
        if stage in ("finetune", "refit"):
            trainer.refit(Part.TEST)
            scorer = open_scorer(run, stage := "final")
        # The ranker must not learn from the events that are to judge the update.
        first = trial or merged
        ranking = refresh_ranking(run, stage, scorer, first.corpus.sequences, first.fresh)
        del scorer
        gc.collect()  # Training needs the memory.

        if trial and not run.weights(name).exists():
            attempt = f"{name}-trial"
            if not run.corpus_folder(attempt).exists():
                run.save_corpus(trial.corpus, attempt)
            trainer.update(attempt, merged.corpus, trial.corpus.sequences, trial.fresh, ranking)
            self._stop_if_worse(run, *trial.compare(open_scorer(run, attempt)))
        rest = trial.held_out if trial else merged.fresh
        trainer.update(name, merged.corpus, merged.corpus.sequences, rest, ranking)
        return judged

    def _judge_served(
        self, scorer: "Scorer", run: Run, old: Corpus, merged: Merge
    ) -> dict[str, Any]:
        scorecard = judge_served(scorer, old, merged, run.config)
        self.console.print("The served model on the new events, before it learns them:")
        print_scorecard(scorecard.summary(), self.console)
        means = {name: float(scores.mean()) for name, scores in scorecard.scores.items()}
        return {"cases": len(scorecard.scores["model"]), "ndcg@10": means}

    def _stop_if_worse(self, run: Run, verdict: str, is_worse: bool) -> None:
        if is_worse and not self.force:
            run.abandon_update()
            raise InputError(
                f"The update is clearly worse, so it was not published. {verdict} The run is as it "
                "was. Check the log, or add --force to publish all the same."
            )
        self.console.print(verdict)


def _chart(run: Run, history: list[dict[str, Any]]) -> None:
    from mrt_tf.evaluation.report import with_updates

    if (report := run.path / "report.html").exists():
        write_text(report, with_updates(report.read_text(encoding="utf-8"), history))
