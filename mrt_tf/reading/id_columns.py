"""A log's user and item columns: which cells are ids, and which are the same id."""

import dataclasses
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mrt_tf.reading.cells import NO_VALUE, NULL_WORDS, TOTAL, matches, refuse_rounded
from mrt_tf.reading.ids import bare
from mrt_tf.reading.rows import RowFilter
from mrt_tf.reading.sources import Reading

_MAY_BE_UNTIDY = r"^[\s\p{Z}]|[\s\p{Z}]$|[\p{M}\x{1160}-\x{11ff}]"


@dataclasses.dataclass(frozen=True)
class Column:
    """A text column as its distinct values and each row's code."""

    distinct: pa.Array
    codes: np.ndarray

    @classmethod
    def pop(cls, log: Reading, role: str) -> "Column":
        """Frees the column's text as soon as it has been turned into numbers."""
        encoded = log.values.pop(role).dictionary_encode()
        distinct = encoded.chunks[-1].dictionary  # All chunks share it.
        return cls(distinct, np.concatenate([chunk.indices for chunk in encoded.chunks]))

    def used(self, rows: np.ndarray) -> np.ndarray:
        used = np.zeros(len(self.distinct), dtype=bool)
        used[self.codes[rows]] = True
        return used

    def categorical(self, rows: np.ndarray) -> pd.Categorical:
        used = np.flatnonzero(self.used(rows))
        order = used[pc.sort_indices(self.distinct.take(used)).to_numpy()]
        new_codes = np.empty(len(self.distinct), dtype=np.int32)
        new_codes[order] = np.arange(len(order))
        ids = self.distinct.take(order).to_pandas()
        return pd.Categorical.from_codes(new_codes[self.codes[rows]], ids)


def read_id_column(log: Reading, role: str) -> Column:
    """Ids stay as written, but those that differ only invisibly become one: the tidiest."""
    ids = Column.pop(log, role)
    if _are_plain_numbers(ids.distinct):
        return ids
    written = ids.distinct.filter(is_suspect := matches(ids.distinct, _MAY_BE_UNTIDY)).to_pylist()
    tidy = [unicodedata.normalize("NFC", id.strip()) for id in written]
    if not (untidy := [id for id, neat in zip(written, tidy, strict=True) if neat and id != neat]):
        return ids
    log.notes.append(
        f"Some {role} ids ({len(untidy):,}, such as {untidy[0]!a}) have outer spaces or separate "
        "accents. Each joins its other spelling if the log has one, or else stays as written."
    )
    keys = pc.replace_with_mask(ids.distinct, pa.array(is_suspect), pa.array(tidy))
    chosen = pc.coalesce(pc.index_in(keys, ids.distinct), pc.index_in(keys, keys))
    used, codes = np.unique(chosen, return_inverse=True)
    return Column(ids.distinct.take(used), codes.astype(np.int32)[ids.codes])


def _are_plain_numbers(ids: pa.Array) -> bool:
    """Such ids have one spelling only, which saves searching millions of them."""
    has_zero = pc.and_(pc.starts_with(ids, "0"), pc.not_equal(ids, "0"))
    return bool(pc.all(pc.and_not(pc.ascii_is_decimal(ids), has_zero)).as_py())


def total_rows(log: Reading, users: Column, items: Column) -> np.ndarray:
    """Marks each part's last row if it says "Total", once, where an id or a time should be."""
    marked = np.zeros(len(users.codes), dtype=bool)
    last = np.cumsum([size for _, size in log.parts if size]) - 1
    for ids in (users, items):
        says_total = matches(ids.distinct.take(ids.codes[last]), rf"^{TOTAL}\W*$")
        if count := says_total.sum():
            marked[last] |= says_total & (np.bincount(ids.codes)[ids.codes[last]] <= count)
    if "time" in log.values:
        ends = pa.array([str(log.values["time"][row].cast(pa.string())) for row in last])
        marked[last] |= matches(ends, f"^{TOTAL}")
    return marked


def drop_missing_ids(log: Reading, role: str, ids: Column, rows: RowFilter) -> int:
    """Drops the rows that name no user or no item, and returns how many ids there are."""
    if _are_plain_numbers(ids.distinct):
        return len(ids.distinct)
    column, text = log.columns[role], pc.utf8_trim_whitespace(ids.distinct)
    missing, is_word, is_na = (
        pc.is_in(text, pa.array(words)).to_numpy(zero_copy_only=False)
        for words in (NO_VALUE, NULL_WORDS, ["NA"])
    )
    others = text.filter(~(missing | is_word | is_na))
    # Guests have no id, so NULL is never a user. It may be a title or a tag, but not a code.
    if role == "user":
        missing |= is_word | (is_na & matches(others, r"^[\d.]+$").all())
    else:
        missing |= is_word & matches(others, r"^[\w-]*\d[\w-]*$").all()
    rows.drop(missing[ids.codes], f"no {role} in column {column!r}")
    real = ids.distinct.filter(~missing)
    refuse_rounded(ids.distinct.filter(ids.used(rows.kept)), f"Column {column!r} of {log.name}")
    if not _are_plain_numbers(real):
        keys = pd.Series(bare(real).dictionary_encode().indices)
        if len(alike := keys[keys.duplicated(keep=False)]):
            one, other = real.take(alike.index[alike == alike.iloc[0]][:2].to_numpy()).to_pylist()
            log.notes.append(
                f"{len(alike):,} {role} ids differ from another only in case, zeros or the like, "
                f"such as {one!a} and {other!a}. They count as different {role}s."
            )
    return len(real)
