"""Reading chosen columns from a file, a folder of parts, a DataFrame or a TensorFlow dataset."""

import collections
import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from mrt_tf.errors import InputError
from mrt_tf.reading import formats, frames
from mrt_tf.reading.delimited import IsColumnName
from mrt_tf.reading.files import File, find_files
from mrt_tf.reading.tables import Batches, Table, as_text

MAX_ROWS = 200_000_000

Source: TypeAlias = str | os.PathLike | pd.DataFrame


@dataclasses.dataclass(frozen=True)
class Request:
    """What to read from a source, and how.

    Attributes:
        choose_columns: Maps each role, such as "user", to its position in a table.
        is_column_name: Tells the cells of a header from other text.
        demo: Makes the table that the source "demo" stands for.
    """

    choose_columns: Callable[[Table], dict[str, int]]
    is_column_name: IsColumnName
    demo: Callable[[], pd.DataFrame]
    encoding: str
    encoding_flag: str
    format: str | None = None


@dataclasses.dataclass(frozen=True)
class Reading:
    """The chosen columns by role, and where they came from.

    `values` are text, with "" where missing, except that "time" may be integers or timestamps.
    """

    name: str
    format: str
    columns: dict[str, str]
    values: dict[str, pa.ChunkedArray]
    notes: list[str]


def read_source(source: Source, request: Request) -> Reading:
    if isinstance(source, pd.DataFrame):
        _check_row_limit(len(source), "the DataFrame")
        tables = [frames.frame_table(source, "the DataFrame", "DataFrame")]
    elif not isinstance(source, str | os.PathLike) or source == "":
        raise InputError(f"Expected a path or a pandas DataFrame, but got {source!r:.80}.")
    elif source == "demo":
        tables = [frames.frame_table(request.demo(), "demo", "the built-in synthetic shop")]
    elif isinstance(source, str) and source.startswith("tfds:"):
        tables = [frames.tfds_table(source.removeprefix("tfds:"))]
    else:
        return _read_tables(_file_tables(source, request), os.fspath(source), request)
    return _read_tables(tables, tables[0].name, request)


def _file_tables(source: str | os.PathLike, request: Request) -> Iterator[Table]:
    # Shells leave the ~ in --data=~/log.csv alone, and Path.expanduser raises on "~$log.csv".
    path = Path(os.path.expanduser(source))  # noqa: PTH111
    files = find_files(path, request.encoding, request.encoding_flag)
    _refuse_oversized(files, str(path))
    for file in files:
        with file.explaining_errors():
            table = formats.open_file(file, request.format, request.is_column_name)
        yield dataclasses.replace(table, read=functools.partial(_read_file, file, table))


def _read_file(file: File, table: Table, positions: Sequence[int]) -> Batches:
    with file.explaining_errors():
        yield from table.read(positions)


def _read_tables(tables: Iterable[Table], name: str, request: Request) -> Reading:
    parts: list[Table] = []
    columns: dict[str, str] = {}
    chunks = collections.defaultdict(list)
    rows = 0
    for table in tables:
        if not table.head:
            continue
        positions = request.choose_columns(table)
        chosen = {role: table.columns[position] for role, position in positions.items()}
        if parts and chosen != columns:
            raise InputError(
                f"The files in {name} are not parts of one table: {parts[0].name} has "
                f"{', '.join(columns.values())}, but {table.name} has {', '.join(chosen.values())}."
            )
        parts.append(table)
        columns = chosen
        for batch in table.read(list(positions.values())):
            rows += len(batch[0])
            _check_row_limit(rows, name)
            for role, values in zip(columns, batch, strict=True):
                keeps_type = role == "time" and _is_exact_time(values.type)
                chunks[role].append(values if keeps_type else as_text(values, columns[role]))
    if not rows:
        raise InputError(f"There are no rows of data in {name}: it is empty, or only a header.")
    return Reading(
        name=name,
        format=parts[0].format + (f", {len(parts)} parts" if len(parts) > 1 else ""),
        columns=columns,
        values={role: _joined(chunks[role], column) for role, column in columns.items()},
        notes=list(parts[0].notes),
    )


def _is_exact_time(kind: pa.DataType) -> bool:
    return pa.types.is_signed_integer(kind) or pa.types.is_timestamp(kind)


def _joined(chunks: list[pa.Array], column: str) -> pa.ChunkedArray:
    if len({chunk.type for chunk in chunks}) > 1:
        chunks = [as_text(chunk, column) for chunk in chunks]
    return pa.chunked_array(chunks)


def _refuse_oversized(files: list[File], name: str) -> None:
    """Counts the rows of large files first, which is far quicker than running out of memory."""
    may_be_oversized = sum(file.path.stat().st_size for file in files) > MAX_ROWS
    rows = 0
    for file in files:
        with file.explaining_errors():
            if file.first_bytes(4) == b"PAR1":
                rows += pyarrow.parquet.read_metadata(file.path).num_rows
            elif may_be_oversized:
                rows -= 1  # The header.
                with file.open_bytes() as stream:
                    while rows <= MAX_ROWS and (block := stream.read(1 << 20)):
                        rows += block.count(b"\n")
        _check_row_limit(rows, name)


def _check_row_limit(rows: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"There are more than {MAX_ROWS:,} rows in {name}, which is the limit. "
            "Keep a recent period or a sample of the users."
        )
