"""All that is needed to open what earlier releases stored. Nothing else knows of old formats."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part, Split, make_split
from mrt_tf.runs.arrays import read_arrays

FORMAT_VERSION = 4

#: The options that format 4 added, with the values that give the behaviour of earlier formats.
_BEFORE_FORMAT_4: dict[str, Any] = {
    "causal": False,
    "use_times": False,
    "use_titles": False,
    "ranker": False,
}


def upgrade_record(record: dict[str, Any]) -> dict[str, Any]:
    """Returns the contents of any format's config.json as the newest format has them."""
    version, config = record["format_version"], record["config"]
    if version < 3 and config["architecture"] == "cafe":
        config = config | {"item_loss": "binary"}  # Those formats' CaFe had no other.
    if version < 4:
        # They did not tell a user's choices from defaults.
        record = record | {"given": config, "split_baskets": False}
        config = _BEFORE_FORMAT_4 | config | {"split": "date" if config["split_date"] else "last"}
    return record | {"config": config, "format_version": FORMAT_VERSION}


def stored_split(sequences: Sequences, record: dict[str, Any]) -> Split:
    """By date, formats 1 to 3 predicted baskets line by line, and validated from a moment later."""
    moment, times = record["split_moment"], sequences.times
    if moment is None or times is None or record["split_baskets"]:
        return make_split(sequences, moment, record["split_baskets"])
    last_trained = np.quantile(times[times < moment], 0.95, method="lower")
    parts = np.where(times < moment, times > last_trained, Part.TEST).astype(np.int8)
    return Split(sequences, parts, moment)


def name_weights(path: Path, names: list[str]) -> dict[str, np.ndarray]:
    """Formats 1 to 3 stored weights by position: the network's, then any transition memory's."""
    return dict(zip(names, read_arrays(path, "weights").values(), strict=False))


def memory_strength(path: Path) -> float | None:
    """The strength of the transition memory in a weights file of format 2 or 3, if it has one."""
    with np.load(path) as archive:
        positions = [name for name in archive.files if name.startswith("weights/")]
        last = archive[positions[-1]] if positions else None
    return float(last) if last is not None and last.ndim == 0 else None


def is_old_checkpoint(path: Path) -> bool:
    """Formats 1 to 3 drew other batches, so their unfinished stage begins again."""
    with np.load(path) as archive:
        return "state/0" in archive.files


def upgrade_catalog(rows: pd.DataFrame) -> pd.DataFrame:
    """Formats 1 to 3 kept one category for each item."""
    if "categories" in rows:
        return rows
    return rows.assign(categories=[[name] if name else [] for name in rows.category])
