"""All that is needed to open what earlier releases stored. Nothing else knows of old formats."""

from pathlib import Path
from typing import Any

import numpy as np

from mrt_tf.runs.arrays import read_arrays

FORMAT_VERSION = 4

#: The options that format 4 added, with the values that give the behaviour of earlier formats.
_BEFORE_FORMAT_4: dict[str, Any] = {}


def upgrade_record(record: dict[str, Any]) -> dict[str, Any]:
    """Returns the contents of any format's config.json as the newest format has them."""
    version, config = record["format_version"], record["config"]
    if version < 3 and config["architecture"] == "cafe":
        config = config | {"item_loss": "binary"}  # Those formats' CaFe had no other.
    if version < 4:
        config = _BEFORE_FORMAT_4 | config
        record = record | {"given": config}  # They did not tell a user's choices from defaults.
    return record | {"config": config, "format_version": FORMAT_VERSION}


def name_weights(path: Path, names: list[str]) -> dict[str, np.ndarray]:
    """Formats 1 to 3 stored weights by position: the network's, then any transition memory's."""
    return dict(zip(names, read_arrays(path, "weights").values(), strict=False))


def memory_strength(path: Path) -> float | None:
    """The strength of the transition memory in a weights file of format 2 or 3, if it has one."""
    with np.load(path) as archive:
        positions = [name for name in archive.files if name.startswith("weights/")]
        last = archive[positions[-1]] if positions else None
    return float(last) if last is not None and last.ndim == 0 else None
