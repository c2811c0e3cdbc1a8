"""Sources whose columns already have types: tables in memory, Parquet, TensorFlow Datasets."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from mrt_tf.errors import InputError
from mrt_tf.reading.cells import as_text, cell_text
from mrt_tf.reading.files import File
from mrt_tf.reading.tables import BATCH_ROWS, HEAD_ROWS, Batches, Table, numbered_columns
from mrt_tf.runtime import start_tensorflow


def memory_table(source: Any) -> Table:
    """A table of pandas, Polars or Arrow, a list of rows with named fields, or a dict of lists."""
    if isinstance(source, pd.DataFrame):
        return frame_table(source, "the DataFrame", "DataFrame")
    for step in ("collect", "to_arrow", "read_all"):
        source = getattr(source, step)() if hasattr(source, step) else source
    if isinstance(source, pa.Table | pa.RecordBatch):
        table = pa.table(source)
        return _arrow_table(
            "the table",
            "Arrow",
            table.column_names,
            lambda at, rows: table.select(at).to_batches(rows),
        )
    try:
        # As objects, or one missing value would round large integers.
        frame = pd.DataFrame(source, dtype=None if hasattr(source, "dtype") else object)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot make a table of {source!r:.60}: {error}") from error
    return frame_table(frame, "the table", "Python values")


def frame_table(frame: pd.DataFrame, name: str, format: str) -> Table:
    if any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex):
        repeats_columns = all(level in frame.columns for level in frame.index.names)
        frame = frame.reset_index(drop=repeats_columns, allow_duplicates=True)
    named = not pd.api.types.is_integer_dtype(frame.columns)
    columns = list(map(str, frame.columns)) if named else numbered_columns(frame.shape[1])

    def read(positions: Sequence[int]) -> Batches:
        for start in range(0, len(frame), BATCH_ROWS):
            rows = frame.iloc[start : start + BATCH_ROWS]
            yield [_to_arrow(rows.iloc[:, position]) for position in positions]

    head = [list(map(cell_text, row)) for row in frame.head(HEAD_ROWS).to_numpy(dtype=object)]
    return Table(name, format, columns, head, read, named=named)


def open_parquet(file: File) -> pyarrow.parquet.ParquetFile:
    # In nanoseconds, Spark's far-off dates would wrap round.
    return pyarrow.parquet.ParquetFile(file.content, coerce_int96_timestamp_unit="us")


def parquet_table(file: File) -> Table:
    with open_parquet(file) as parquet:
        columns = parquet.schema_arrow.names

    def batches(positions: Sequence[int], rows: int) -> Iterator[pa.RecordBatch]:
        wanted = [columns[position] for position in positions]
        with open_parquet(file) as parquet:
            for batch in parquet.iter_batches(rows, columns=set(wanted)):
                yield batch.select(wanted)

    return _arrow_table(str(file), "parquet", columns, batches)


def _arrow_table(
    name: str,
    format: str,
    columns: list[str],
    batches: Callable[[Sequence[int], int], Iterable[pa.RecordBatch]],
) -> Table:
    def read(positions: Sequence[int]) -> Batches:
        return (batch.columns for batch in batches(positions, BATCH_ROWS))

    first = next(filter(len, batches(range(len(columns)), HEAD_ROWS)), None)
    cells = [as_text(column).to_pylist() for column in first.columns] if first else []
    return Table(name, format, columns, list(zip(*cells, strict=True)), read)


def tfds_table(name: str) -> Table:
    """All splits of a TensorFlow dataset, which is downloaded and prepared if need be."""
    start_tensorflow()
    import tensorflow as tf
    import tensorflow_datasets as tfds

    try:
        with contextlib.redirect_stdout(sys.stderr):
            builder = tfds.builder(name)
            config = tfds.download.DownloadConfig(
                manual_dir=os.environ.get("MRT_DATA_DIR"), try_download_gcs=False
            )
            builder.download_and_prepare(download_config=config)
        tensors = tfds.core.utils.flatten_nest_dict(builder.info.features.get_tensor_info())
        columns: dict[str, list] = {key: [] for key in tensors if tensors[key].shape == ()}
        # tf.data would start the runtime, and a cluster can only be set up before that.
        for path in (path for split in builder.info.splits.values() for path in split.filepaths):
            for record in tf.compat.v1.io.tf_record_iterator(os.fspath(path)):
                features = tf.train.Example.FromString(record).features.feature
                for key, values in columns.items():
                    values.extend(getattr(features[key], features[key].WhichOneof("kind")).value)
        frame = pd.DataFrame(columns)
    except Exception as error:  # A wrong name, network or checksum each raises its own class.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"TensorFlow Datasets cannot provide {name!r}: {cause}") from error
    return dataclasses.replace(frame_table(frame, f"tfds:{name}", "tfds"), ordered=False)


def _to_arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype | pd.SparseDtype):
        column = column.astype(object)
    if column.dtype.kind in "Sc" or column.dtype == object:
        # Left to itself, Arrow rejects mixed types and rounds large integers beside floats.
        return pa.array(map(cell_text, column.to_numpy()), pa.string())
    values = pa.array(column)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
