"""Removing users from a run, and keeping them out."""

import dataclasses
import hashlib
import secrets
from collections.abc import Iterable

import pandas as pd

from mrt_tf.errors import InputError
from mrt_tf.reading.ids import refuse_respelled
from mrt_tf.runs.job import Job
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.run import Run, is_vacant
from mrt_tf.runs.workflows import Workflow


@dataclasses.dataclass(frozen=True)
class Tombstones:
    """Recognises forgotten users by salted digests, so that the run need not keep their ids."""

    salt: str
    digests: list[str]

    @classmethod
    def of(cls, run: Run) -> "Tombstones":
        return cls(**run.record.get("forgotten", {"salt": secrets.token_hex(16), "digests": []}))

    def find(self, users: Iterable[str]) -> list[str]:
        digests = set(self.digests)
        return [user for user in users if self._digest(user) in digests] if digests else []

    def adding(self, users: Iterable[str]) -> "Tombstones":
        return Tombstones(self.salt, sorted({*self.digests, *map(self._digest, users)}))

    def _digest(self, user: str) -> str:
        return hashlib.sha256((self.salt + user).encode()).hexdigest()


class Forgetter(Job):
    """Weights cannot unlearn, so a successor is trained from nothing and then takes over."""

    def forget(self, users: list[str]) -> None:
        if not users:
            raise InputError("There are no users to forget.")
        Run(self.out)
        with self._folder() as folder:
            successor = Run(folder).successor
            if not is_vacant(successor) and "forgotten" in Run(successor).record:
                Run(successor).copy_over(folder)  # A kill stopped it from taking over.
            run = Run(folder).require_finished()
            tombstones = Tombstones.of(run)
            if not (users := sorted(set(users) - set(tombstones.find(users)))):
                run.tidy()
                self.console.print("These users have been forgotten.")
                return
            corpus = run.corpus_of(run.newest_stage())
            self._check(run, users)
            plan = Plan.again(run, corpus.without_users(users).filtered(run.config))
            forgotten = dataclasses.asdict(tombstones.adding(users))
            self.console.print(f"Training afresh without {len(users):,} user(s).")
            Workflow(run.successor, self.console, True, self.strategy).train(plan)
            Run(run.successor).amend(forgotten=forgotten).copy_over(folder)
            export = self.out / "export" / str(Run(folder).last_export())
            self.console.print(f"Forgot {len(users):,} user(s). The only export is now {export}.")

    def _check(self, run: Run, users: list[str]) -> None:
        unknown = pd.Index(users).difference(known := run.user_ids())
        refuse_respelled(unknown, known, "list of users")
        if len(unknown) == len(users):
            raise InputError(f"The run has none of these users, such as {users[0]!r}.")
        if len(unknown):
            self.console.print(
                f"The run has no event of {len(unknown):,} of the users, such as {unknown[0]!r}. "
                "Updates will leave them out too."
            )
