"""Flags that take ids, files of ids, or both."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mrt_tf.errors import InputError
from mrt_tf.reading.id_files import read_ids
from mrt_tf.reading.ids import refuse_respelled

_FILE_ENDINGS = (".txt", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".gz", ".zip")


def resolve_ids(flag: str, entries: Sequence[str], known: pd.Index, role: str) -> list[str]:
    """A known id stands for itself, and the name of a file for the ids in it.

    A mistyped path must not pass for an unknown id, which would leave a filter empty.
    """
    ids = []
    for entry in entries:
        entry = entry if entry in known else entry.strip()
        path = os.path.expanduser(entry)  # noqa: PTH111
        if entry in known:
            ids.append(entry)
        elif os.path.isfile(path):  # noqa: PTH113 - `Path.is_file` fails on a very long id.
            ids += read_ids(Path(path), known, role)
        elif (role == "item" and len(entries) == 1) or entry.lower().endswith(_FILE_ENDINGS):
            refuse_respelled([entry], known, f"--{flag} list")
            kind = "an item of the model" if role == "item" else "a user of the run"
            raise InputError(f"--{flag}={entry} is neither {kind} nor a file.")
        else:
            ids.append(entry)
    return ids
