"""Spelling typed values as the text that a CSV file would hold."""

import ast
import decimal
import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrt_tf.errors import InputError

# How a spreadsheet shows a long number. Floats that have lost digits are spelled so too.
ROUNDED = r"^-?\d([.,]\d+)?(E\+\d\d|e\+[1-9]\d)$"
TOTAL = r"(?i)\s*((grand|sub) ?)?(totals?|totale|totaal|sum|summe|gesamt\w*)\b"
# What databases and spreadsheets write for a missing value. The words could also be real ids.
NO_VALUE = ("", r"\N", "<NA>", "(null)", "<null>", "(blank)", "#N/A", "#VALUE!", "#REF!", "#NAME?")
NULL_WORDS = ("NULL", "Null", "null", "None", "NaN", "nan", "N/A", "n/a", "undefined", "(not set)")


def cell_text(value: Any) -> str:
    """Spells a Python value: "" if missing, and 7.0 as "7"."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.ndarray | tuple):
        return str(np.asarray(value, dtype=object).tolist())
    if isinstance(value, decimal.Decimal):
        text = f"{value:f}" if value.is_finite() else ""
        return text.rstrip("0").rstrip(".") if "." in text else text
    if isinstance(value, float | np.floating) and math.isfinite(value) and value == int(value):
        return str(int(value)) if abs(np.spacing(value)) <= 1 else f"{value:.5E}"
    text = str(value)
    return "" if text in ("None", "nan", "<NA>", "NaT") else text


def as_text(values: pa.Array) -> pa.Array:
    """Like `cell_text`, for a whole column."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return as_text(values.dictionary).take(values.indices).fill_null("")
    if pa.types.is_decimal(kind) and kind.scale > 0 and not _has_fractions(values):
        return as_text(values.cast(pa.decimal256(76, 0)))
    try:
        if pa.types.is_floating(kind):
            # One missing value turns a column of integers into floats: this turns them back.
            numbers = values.to_numpy(zero_copy_only=False)
            if not (np.abs(np.spacing(numbers[np.isfinite(numbers)])) > 1).any():
                return as_text(pa.array(numbers, from_pandas=True).cast(pa.int64()))
        elif not pa.types.is_decimal(kind) and not isinstance(kind, pa.BaseExtensionType):
            return values.cast(pa.string()).fill_null("")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        pass  # Arrow has no such cast, so Python spells each value.
    if pa.types.is_floating(kind):
        distinct, codes = np.unique(numbers, return_inverse=True)
        return pa.array(map(cell_text, distinct), pa.string()).take(codes)
    return pa.array(map(cell_text, values.to_pylist()), pa.string())


def _has_fractions(decimals: pa.Array) -> bool:
    return bool(pc.any(pc.not_equal(pc.trunc(decimals), decimals)).as_py())


def nested_value(text: str) -> list | dict | None:
    """The list or mapping that a cell spells, if it spells one."""
    if not text.startswith(("[", "{")):
        return None
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return None
    return value if isinstance(value, list | dict) else None


def matches(text: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def refuse_rounded(text: pa.Array | pa.ChunkedArray, where: str, pattern: str = ROUNDED) -> None:
    if len(rounded := text.filter(matches(text, pattern))):
        raise InputError(
            f"{where} has numbers such as {rounded[0].as_py()}, which have lost their last digits "
            "to a spreadsheet or to a float type. Export or load them again as text."
        )
