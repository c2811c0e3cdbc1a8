"""The file that holds weights or a checkpoint: named lists of arrays, and JSON notes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mrt_tf.storage.atomic import atomically


def write_arrays(path: Path, notes: dict[str, Any], **groups: Sequence[ArrayLike]) -> None:
    """Variables are read one at a time, so there is never a second copy of them all."""
    arrays: dict[str, Any] = {
        f"{group}/{index}": array
        for group, members in groups.items()
        for index, array in enumerate(members)
    }
    with atomically(path) as partial:
        np.savez(partial, notes=json.dumps(notes), **arrays)


def read_arrays(path: Path, group: str) -> list[np.ndarray]:
    with np.load(path) as archive:
        return [archive[name] for name in archive.files if name.startswith(f"{group}/")]


def read_notes(path: Path) -> dict[str, Any]:
    with np.load(path) as archive:
        return json.loads(archive["notes"].item())
