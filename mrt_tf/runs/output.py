"""Streaming recommendations to a file."""

import itertools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from mrt_tf.errors import InputError
from mrt_tf.reading.cells import cell_text
from mrt_tf.runs.atomic import atomically

# What a spreadsheet would run. An id such as "-x_1" or "+4420" calls nothing, and stays as it is.
_FORMULA = r"^(\s*[=@]|[\t\r]|\s*[+-].*[^\w.-])"


def write_csv(frames: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    for index, frame in enumerate(frames):
        if index == 0:
            file.write(",".join(frame.columns).encode() + b"\n")
        columns = {
            name: pa.array(column)
            if pd.api.types.is_numeric_dtype(column)
            else pc.replace_substring_regex(pa.array(column, pa.string()), _FORMULA, r"'\1")
            for name, column in frame.items()
        }
        csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=False))


def _write_json_lines(frames: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    for frame in filter(len, frames):
        file.write(frame.to_json(orient="records", lines=True, force_ascii=False).encode())


def _write_parquet(frames: Iterable[pd.DataFrame], file: BinaryIO) -> None:
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames)
    first = next(tables)
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


_WRITERS = {".csv": write_csv, ".jsonl": _write_json_lines, ".parquet": _write_parquet}


def _with_one_kind_of_user(frame: pd.DataFrame) -> pd.DataFrame:
    """A column of a file has one type, and a dict's keys may have several."""
    mixed = frame["user"].dtype == object
    return frame.assign(user=frame["user"].map(cell_text).astype("string")) if mixed else frame


def writer_for(path: Path) -> Callable[[Iterable[pd.DataFrame]], None]:
    """Checks the name now, and returns a function that writes frames one after another."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"--output must end in {', '.join(_WRITERS)}; got {path}.")

    def write(frames: Iterable[pd.DataFrame]) -> None:
        with atomically(path) as partial, partial.open("wb") as file:
            _WRITERS[path.suffix.lower()](map(_with_one_kind_of_user, frames), file)

    return write
