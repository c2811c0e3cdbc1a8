"""All that a run knows of the world: the users' sequences and the items' descriptions."""

import dataclasses
import functools
import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError
from mrt_tf.reading.catalog import read_catalog
from mrt_tf.reading.sources import Source

MAX_ITEMS = 5_000_000


@dataclasses.dataclass(frozen=True)
class Corpus:
    """A log and its catalogue.

    Attributes:
        sequences: The events.
        catalog: `title`, `category` and `code` (the category's number), indexed by item id. It may
            list items that have no event yet.
    """

    sequences: Sequences
    catalog: pd.DataFrame | None = None

    def __post_init__(self) -> None:
        if self.sequences.num_items > MAX_ITEMS:
            raise InputError(
                f"The log has {self.sequences.num_items:,} items and the limit is {MAX_ITEMS:,}. "
                "Drop the rarest with --min_item_events."
            )

    def with_catalog(self, source: Source | None, options: LogOptions) -> "Corpus":
        """Adds a catalogue's rows. Categories that already have a number keep it."""
        if source is None:
            return self
        rows = read_catalog(source, options)
        if (rows.index.get_indexer(self.sequences.item_ids) < 0).all():
            raise InputError(
                f"The catalogue lists none of the log's items: it has ids such as "
                f"{rows.index[0]!r}, and the log such as {self.sequences.item_ids[0]!r}."
            )
        old = self.catalog
        codes = (
            {"": 1} if old is None else {"": 1, **dict(zip(old.category, old.code, strict=True))}
        )
        new = sorted(set(rows.category) - set(codes))
        codes |= {name: code for code, name in enumerate(new, max(codes.values()) + 1)}
        rows = pd.concat([rows.assign(code=rows.category.map(codes)), old])
        return Corpus(self.sequences, rows[~rows.index.duplicated()])

    @functools.cached_property
    def categories(self) -> np.ndarray | None:
        """Each item's category number (1 stands for "none"), or None if no item has one."""
        if self.catalog is None:
            return None
        codes = self.catalog.code.reindex(self.sequences.item_ids, fill_value=1).to_numpy(np.int32)
        return codes if codes.max() > 1 else None

    def listed_items(self) -> int:
        """How many of the log's items the catalogue has."""
        known = pd.Index([]) if self.catalog is None else self.catalog.index
        return int((known.get_indexer(self.sequences.item_ids) >= 0).sum())

    def describe(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Adds `title` and `category` for a frame's `item` column, if there is a catalogue."""
        if self.catalog is None:
            return frame
        rows = self.catalog[["title", "category"]].reindex(frame["item"], fill_value="")
        return frame.assign(title=rows.title.array, category=rows.category.array)

    def fingerprint(self) -> str:
        """A digest of all that training depends on."""
        categories = b"" if self.categories is None else self.categories.tobytes()
        return hashlib.sha256(self.sequences.fingerprint().encode() + categories).hexdigest()

    def save(self, folder: Path) -> None:
        folder.mkdir()
        self.sequences.save(folder)
        if self.catalog is not None:
            self.catalog.to_parquet(folder / "catalog.parquet")

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        catalog = folder / "catalog.parquet"
        return cls(Sequences.load(folder), pd.read_parquet(catalog) if catalog.exists() else None)
