"""Keeping the newest sound model of a run folder loaded."""

import contextlib
from pathlib import Path

from rich.console import Console

from mrt_tf.errors import InputError
from mrt_tf.runs.releases import Release, check_export, open_service, releases
from mrt_tf.runs.run import Run
from mrt_tf.serving.memory import avoid_kernel_caches, free_memory


class Follower:
    """Holds a warm `service`, which `refresh` replaces only with another that works."""

    def __init__(self, path: Path, console: Console) -> None:
        avoid_kernel_caches()
        self._path, self._console = path, console
        self._refused: set[Release] = set()
        self._has_garbage = True
        run = Run(path)
        found = releases(run)
        # With no older model to fall back on, the run's own weights are better than no answer.
        self._release = next((each for each in found if self._is_whole(run, each)), found[-1])
        self.service = open_service(run, self._release)

    def refresh(self) -> None:
        if self._has_garbage:  # By now the last requests to the old model have been answered.
            free_memory()
            self._has_garbage = False
        # While a run is being replaced, its folder is unfinished or files go missing.
        with contextlib.suppress(InputError, OSError):
            run = Run(self._path)
            found = releases(run)
            self._refused.intersection_update(found)
            for release in found:
                if release == self._release:
                    return
                if release not in self._refused and self._is_whole(run, release):
                    self._move_to(run, release)
                    self._has_garbage = True
                    return

    def _is_whole(self, run: Run, release: Release) -> bool:
        try:
            check_export(run.export(release.version))
        except Exception as error:
            self._refuse(release, "is damaged", error)
        return release not in self._refused

    def _move_to(self, run: Run, release: Release) -> None:
        try:
            self.service, self._release = open_service(run, release), release
            self._console.print(f"Now serving version {release.version}.")
        except Exception as error:
            self._refuse(release, "could not be loaded", error)

    def _refuse(self, release: Release, what: str, error: Exception) -> None:
        self._refused.add(release)
        self._console.print(f"Export {release.version} {what}: {error}")
