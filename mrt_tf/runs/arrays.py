"""The file that holds weights or a checkpoint: groups of named arrays, and JSON notes."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mrt_tf.runs.atomic import atomically


def write_arrays(path: Path, notes: Mapping[str, Any], **groups: Mapping[str, ArrayLike]) -> None:
    """Variables are read one at a time, so there is never a second copy of them all."""
    arrays: dict[str, Any] = {
        f"{group}/{name}": array
        for group, members in groups.items()
        for name, array in members.items()
    }
    with atomically(path) as partial:
        np.savez(partial, notes=json.dumps(notes), **arrays)


def read_arrays(path: Path, group: str) -> dict[str, np.ndarray]:
    with np.load(path) as archive:
        names = (name for name in archive.files if name.startswith(f"{group}/"))
        return {name.partition("/")[2]: archive[name] for name in names}


def read_notes(path: Path) -> dict[str, Any]:
    with np.load(path) as archive:
        return json.loads(archive["notes"].item())
