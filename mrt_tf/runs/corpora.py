"""The folder that holds a corpus."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.runs.atomic import atomically
from mrt_tf.runs.migrations import upgrade_catalog


def write_corpus(folder: Path, corpus: Corpus) -> None:
    with atomically(folder) as partial:
        _write_sequences(partial, corpus.sequences)
        if corpus.catalog is not None:
            corpus.catalog.to_parquet(partial / "catalog.parquet")
        if corpus.unfiltered is not None:
            _write_sequences(partial / "unfiltered", corpus.unfiltered)
        if len(corpus.ignored):
            corpus.ignored.to_parquet(partial / "ignored.parquet", index=False)


def read_corpus(folder: Path) -> Corpus:
    parts: dict[str, Any] = {}
    if (path := folder / "catalog.parquet").exists():
        parts["catalog"] = upgrade_catalog(pd.read_parquet(path))
    if (path := folder / "unfiltered").exists():
        parts["unfiltered"] = _read_sequences(path)
    if (path := folder / "ignored.parquet").exists():
        parts["ignored"] = pd.read_parquet(path)
    return Corpus(_read_sequences(folder), **parts)


def read_vocabulary(folder: Path, kind: str) -> pd.Index:
    """The ids of a corpus's "user" or "item" numbers."""
    return pd.Index(pd.read_parquet(folder / f"{kind}s.parquet")[kind])


def _write_sequences(folder: Path, sequences: Sequences) -> None:
    folder.mkdir()
    times: dict[str, Any] = {} if sequences.times is None else {"times": sequences.times}
    np.savez(folder / "sequences.npz", items=sequences.items, offsets=sequences.offsets, **times)
    pd.DataFrame({"user": sequences.user_ids}).to_parquet(folder / "users.parquet")
    pd.DataFrame({"item": sequences.item_ids}).to_parquet(folder / "items.parquet")


def _read_sequences(folder: Path) -> Sequences:
    ids = [read_vocabulary(folder, kind) for kind in ("user", "item")]
    with np.load(folder / "sequences.npz") as arrays:
        return Sequences(arrays["items"], arrays["offsets"], arrays.get("times"), *ids)
