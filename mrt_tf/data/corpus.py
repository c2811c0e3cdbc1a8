"""All that a run knows of the world: the users' sequences and the items' descriptions."""

import dataclasses
import functools
import hashlib

import numpy as np
import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError
from mrt_tf.reading.catalog import read_catalog
from mrt_tf.reading.sources import Source

MAX_ITEMS = 5_000_000


def _no_pairs() -> pd.DataFrame:
    return pd.DataFrame({"user": [], "item": []}, dtype=str)


@dataclasses.dataclass(frozen=True)
class Corpus:
    """A log and its catalogue.

    Attributes:
        sequences: The events to learn from. Its items include those that only the catalogue lists.
        catalog: By item id: `title`, all `categories`, the one `category` that says most about the
            item, and that one's number, `code`.
        unfiltered: The events with those below the minimums, if there are any. They wait for an
            update that lifts them above.
        ignored: The `user` and `item` of events that a filter dropped. They count as seen.
    """

    sequences: Sequences
    catalog: pd.DataFrame | None = None
    unfiltered: Sequences | None = None
    ignored: pd.DataFrame = dataclasses.field(default_factory=_no_pairs)

    def __post_init__(self) -> None:
        if self.sequences.num_items > MAX_ITEMS:
            raise InputError(
                f"There are {self.sequences.num_items:,} items and the limit is {MAX_ITEMS:,}. "
                "Drop the rarest with --min_item_events, or shorten the catalogue."
            )

    @property
    def log(self) -> Sequences:
        """Every event, above or below the minimums."""
        return self.sequences if self.unfiltered is None else self.unfiltered

    def with_catalog(self, source: Source | None, options: LogOptions) -> "Corpus":
        """Adds a catalogue, and numbers the items that only it lists."""
        catalog = self.catalog
        if source is not None:
            rows = read_catalog(source, options)
            self._check_ids(rows.index)
            catalog = _updated(catalog, rows)
        if catalog is None:
            return self
        unseen = catalog.index.difference(self.sequences.item_ids).difference(self.log.item_ids)
        item_ids = self.sequences.item_ids.append(unseen).rename(None)
        sequences = dataclasses.replace(self.sequences, item_ids=item_ids)
        return dataclasses.replace(self, sequences=sequences, catalog=catalog)

    def _check_ids(self, listed: pd.Index) -> None:
        logged = self.log.item_ids
        if self.catalog is None and not listed.isin(logged).any():
            raise InputError(
                f"The catalogue lists none of the log's items: it has ids such as "
                f"{listed[0]!r}, and the log such as {logged[0]!r}."
            )

    @functools.cached_property
    def categories(self) -> np.ndarray | None:
        """Each item's category number (1 stands for "none"), or None if no item has one."""
        if self.catalog is None:
            return None
        codes = self.catalog.code.reindex(self.sequences.item_ids, fill_value=1).to_numpy(np.int32)
        return codes if codes.max() > 1 else None

    @functools.cached_property
    def titles(self) -> list[str] | None:
        """Each item's title, or "" if it has none."""
        if self.catalog is None:
            return None
        return self.catalog.title.reindex(self.sequences.item_ids, fill_value="").tolist()

    @functools.cached_property
    def category_lists(self) -> list[list[str]] | None:
        """All the categories of each item."""
        if self.catalog is None:
            return None
        lists = [*map(list, self.catalog.categories), []]
        return [lists[row] for row in self.catalog.index.get_indexer(self.sequences.item_ids)]

    def listed_items(self) -> int:
        """How many of the items that have an event are in the catalogue."""
        logged = self.sequences.item_ids[self.sequences.counts()[1:] > 0]
        return 0 if self.catalog is None else int(logged.isin(self.catalog.index).sum())

    def describe(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Adds `title` and `category` for a frame's `item` column, if there is a catalogue."""
        if self.catalog is None:
            return frame
        rows = self.catalog[["title", "category"]].reindex(frame["item"], fill_value="")
        return frame.assign(title=rows.title.array, category=rows.category.array)

    def fingerprint(self) -> str:
        """A digest of all that training depends on."""
        digest = hashlib.sha256(self.sequences.fingerprint().encode())
        if self.catalog is not None:
            digest.update(ascii((self.titles, self.category_lists)).encode())
        if self.categories is not None:
            digest.update(self.categories.tobytes())
        return digest.hexdigest()


def with_category_lists(rows: pd.DataFrame) -> pd.DataFrame:
    if "categories" in rows:
        return rows
    return rows.assign(categories=[[name] if name else [] for name in rows.category])


def _updated(old: pd.DataFrame | None, rows: pd.DataFrame) -> pd.DataFrame:
    """What the newer rows leave blank stays as it was, and categories keep their numbers."""
    rows = with_category_lists(rows)
    codes = {"": 1}
    if old is not None:
        codes |= dict(zip(old.category, old.code, strict=True))
        both = pd.concat([rows, old[rows.columns]])
        rows = _first_filled(both[["title"]]).join(_first_filled(both[["category", "categories"]]))
    new = sorted(set(rows.category) - set(codes))
    codes |= {name: code for code, name in enumerate(new, max(codes.values()) + 1)}
    return rows.assign(code=rows.category.map(codes)).sort_index()


def _first_filled(rows: pd.DataFrame) -> pd.DataFrame:
    """For each id, the first row whose first cell is not blank, if there is one."""
    rows = rows.iloc[np.argsort((rows.iloc[:, 0] == "").to_numpy(), kind="stable")]
    return rows[~rows.index.duplicated()]
