"""All that a run knows of the world: the users' sequences and the items' descriptions."""

import collections
import dataclasses
import functools
import hashlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.data.disguises import respelled_in_log
from mrt_tf.data.sequences import Sequences, among
from mrt_tf.errors import InputError
from mrt_tf.reading.catalog import read_catalog
from mrt_tf.reading.events import Events, frequent_rows
from mrt_tf.reading.ids import refuse_respelled
from mrt_tf.reading.sources import Source

MAX_ITEMS = 5_000_000


@functools.cache  # Every request makes a corpus, and a DataFrame is slow to build.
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

    @classmethod
    def from_events(cls, events: Events) -> "Corpus":
        rows = events.before_minimums
        unfiltered = None if rows is None else Sequences.from_events(rows)
        pairs = pd.DataFrame({"user": events.filtered.users, "item": events.filtered.items})
        ignored = pairs.drop_duplicates(ignore_index=True).astype(str)
        return cls(Sequences.from_events(events), None, unfiltered, ignored)

    @property
    def log(self) -> Sequences:
        """Every event, above or below the minimums."""
        return self.sequences if self.unfiltered is None else self.unfiltered

    @functools.cached_property
    def item_ids(self) -> pd.Index:
        """Every item, with a number or below the minimums."""
        return self.sequences.item_ids.union(self.log.item_ids, sort=False)

    @functools.cached_property
    def user_ids(self) -> pd.Index:
        """The users of `log`, then those whose events were all ignored."""
        ids = self.log.user_ids
        if not len(self.ignored):
            return ids
        return ids.append(pd.Index(self.ignored["user"].unique()).difference(ids))

    def of_users(self, ids: pd.Index) -> "Corpus":
        """Keeps all the events of these users, whatever the minimums."""
        users = self.log.user_ids.get_indexer(ids := ids.unique())
        events = self.log.of_users(users[users >= 0])
        return Corpus(events, self.catalog, None, self.ignored[among(self.ignored["user"], ids)])

    def without_users(self, ids: Sequence[str]) -> "Corpus":
        """Also drops the items that only they had."""
        others = self.of_users(self.user_ids.difference(ids, sort=False))
        return dataclasses.replace(others, sequences=others.sequences.compact())

    def filtered(self, options: LogOptions) -> "Corpus":
        """Applies the minimums anew, and numbers users and items afresh."""
        log, minimums = self.log, (options.min_user_events, options.min_item_events)
        keep = frequent_rows(log.users, log.items, *minimums)
        unfiltered = None if keep.all() else log
        corpus = Corpus(log.select(keep).compact(), self.catalog, unfiltered, self.ignored)
        return corpus.with_catalog(None, options)

    def with_catalog(self, source: Source | None, options: LogOptions) -> "Corpus":
        """Adds a catalogue, and numbers the items that only it lists."""
        catalog = self.catalog
        if source is not None:
            rows = read_catalog(source, options)
            self._check_ids(rows.index)
            catalog = _updated(catalog, rows)
        if catalog is None:
            return self
        unseen = catalog.index.difference(self.item_ids)
        item_ids = self.sequences.item_ids.append(unseen).rename(None)
        sequences = dataclasses.replace(self.sequences, item_ids=item_ids)
        return dataclasses.replace(self, sequences=sequences, catalog=catalog)

    def _check_ids(self, listed: pd.Index) -> None:
        logged = self.log.item_ids
        if self.catalog is None and not among(logged, listed).any():
            raise InputError(
                f"The catalogue lists none of the log's items: it has ids such as "
                f"{listed[0]!r}, and the log such as {logged[0]!r}."
            )
        unlisted = logged[~among(logged, listed)]
        twins = respelled_in_log(listed[~among(listed, self.item_ids)], unlisted)
        refuse_respelled(twins, unlisted, "catalogue")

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

    @functools.cached_property
    def members(self) -> dict[str, np.ndarray]:
        """The item numbers in each category."""
        members = collections.defaultdict(list)
        for number, names in enumerate(self.category_lists or (), 1):
            for name in names:
                members[name].append(number)
        return {name: np.array(numbers) for name, numbers in members.items()}

    def listed_items(self) -> int:
        """How many of the items that have an event are in the catalogue."""
        logged = self.sequences.logged_items()
        return 0 if self.catalog is None else int(among(logged, self.catalog.index).sum())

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

    def has_items_of(self, other: "Corpus") -> bool:
        """Whether each item number has the same title and categories in both."""
        return (self.titles, self.category_lists) == (other.titles, other.category_lists)

    def same_as(self, other: "Corpus") -> bool:
        """Also compares what is only kept for later."""
        return (
            (len(self.log), len(self.ignored)) == (len(other.log), len(other.ignored))
            and self.fingerprint() == other.fingerprint()
            and self.ignored.to_numpy().tolist() == other.ignored.to_numpy().tolist()
            and self.log.fingerprint() == other.log.fingerprint()
        )


def _updated(old: pd.DataFrame | None, rows: pd.DataFrame) -> pd.DataFrame:
    """What the newer rows leave blank stays as it was, and categories keep their numbers."""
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
