"""The table of formats: which one a file is in, and how each is opened."""

import dataclasses
import itertools
import re
from collections.abc import Callable

from mrt_tf.errors import InputError
from mrt_tf.reading import delimited, frames, records
from mrt_tf.reading.files import File
from mrt_tf.reading.tables import Table

# fmt: off
MOVIELENS_GENRES = (
    "unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary",
    "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi",
    "Thriller", "War", "Western",
)
# fmt: on


@dataclasses.dataclass(frozen=True)
class Delimited:
    """A format with one row a line.

    Attributes:
        columns: The columns that it implies when the file has no header.
        row: A pattern that tells its rows, with their separator, from other headerless rows.
    """

    columns: tuple[str, ...] = ()
    row: str | None = None


FORMATS: dict[str, Delimited | Callable[[File], Table]] = {
    "csv": Delimited(),
    "tsv": Delimited(),
    "recbole": Delimited(),
    "pairs": Delimited(("user", "item"), r"[^\s,;|]*[\s,;|][^\s,;|]*"),
    "movielens": Delimited(
        ("user", "item", "rating", "timestamp"),
        r"(\d+\t\d+\t|[^:]+::[^:]+::)(\d|10)(\.\d+)?(\t|::)\d{9,13}",
    ),
    # Nothing in these two tells one from the other, so neither is ever assumed.
    "amazon-2014": Delimited(("user", "item", "rating", "timestamp")),
    "amazon-2018": Delimited(("item", "user", "rating", "timestamp")),
    "movies.dat": Delimited(("item", "title", "genres"), r"\d+::.*\D.*::\D*"),
    "u.item": Delimited(
        ("item", "title", "released", "video", "url", *MOVIELENS_GENRES), r"\d+\|.*(\|[01]){19}"
    ),
    "sequences": delimited.sequences_table,
    "jsonl": records.json_lines_table,
    "json": records.json_array_table,
    "python": records.python_lines_table,
    "parquet": frames.parquet_table,
}

RECORD_OPENINGS = {r"\{\s*'": "python", r'\{\s*["}]': "jsonl", r"\[\s*[{\]]": "json"}

UNREADABLE_OPENINGS = {
    b"\xfd7zXZ": "compressed with xz. Unpack it",
    b"SQLite format": "an SQLite database. Export the table as CSV",
}


def open_file(file: File, format: str | None, is_column_name: delimited.IsColumnName) -> Table:
    """Opens a file in the format given, or else the one that its contents show."""
    format = format.lower() if format else _format_of_opening(file)
    if format is not None and format not in FORMATS:
        raise InputError(f"--format={format} is unknown. Choose from: {', '.join(FORMATS)}.")
    reader = FORMATS[format or "csv"]
    if isinstance(reader, Delimited):
        layout = delimited.find_layout(file, is_column_name)
        format = format or _format_of_layout(layout)
        reader = FORMATS[format]
        if isinstance(reader, Delimited):
            return delimited.delimited_table(file, layout, format, reader.columns)
    return reader(file)


def _format_of_opening(file: File) -> str | None:
    opening = file.first_bytes(16)
    if opening.startswith(b"PAR1"):
        return "parquet"
    for signature, what in UNREADABLE_OPENINGS.items():
        if opening.startswith(signature):
            raise InputError(f"{file} is {what}.")
    text = "".join(itertools.islice(filter(str.strip, file.lines()), 2)).lstrip()
    return next((name for start, name in RECORD_OPENINGS.items() if re.match(start, text)), None)


def _format_of_layout(layout: delimited.Layout) -> str:
    if layout.is_recbole:
        return "recbole"
    if not layout.header:
        if _has_one_line_a_user(layout):
            return "sequences"
        width, filled = layout.width, layout.filled_width
        lines = [layout.separator.join(row[:filled]) for row in layout.head if len(row) == width]
        for name, format in FORMATS.items():
            pattern = format.row if isinstance(format, Delimited) else None
            if pattern and lines and all(re.fullmatch(pattern, line) for line in lines):
                return name
    return "tsv" if layout.separator == "\t" else "csv"


def _has_one_line_a_user(layout: delimited.Layout) -> bool:
    users = [row[0] for row in layout.head]
    return (
        layout.separator == delimited.SPACES
        and layout.regularity < 1
        and layout.width > 1
        and len(set(users)) == len(users)
        # Prose has uneven lines too.
        and all(re.search(r"\d", user) for user in users)
    )
