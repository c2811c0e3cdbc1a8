"""Reading chosen columns from a file, a folder of parts, a table or a TensorFlow dataset."""

import collections
import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mrt_tf.errors import InputError
from mrt_tf.reading import formats, frames
from mrt_tf.reading.archives import unpack
from mrt_tf.reading.cells import as_text
from mrt_tf.reading.delimited import IsColumnName
from mrt_tf.reading.files import File, find_files
from mrt_tf.reading.ids import is_log
from mrt_tf.reading.tables import Batches, Table

MAX_ROWS = 200_000_000
_ROW_NUMBER = r"|index|Unnamed: \d+|__index_level_\d+__"

#: A path, or anything else that `ids.is_log` accepts.
Source: TypeAlias = str | os.PathLike | pd.DataFrame | Any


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
    parts: list[tuple[Table, int]]

    def other_cells(self, rows: np.ndarray, known: Iterable[str]) -> np.ndarray:
        """Numbers the marked rows: alike where all their cells are, outside the `known` roles."""
        skipped = {self.columns.get(role) for role in known}
        texts, start = [], 0
        for table, size in self.parts:
            marked, start = rows[start : start + size], start + size
            others = sorted(
                (name, at)
                for at, name in enumerate(table.columns)
                if name not in skipped
                and not re.fullmatch(_ROW_NUMBER, name)
                and (at not in table.from_folders or name in self.columns.values())
            )
            if not others or not marked.any():
                texts.append(pa.repeat("", int(marked.sum())))
                continue
            for batch in table.read([at for _, at in others]):
                mask, marked = np.split(marked, [len(batch[0])])
                cells = [as_text(column.filter(mask)) for column in batch]
                texts.append(pc.binary_join_element_wise(*cells, "\0"))
        return np.concatenate(
            [chunk.indices for chunk in pa.chunked_array(texts).dictionary_encode().chunks]
        )


def read_source(source: Source, request: Request) -> Reading:
    if not is_log(source) and not isinstance(source, dict):
        raise InputError(f"Expected a path or a table, but got {source!r:.80}.")
    if not isinstance(source, str | os.PathLike):
        table = frames.memory_table(source)
    elif source == "":
        raise InputError("Expected a path or a table, but got ''.")
    elif source == "demo":
        table = frames.frame_table(request.demo(), "demo", "the built-in synthetic shop")
    elif isinstance(source, str) and source.startswith("tfds:"):
        table = frames.tfds_table(source.removeprefix("tfds:"))
    else:
        files = find_files(source, request.encoding, request.encoding_flag)
        _refuse_oversized(files, os.fspath(source))
        tables = (_only_table(file, request) for file in files)
        return _read_tables(tables, os.fspath(source), request)
    return _read_tables([table], table.name, request)


def _only_table(file: File, request: Request) -> Table:
    """The file's table or, of an archive's or a workbook's, the one with the wanted columns."""
    members = unpack(file)
    if len(members) == 1:
        return _table(members[0], request)
    tables, faults = [], []
    for member in members:
        try:
            table = _table(member, request)
            request.choose_columns(table)
            # Any two words on a line would pass for a pair.
            tables += [table] if table.head and not table.format.startswith("pairs") else []
        except InputError as fault:
            faults.append((pa.input_stream(member.content).size(), str(fault)))
    if not tables and faults:
        raise InputError(max(faults)[1])
    if len(tables) != 1:
        names = ", ".join(map(str, [table.name for table in tables] or members))
        raise InputError(f"Several tables could be meant: {names}. Save one as a file of its own.")
    note = f"Only {tables[0].name} has the columns needed, so the rest is not read."
    return dataclasses.replace(tables[0], notes=(note, *tables[0].notes))


def _table(file: File, request: Request) -> Table:
    def read(positions: Sequence[int]) -> Batches:
        with file.explaining_errors():
            yield from table.read(positions)

    with file.explaining_errors():
        table = formats.open_file(file, request.format, request.is_column_name)
    return dataclasses.replace(table, read=read).with_folder_values(file.folder_values)


def _read_tables(tables: Iterable[Table], name: str, request: Request) -> Reading:
    parts: list[tuple[Table, int]] = []
    columns: dict[str, str] = {}
    chunks = collections.defaultdict(list)
    rows = 0
    for table in filter(lambda table: table.head, tables):
        positions = request.choose_columns(table)
        chosen = {role: table.columns[position] for role, position in positions.items()}
        if parts and chosen != columns:
            raise InputError(
                f"The files in {name} are not parts of one table: {parts[0][0].name} has "
                f"{', '.join(columns.values())}, but {table.name} has {', '.join(chosen.values())}."
            )
        columns, start = chosen, rows
        for batch in table.read(list(positions.values())):
            rows += len(batch[0])
            _check_row_limit(rows, name)
            for role, values in zip(columns, batch, strict=True):
                keeps_type = role == "time" and _is_exact_time(values.type)
                chunks[role].append(values if keeps_type else as_text(values))
        parts.append((table, rows - start))
    if not rows:
        raise InputError(f"There are no rows of data in {name}: it is empty, or only a header.")
    first, _ = parts[0]
    format = first.format + (f", {len(parts)} parts" if len(parts) > 1 else "")
    values = {role: _joined(chunks[role]) for role in columns}
    return Reading(name, format, columns, values, list(first.notes), parts)


def _is_exact_time(kind: pa.DataType) -> bool:
    return pa.types.is_signed_integer(kind) or pa.types.is_timestamp(kind)


def _joined(chunks: list[pa.Array]) -> pa.ChunkedArray:
    is_uniform = len({chunk.type for chunk in chunks}) == 1
    return pa.chunked_array(chunks if is_uniform else list(map(as_text, chunks)))


def _refuse_oversized(files: list[File], name: str) -> None:
    """Counts the rows of large files first, which is far quicker than running out of memory."""
    may_be_oversized = sum(Path(file.name).stat().st_size for file in files) > MAX_ROWS
    rows = 0
    for file in files:
        with file.explaining_errors():
            if file.first_bytes(4) == b"PAR1":
                with frames.open_parquet(file) as parquet:
                    rows += parquet.metadata.num_rows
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
