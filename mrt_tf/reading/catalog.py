"""Reading a catalogue: each item's title and categories."""

import collections
import functools
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mrt_tf.config import LogOptions
from mrt_tf.data import demo
from mrt_tf.errors import InputError
from mrt_tf.reading import columns
from mrt_tf.reading.cells import NO_VALUE, TOTAL, nested_value, refuse_rounded
from mrt_tf.reading.formats import MOVIELENS_GENRES
from mrt_tf.reading.sources import Reading, Request, Source, read_source
from mrt_tf.reading.tables import Table

BLANK = (*NO_VALUE, "NULL", "null", "nan", "NaN", "[]", "[[]]")
NO_CATEGORY = (*BLANK, "unknown", "(no genres listed)")


def read_catalog(source: Source, options: LogOptions) -> pd.DataFrame:
    """Returns `title`, `category` ("" where missing) and the list `categories`, by item id.

    `attrs["columns"]` names the source's column for each of "title" and "category" that it has.

    An item listed twice takes the first value given in each column. `category` is the item's
    label that is rarest in the catalogue, which says most about it; a tie goes to the one listed
    last, which in a path such as "Toys > Puzzles" is the narrowest.
    """
    request = Request(
        choose_columns=functools.partial(_choose_columns, options=options),
        is_column_name=functools.partial(columns.is_column_name, options=options),
        demo=demo.catalog,
        encoding=options.catalog_encoding or options.encoding,
        encoding_flag="--catalog_encoding",
    )
    reading = read_source(source, request)
    cells = pd.DataFrame({role: values.to_pandas() for role, values in reading.values.items()})
    items = cells.pop("item")
    cells = cells.apply(
        lambda column: column.str.normalize("NFC").str.replace("\xa0", " ").str.strip()
    )
    rows = cells.mask(cells.isin(BLANK)).groupby(items, sort=False).first().fillna("")
    rows = rows[~rows.index.str.strip().isin(NO_VALUE)]
    if len(rows) and re.fullmatch(TOTAL, rows.index[-1]) and not any(rows.iloc[-1]):
        rows = rows[:-1]
    item_column = f"Column {reading.columns['item']!r} of {reading.name}"
    if len(rows) == 0:
        raise InputError(f"{item_column} has no item ids.")
    refuse_rounded(reading.values["item"], item_column)
    lists = _category_lists(rows, reading)
    catalog = rows.reindex(columns=["title"], fill_value="")
    catalog = catalog.assign(category=_rarest(lists), categories=lists)
    found = reading.columns | ({"category": "genres"} if MOVIELENS_GENRES[0] in rows else {})
    catalog.attrs["columns"] = {role: found[role] for role in catalog if role in found}
    return catalog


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
        if given := getattr(options, f"{role}_column"):
            positions[role] = columns.find(table, role, given)
        elif found := columns.usual_positions(table, role):
            positions[role] = found[0]
    if not options.category_column and (main := columns.positions_named(table, ["main_category"])):
        positions["main"] = main[0]  # Amazon gives some items nothing else.
    if set(MOVIELENS_GENRES) <= set(table.columns):
        positions |= {genre: table.columns.index(genre) for genre in MOVIELENS_GENRES}
    if len(positions) == 1:
        raise InputError(
            f"The catalogue {table.name} needs a column named title or category, or else "
            "--title_column or --category_column. "
            f"Its columns are: {columns.describe_columns(table)}."
        )
    return positions


def _category_lists(rows: pd.DataFrame, reading: Reading) -> list[list[str]]:
    if "category" not in rows:
        flags = rows.reindex(columns=MOVIELENS_GENRES, fill_value="0").to_numpy() == "1"
        return [np.compress(row[1:], MOVIELENS_GENRES[1:]).tolist() for row in flags]
    name, cells = reading.columns["category"], rows["category"]
    # A comma or a space separates categories only where the column's name says so.
    separator = r"\s" if name.endswith(":token_seq") else r"\||\s>\s"
    is_plural = columns.plain_name(name) in ("categories", "genres", "tags")
    if is_plural and cells.str.contains(",").any() and not cells.str.contains(r"\||\s>\s").any():
        separator = ","
    lists = {cell: list(dict.fromkeys(_labels(cell, separator))) for cell in cells.unique()}
    mains = rows.get("main", [""] * len(rows))
    return [lists[cell] or [main] * bool(main) for cell, main in zip(cells, mains, strict=True)]


def _labels(cell: str, separator: str) -> Iterator[str]:
    def flatten(value: object) -> Iterator[str]:
        if isinstance(value, list):
            for element in value:
                yield from flatten(element)
        elif value is not None and str(value).strip() not in NO_CATEGORY:
            yield str(value).strip()

    nested = nested_value(cell)
    return flatten(re.split(separator, cell) if nested is None else nested)


def _rarest(lists: list[list[str]]) -> list[str]:
    counts = collections.Counter(label for labels in lists for label in labels)
    return [min(reversed(labels), key=counts.__getitem__, default="") for labels in lists]
