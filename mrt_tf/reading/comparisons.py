"""The comparisons of --where. They are parsed, and never run as code."""

import dataclasses
import operator
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mrt_tf.errors import InputError
from mrt_tf.reading import columns
from mrt_tf.reading.cells import matches
from mrt_tf.reading.tables import Table
from mrt_tf.reading.times import DAY, is_missing, parse_times

_ORDERS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(
    r"""\s*([^<>=!]+?)\s*(==|!=|<>|>=|<=|=|>|<)\s*(?:"([^"]*)"|'([^']*)'|([^<>=]*?))\s*"""
)
# A comma is a decimal point, except that "1,000" could be either.
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+|\d+,(\d{1,2}|\d{4,}))([eE][+-]?\d+)?$"


@dataclasses.dataclass(frozen=True)
class Comparison:
    text: str
    column: str
    sign: str
    value: str

    @classmethod
    def parse(cls, text: str) -> "Comparison":
        if not (parts := _FORM.fullmatch(text)):
            raise InputError(
                f'--where={text!r} is not one comparison, such as "rating>=4" or '
                '"country==France". Put it in quotes, and repeat the flag for each comparison.'
            )
        column, sign, *values = parts.groups(default="")
        return cls(text, column.strip("\"'`"), sign, "".join(values))

    def position(self, table: Table) -> int:
        if len(found := columns.given_positions(table, self.column)) != 1:
            raise InputError(
                f"--where={self.text!r} needs one column {self.column!r}, but the columns of "
                f"{table.name} are: {columns.describe_columns(table)}."
            )
        return found[0]

    def holds(self, cells: pa.Array, date_order: str | None, usual_order: str | None) -> np.ndarray:
        """Marks the cells that pass. A missing one is neither greater nor less than anything."""
        cells, value = pc.utf8_trim_whitespace(cells), pa.array([self.value.strip()])
        if self.sign not in _ORDERS:
            is_equal = pc.is_in(_plain(cells), _plain(value)).to_numpy(zero_copy_only=False)
            return is_equal ^ (self.sign in ("!=", "<>"))
        passed = ~is_missing(pa.chunked_array([cells]))
        if passed.any():
            try:
                left, right = self._sides(cells.filter(passed), value, date_order, usual_order)
            except InputError as error:
                raise InputError(f"In --where={self.text!r}: {error}") from error
            passed[passed] = _ORDERS[self.sign](left, right)
        return passed

    def _sides(
        self, cells: pa.Array, value: pa.Array, date_order: str | None, usual_order: str | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if matches(value, _NUMBER)[0]:
            if len(others := cells.filter(~matches(cells, _NUMBER))):
                raise InputError(f"the column holds {others[0].as_py()!r}, which is not a number.")
            return _numbers(cells), _numbers(value)
        limit = parse_times(pa.chunked_array([value]), None, date_order or usual_order).nanoseconds
        times = parse_times(pa.chunked_array([cells]), date_order, usual_order)
        if not times.is_calendar:
            raise InputError("the column does not hold dates.")
        # A day without a clock stands for all of that day.
        return times.nanoseconds // (unit := 1 if ":" in self.value else DAY), limit // unit


def _plain(text: pa.Array) -> pa.Array:
    """Drops case and needless decimals, so that "5.0" equals "5"."""
    whole = pc.replace_substring_regex(pc.utf8_lower(text), r"^(-?\d+)[.,]0{1,2}$", r"\1")
    return pc.replace_substring_regex(whole, r"^(-?\d+\.\d*[1-9])0+$|^(-?\d+)\.0+$", r"\1\2")


def _numbers(text: pa.Array) -> np.ndarray:
    return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy()
