"""The one way in for ids, so that an id means the same in a log, a history and a filter."""

import decimal
import numbers
import os
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mrt_tf.errors import InputError
from mrt_tf.reading.cells import cell_text, refuse_rounded
from mrt_tf.reading.columns import USUAL_NAMES, plain_name

_SCALARS = (str, bytes, numbers.Real, decimal.Decimal, uuid.UUID)


def to_id(value: Any, what: str = "id") -> str:
    """Spells one id as the log reader does: b"7", 7 and the float 7.0 are all "7"."""
    value = _unwrapped(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if not isinstance(value, _SCALARS) or isinstance(value, bool):
        raise InputError(f"In the {what}, {value!r:.60} is not an id: ids are text or numbers.")
    text = cell_text(value)
    if not isinstance(value, str | bytes | int):
        if not text:
            raise InputError(f"In the {what}, {value!r} is a missing value, not an id.")
        if "E" in text:
            refuse_rounded(pa.array([text]), f"The {what}")
    return text


def to_ids(values: Any, what: str = "list of ids") -> list[str]:
    """Takes ids from any flat container, a one-column table or a one-row tensor.

    "" is the SavedModel's padding, and is left out.
    """
    has_columns = hasattr(values, "columns") and len(values.columns) > 1
    values = _unwrapped(values)
    if isinstance(values, np.ndarray):
        if has_columns or sum(size > 1 for size in values.shape) > 1:
            raise InputError(f"The {what} must be one column; got the shape {values.shape}.")
        values = values.ravel()
    if isinstance(values, str | bytes | bytearray | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"Expected a list of ids for the {what}; got {values!r:.60}.")
    return [text for value in values if (text := to_id(value, what))]


def to_histories(histories: Any) -> dict[Any, list[str]]:
    """Maps each user's key, or each history's position, to its item ids."""
    if not isinstance(histories, Mapping | pd.Series):
        histories = _unwrapped(histories)
        if not isinstance(histories, Iterable) or getattr(histories, "ndim", 1) == 0:
            raise InputError(f"Expected lists of item ids, or a log; got {histories!r:.60}.")
        histories = dict(enumerate(histories))
    by_user = {user: to_ids(history, "history") for user, history in histories.items()}
    if len(by_user) < len(histories):
        raise InputError("A user has several histories: their index has repeats.")
    return by_user


def is_log(source: Any) -> bool:
    """Tells a path, a table, or a list of rows with named fields from lists of histories."""
    if isinstance(source, Mapping):
        names = {plain_name(key) for key in source if isinstance(key, str)}
        return all(names & frozenset().union(*USUAL_NAMES[role]) for role in ("user", "item"))
    if isinstance(source, list | tuple):
        return bool(source) and (isinstance(source[0], Mapping) or hasattr(source[0], "_fields"))
    if isinstance(source, np.ndarray):
        return bool(source.dtype.names)
    table_marks = ("columns", "read_all")
    return isinstance(source, str | os.PathLike) or any(
        hasattr(type(source), mark) for mark in table_marks
    )


def respelled(unknown: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """Maps each id that is not known, but is a known id in another spelling, to that id."""
    asked = _text_array(unknown)
    if not len(asked):
        return {}
    theirs = _text_array(known)
    asked = asked.filter(pc.invert(pc.is_in(asked, theirs.filter(pc.is_in(theirs, asked)))))
    if not len(asked):
        return {}
    keys, their_keys = bare(asked), bare(theirs)
    near = pc.is_in(their_keys, keys)
    twins = theirs.filter(near).take(pc.index_in(keys, their_keys.filter(near)))
    found = asked.filter(twins.is_valid())
    return dict(zip(found.to_pylist(), twins.drop_null().to_pylist(), strict=True))


def refuse_respelled(unknown: Iterable[str], known: Iterable[str], what: str) -> None:
    """Raises if an id is a known one in another spelling, or a number that was rounded."""
    asked = _text_array(unknown)
    if twins := respelled(asked, known):
        given, meant = next(iter(twins.items()))
        more = f" (and so are {len(twins) - 1:,} more)" if len(twins) > 1 else ""
        raise InputError(
            f"In the {what}, {given!a} is the known id {meant!a} in another spelling{more}. "
            "Ids are text: keep their zeros, decimals, spaces and case as in the training log."
        )
    refuse_rounded(asked, f"The {what}")


def _unwrapped(value: Any) -> Any:
    """Turns tensors and the containers of pandas, Polars and Arrow into NumPy's or Python's."""
    if isinstance(value, _SCALARS):
        return value.item() if isinstance(value, np.str_) else value
    if isinstance(value, pa.Table | pa.RecordBatch):
        value = value.to_pandas()
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return value.to_numpy(zero_copy_only=False)
    for method in ("to_numpy", "numpy"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def _text_array(ids: Iterable[str]) -> pa.Array:
    array = ids if isinstance(ids, pa.Array) else pa.array(ids, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def bare(ids: pa.Array) -> pa.Array:
    """What is left of ids without all that spreadsheets, parsers and typists change."""
    ids = pc.utf8_lower(pc.utf8_normalize(ids, "NFKD"))
    ids = pc.utf8_rtrim(pc.utf8_trim(ids, " \t\r\n'\"\u200b\ufeff"), ".")
    has_exponent = pc.match_substring_regex(ids, r"^\d+(\.\d+)?e[+-]?\d\d?$")
    in_full = [f"{decimal.Decimal(text):f}" for text in ids.filter(has_exponent).to_pylist()]
    ids = pc.replace_with_mask(ids, has_exponent, pa.array(in_full, ids.type))
    has_fraction = pc.match_substring_regex(ids, r"^-?\d+\.\d*$")
    ids = pc.if_else(has_fraction, pc.utf8_rtrim(pc.utf8_rtrim(ids, "0"), "."), ids)
    unpadded = pc.utf8_lpad(pc.utf8_ltrim(ids, "+0"), 1, "0")
    return pc.if_else(pc.match_substring_regex(ids, r"^\+?\d+$"), unpadded, ids)
