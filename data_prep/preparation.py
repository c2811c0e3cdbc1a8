"""From a dataset's name to the plain CSV files that `mrt` reads."""

import sys
from pathlib import Path

from data_prep.datasets import DATASETS
from data_prep.download import Source, fetch
from mrt_tf.errors import InputError
from mrt_tf.runs.atomic import write_bytes
from mrt_tf.runtime import start_tensorflow


def prepare(name: str, root: Path = Path("data")) -> Path:
    """Fills `root/name/` with whichever of its files are missing, and returns that folder.

    `events.csv` has columns `user, item`, with each user's rows oldest first. `catalog.csv`, for
    datasets with categories, has columns `item, category`; if its source cannot be had, it is
    left out with a warning and tried again on the next call.
    """
    if name not in DATASETS:
        raise InputError(f"Unknown dataset {name!r}. Choose one of: {', '.join(DATASETS)}.")
    dataset, folder = DATASETS[name], root / name
    _build(folder / "events.csv", f"mrt_histories/{name}", dataset.events, root)
    if dataset.attributes:
        try:
            _build(folder / "catalog.csv", f"mrt_categories/{name}", dataset.attributes, root)
        except InputError as error:
            warning = "Going on without item categories; models that use only ids need none."
            print(warning, error, sep="\n", file=sys.stderr)
    return folder


def _build(path: Path, builder_name: str, source: Source, root: Path) -> None:
    if path.exists():
        return
    download_dir = root / "downloads"
    fetch(source, download_dir)  # Reports a missing or damaged file before the slow import.
    start_tensorflow()
    from data_prep.builders import build_table

    table = build_table(builder_name, root / "tfds", download_dir)
    write_bytes(path, table.to_csv(index=False, lineterminator="\n").encode())
