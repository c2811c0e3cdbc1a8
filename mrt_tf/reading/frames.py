"""Sources whose columns already have types: DataFrames, Parquet and TensorFlow Datasets."""

import dataclasses
import os
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from mrt_tf.errors import InputError
from mrt_tf.reading.files import File
from mrt_tf.reading.tables import BATCH_ROWS, HEAD_ROWS, Batches, Table, cell_text, numbered_columns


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


def parquet_table(file: File) -> Table:
    with pyarrow.parquet.ParquetFile(file.path) as parquet:
        columns = parquet.schema_arrow.names
        first = next(parquet.iter_batches(HEAD_ROWS), None)

    def read(positions: Sequence[int]) -> Batches:
        wanted = [columns[position] for position in positions]
        with pyarrow.parquet.ParquetFile(file.path) as parquet:
            for batch in parquet.iter_batches(BATCH_ROWS, columns=wanted):
                yield [batch[name] for name in wanted]

    head = [list(map(cell_text, row.values())) for row in first.to_pylist()] if first else []
    return Table(str(file), "parquet", columns, head, read)


def tfds_table(name: str) -> Table:
    """All splits of a TensorFlow dataset, which is downloaded and prepared if need be."""
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(name)
        config = tfds.download.DownloadConfig(
            manual_dir=os.environ.get("MRT_DATA_DIR"), try_download_gcs=False
        )
        builder.download_and_prepare(download_config=config)
    except Exception as error:  # A wrong name, network or checksum each raises its own class.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"TensorFlow Datasets cannot provide {name!r}: {cause}") from error

    features = builder.info.features
    scalars = [key for key, feature in features.items() if feature.shape == ()]
    examples = builder.as_dataset(split="all").map(lambda row: {key: row[key] for key in scalars})
    batches = map(pd.DataFrame, tfds.as_numpy(examples.batch(BATCH_ROWS)))
    table = frame_table(pd.concat(batches, ignore_index=True), f"tfds:{name}", "tfds")
    return dataclasses.replace(table, ordered=False)


def _to_arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype | pd.SparseDtype):
        column = column.astype(object)
    if column.dtype.kind in "Sc" or column.dtype == object:
        # Left to itself, Arrow rejects mixed types and rounds large integers beside floats.
        return pa.array(map(cell_text, column.to_numpy()), pa.string())
    values = pa.array(column)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
