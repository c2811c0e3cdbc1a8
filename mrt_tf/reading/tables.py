"""The one shape that every source takes before its columns are given a meaning."""

import ast
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrt_tf.errors import InputError

HEAD_ROWS = 200
BATCH_ROWS = 50_000

Batches = Iterator[list[pa.Array]]


@dataclasses.dataclass(frozen=True)
class Table:
    """A source whose first rows have been seen and whose columns can be read on demand.

    Attributes:
        name: What messages call it.
        format: How it is read, for the summary.
        columns: The columns' names; "1", "2", ... when it has none.
        head: Its first rows, as text.
        read: Takes column positions and yields those columns, some rows at a time.
        named: Whether the columns have real names.
        ordered: Whether the order of its rows means anything.
        notes: What the user should know about how it is read.
    """

    name: str
    format: str
    columns: Sequence[str]
    head: Sequence[Sequence[str]]
    read: Callable[[Sequence[int]], Batches]
    named: bool = True
    ordered: bool = True
    notes: tuple[str, ...] = ()

    def sample(self, position: int) -> list[str]:
        """The first filled cells of a column."""
        cells = (row[position].strip() for row in self.head if position < len(row))
        return [cell for cell in cells if cell]


def numbered_columns(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def batches_of(rows: Iterable[Sequence[str]], positions: Iterable[int]) -> Batches:
    """Gathers rows of text into arrays, so that few Python strings are alive at once."""
    rows, positions = iter(rows), list(positions)
    while batch := list(itertools.islice(rows, BATCH_ROWS)):
        yield [pa.array([row[position] for row in batch], pa.string()) for position in positions]


def cell_text(value: Any) -> str:
    """Spells a Python value as a text file would: "" if missing, and 7.0 as "7"."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.ndarray | tuple):
        return str(np.asarray(value, dtype=object).tolist())
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = str(value)
    return "" if text in ("None", "nan", "<NA>", "NaT") else text


def nested_value(text: str) -> list | dict | None:
    """The list or mapping that a cell spells, if it spells one."""
    if not text.startswith(("[", "{")):
        return None
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return None
    return value if isinstance(value, list | dict) else None


def as_text(values: pa.Array, column: str) -> pa.Array:
    """Spells a typed column as text, with "" where a value is missing."""
    if pa.types.is_dictionary(values.type):
        return as_text(values.dictionary_decode(), column)
    if pa.types.is_floating(values.type):
        values = _float_text(values, column)
    elif pa.types.is_nested(values.type) or isinstance(values.type, pa.BaseExtensionType):
        values = pa.array(map(cell_text, values.to_pylist()), pa.string())
    try:
        return values.cast(pa.string()).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Column {column!r} holds {values.type} that is not text.") from error


def _float_text(values: pa.Array, column: str) -> pa.Array:
    """One missing value turns a column of integers into floats: this turns them back."""
    numbers = values.to_numpy(zero_copy_only=False)
    finite = np.isfinite(numbers)
    largest = np.abs(numbers[finite]).max(initial=0)
    if largest >= 2.0 ** (np.finfo(numbers.dtype).nmant + 1):
        raise InputError(
            f"Column {column!r} holds numbers such as {largest:.0f} as {numbers.dtype}, which has "
            "lost their last digits. Load that column as text or as integers."
        )
    whole = finite & (numbers == np.trunc(numbers))
    integers = pa.array(np.where(whole, numbers, 0).astype(np.int64))
    fractions = pa.array(numbers, mask=np.isnan(numbers))
    return pc.if_else(whole, integers.cast(pa.string()), fractions.cast(pa.string()))
