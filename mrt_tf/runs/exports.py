"""The folder that a server watches. Its numbers only rise, and it is never left empty."""

from pathlib import Path

from mrt_tf.runs.atomic import remove_at_once

#: Of the exports that a run writes, it keeps so many.
KEPT_EXPORTS = 5


def export_numbers(folder: Path) -> list[int]:
    return sorted(int(path.name) for path in folder.glob("[1-9]*") if path.name.isdecimal())


def prune_exports(folder: Path, written: list[int], replaced: int) -> None:
    """Removes all but the newest that were `written`, and a replaced run's up to that number."""
    for number in export_numbers(folder)[:-1]:
        if number <= replaced or number in written[:-KEPT_EXPORTS]:
            remove_at_once(folder / str(number))
