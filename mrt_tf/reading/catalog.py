"""Reading a catalogue: each item's title and its one category."""

import collections
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.data import demo
from mrt_tf.errors import InputError
from mrt_tf.reading import columns
from mrt_tf.reading.formats import MOVIELENS_GENRES
from mrt_tf.reading.sources import Reading, Request, Source, read_source
from mrt_tf.reading.tables import Table, nested_value

KNOWN_ENCODINGS = {"u.item": "latin-1", "movies.dat": "latin-1"}
NO_CATEGORY = ("", "unknown", "(no genres listed)")


def read_catalog(source: Source, options: LogOptions) -> pd.DataFrame:
    """Returns the text columns `title` and `category`, "" where missing, indexed by item id.

    An item listed twice keeps its first row. An item with several categories gets the one that
    is rarest in the catalogue, which says most about it; a tie goes to the one listed last,
    which in a path such as "Toys > Puzzles" is the narrowest.
    """
    file_name = Path(source).name.lower() if isinstance(source, str | os.PathLike) else ""
    known_encoding = KNOWN_ENCODINGS.get(file_name.removesuffix(".gz"))
    request = Request(
        choose_columns=functools.partial(_choose_columns, options=options),
        is_column_name=functools.partial(columns.is_column_name, options=options),
        demo=demo.catalog,
        encoding=options.catalog_encoding or known_encoding or options.encoding,
        encoding_flag="--catalog_encoding",
    )
    reading = read_source(source, request)
    rows = pd.DataFrame({role: values.to_pandas() for role, values in reading.values.items()})
    rows = rows[rows["item"].str.strip() != ""].drop_duplicates("item").set_index("item")
    if len(rows) == 0:
        raise InputError(f"Column {reading.columns['item']!r} of {reading.name} has no item ids.")
    titles = rows["title"].str.strip() if "title" in rows else ""
    categories = _rarest(_category_lists(rows, reading))
    return pd.DataFrame({"title": titles, "category": categories}, index=rows.index)


def _choose_columns(table: Table, options: LogOptions) -> dict[str, int]:
    items = (
        (table.named and columns.positions_named(table, [str(options.item_column)]))
        or columns.usual_positions(table, "item")
        or columns.positions_named(table, ["id"])
    )
    if len(items) != 1:
        raise InputError(
            f"The catalogue {table.name} needs a header with exactly one item column, named "
            f"item_id, for example. Its columns are: {columns.describe_columns(table)}."
        )
    positions = {"item": items[0]}
    for role in ("title", "category"):
        if found := columns.usual_positions(table, role):
            positions[role] = found[0]
    if set(MOVIELENS_GENRES) <= set(table.columns):
        positions |= {genre: table.columns.index(genre) for genre in MOVIELENS_GENRES}
    if len(positions) == 1:
        raise InputError(
            f"The catalogue {table.name} needs a column named title or category. "
            f"Its columns are: {columns.describe_columns(table)}."
        )
    return positions


def _category_lists(rows: pd.DataFrame, reading: Reading) -> list[list[str]]:
    if "category" not in rows:
        flags = rows.reindex(columns=MOVIELENS_GENRES, fill_value="0").to_numpy() == "1"
        return [np.compress(row, MOVIELENS_GENRES).tolist() for row in flags]
    name, cells = reading.columns["category"], rows["category"]
    # A comma or a space separates categories only where the column's name says so.
    if (
        columns.plain_name(name) in ("categories", "genres", "tags")
        and cells.str.contains(",").any()
    ):
        separator = r"\|" if cells.str.contains("|", regex=False).any() else ","
    else:
        separator = r"\s" if name.endswith(":token_seq") else r"\||\s>\s"
    lists = {cell: list(_labels(cell, separator)) for cell in cells.unique()}
    return [lists[cell] for cell in cells]


def _labels(cell: str, separator: str) -> Iterator[str]:
    def flatten(value: object) -> Iterator[str]:
        if isinstance(value, list):
            for element in value:
                yield from flatten(element)
        elif value is not None:
            yield str(value).strip()

    nested = nested_value(cell)
    return flatten(re.split(separator, cell) if nested is None else nested)


def _rarest(lists: list[list[str]]) -> list[str]:
    counts = collections.Counter(label for labels in lists for label in set(labels))
    real = ([label for label in labels if label not in NO_CATEGORY] for labels in lists)
    return [min(reversed(labels), key=counts.__getitem__, default="") for labels in real]
