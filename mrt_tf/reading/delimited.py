"""Text with one row a line: finding its separator and header, and reading its columns."""

import collections
import csv
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mrt_tf.errors import InputError
from mrt_tf.reading.files import File
from mrt_tf.reading.tables import HEAD_ROWS, Batches, Table, batches_of, numbered_columns

SEPARATORS = {"::": "'::'", "\t": "tabs", ",": "commas", ";": "semicolons", "|": "'|'"}
SPACES = " "
MAX_TITLE_ROWS = 30
# Also the longest row that can be read.
BLOCK_BYTES = 4 << 20

IsColumnName = Callable[[str], bool]


@dataclasses.dataclass(frozen=True)
class Layout:
    """How a text file is arranged.

    Attributes:
        separator: What lies between cells; `SPACES` is any run of white space.
        header: The column names, if the file gives them.
        skipped_lines: How many lines come before the first row of data.
        titles: How many filled rows come before the header.
        head: The first rows of data.
    """

    separator: str
    header: list[str] | None
    skipped_lines: int
    titles: int
    head: list[list[str]]

    @property
    def width(self) -> int:
        widths = collections.Counter(map(len, self.head))
        return len(self.header) if self.header else max(widths, key=widths.__getitem__, default=0)

    @property
    def filled_width(self) -> int:
        """The width without the empty columns that a separator at each line's end makes."""
        filled = (at for row in self.head for at, cell in enumerate(row[: self.width]) if cell)
        return max(filled, default=0) + 1

    @property
    def regularity(self) -> float:
        """The share of rows that the separator cuts into the usual number of cells."""
        regular = sum(len(row) == self.width > 1 for row in self.head)
        return regular / max(len(self.head), 1)

    @property
    def is_recbole(self) -> bool:
        return all(re.search(r":(token|float)(_seq)?$", name) for name in self.header or [""])


def find_layout(file: File, is_column_name: IsColumnName) -> Layout:
    """Picks the separator that reveals known column names, or else the most regular rows."""
    lines = list(itertools.islice(file.lines(), HEAD_ROWS))
    # The csv module refuses cells above 128 KB, which a wrong separator can easily make.
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines))))

    def evidence(layout: Layout) -> tuple[bool, float, int]:
        names = sum(map(is_column_name, layout.header or []))
        return names > 1, layout.regularity, layout.width

    best = max((_layout(lines, mark, is_column_name) for mark in SEPARATORS), key=evidence)
    has_names, regularity, _ = evidence(best)
    # Spaces come last, because dates and titles hold them too.
    return best if has_names or regularity > 0.5 else _layout(lines, SPACES, is_column_name)


def delimited_table(file: File, layout: Layout, format: str, names: Sequence[str] = ()) -> Table:
    """`names` are the columns that the format implies, for a file with no header."""
    if names and not layout.header and len(names) != layout.filled_width:
        raise InputError(
            f"{file} is not in the {format} format, which has {len(names)} columns "
            f"({', '.join(names)}): it has {layout.filled_width}. Check --format."
        )
    columns = layout.header or names
    description = f"{format}, separated by {SEPARATORS.get(layout.separator, 'spaces')}"
    return Table(
        name=str(file),
        format=description if layout.header else f"{description}, no header",
        columns=[name.strip() for name in columns] or numbered_columns(layout.width),
        head=layout.head,
        read=functools.partial(_read_columns, file, layout),
        named=bool(columns),
        notes=(f"Rows skipped above the header: {layout.titles}.",) if layout.titles else (),
    )


def sequences_table(file: File) -> Table:
    """Reads lines of `user item item ...` as one row an event."""

    def events() -> Iterator[tuple[str, str]]:
        for user, *items in filter(None, map(str.split, file.lines())):
            yield from ((user, item) for item in items or [""])

    def read(positions: Sequence[int]) -> Batches:
        return batches_of(events(), positions)

    head = list(itertools.islice(events(), HEAD_ROWS))
    return Table(str(file), "sequences, one line a user", ("user", "item"), head, read)


def _rows(lines: Iterable[str], separator: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Yields each filled row with the number of its last line."""
    rows: Iterable[tuple[int, list[str]]]
    if separator == "::":
        rows = enumerate((line.rstrip("\n").split(separator) for line in lines), start=1)
    else:
        if separator == SPACES:
            lines = (line.replace("\t", " ").strip() for line in lines)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        rows = ((reader.line_num, row) for row in reader)
    return ((number, row) for number, row in rows if "".join(row).strip())


def _layout(lines: list[str], separator: str, is_column_name: IsColumnName) -> Layout:
    numbered = list(_rows(lines, separator, strict=False))
    rows = [row for _, row in numbered]
    at = _header_position(rows, is_column_name)
    if at is None:
        return Layout(separator, None, 0, 0, rows)
    return Layout(separator, rows[at], numbered[at][0], at, rows[at + 1 :])


def _header_position(rows: list[list[str]], is_column_name: IsColumnName) -> int | None:
    """The row with the most known names, or a first row of words above rows with digits."""

    def known_names(row: list[str]) -> int:
        is_data = len(row) < 2 or row[0].isdigit()
        return 0 if is_data else len(set(filter(is_column_name, row)))

    def has_digits(row: list[str]) -> bool:
        return bool(re.search(r"\d", "".join(row)))

    counts = [known_names(row) for row in rows[:MAX_TITLE_ROWS]]
    if max(counts, default=0) > 1:
        return counts.index(max(counts))
    # One known name may be chance, such as an item called "book", so it needs other evidence.
    for at, (row, below) in enumerate(itertools.pairwise(rows[:MAX_TITLE_ROWS])):
        if len(row) == len(below) > 1:
            is_words = not has_digits(row) and all(map(has_digits, rows[at + 1 :]))
            return at if is_words or (counts[at] and not has_digits(row)) else None
    return None


def _read_columns(file: File, layout: Layout, positions: Sequence[int]) -> Batches:
    # Arrow is ten times faster than Python, but knows only plain one-character separators.
    is_plain = layout.separator not in ("::", SPACES) and not _is_padded(file, layout)
    read = _read_with_arrow if is_plain else _read_with_python
    names = [layout.header[position] if layout.header else "" for position in positions]
    for batch in read(file, layout, positions):
        # Spreadsheets leave rows of bare separators, and joined files repeat their header.
        is_noise = pc.or_(_rows_equal(batch, [""] * len(batch)), _rows_equal(batch, names))
        if is_noise.true_count:
            batch = [column.filter(pc.invert(is_noise)) for column in batch]
        yield batch


def _rows_equal(batch: list[pa.Array], cells: list[str]) -> pa.Array:
    return functools.reduce(pc.and_, map(pc.equal, batch, cells))


def _is_padded(file: File, layout: Layout) -> bool:
    """Whether the first rows put a space after their separators, as people do when typing."""
    start = layout.skipped_lines
    lines = [line for line in itertools.islice(file.lines(), start, start + 20) if line.strip()]
    mark = layout.separator
    return all(line.count(mark + " ") >= layout.width - 1 for line in lines if mark in line)


def _read_with_python(file: File, layout: Layout, positions: Sequence[int]) -> Batches:
    def checked_rows() -> Iterator[list[str]]:
        width = layout.width
        for number, row in _rows(file.lines(), layout.separator, strict=True):
            if number <= layout.skipped_lines:
                continue
            if len(row) != width:
                raise _irregular_row(file, layout, layout.separator.join(row), len(row))
            yield row

    for batch in batches_of(checked_rows(), positions):
        yield [pc.ascii_trim_whitespace(column) for column in batch]


def _read_with_arrow(file: File, layout: Layout, positions: Sequence[int]) -> Batches:
    names = numbered_columns(layout.width)
    wanted = [names[position] for position in positions]
    irregular = []

    def on_irregular_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(layout.separator, "").strip():
            return "skip"
        irregular.append(row)
        return "error"

    last_cell = ""
    try:
        with pyarrow.csv.open_csv(
            file.open_utf8(),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=layout.skipped_lines, block_size=BLOCK_BYTES
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                quote_char=False if layout.is_recbole else '"',
                newlines_in_values=True,
                invalid_row_handler=on_irregular_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=sorted({*wanted, names[-1]}),
            ),
        ) as reader:
            for batch in filter(len, reader):
                last_cell = batch[names[-1]][-1].as_py()
                yield [batch[name] for name in wanted]
    except pa.ArrowInvalid as error:
        if not irregular:
            raise
        row = irregular[0]
        raise _irregular_row(file, layout, row.text, row.actual_columns) from error
    # Arrow lets an unclosed quote in the last column swallow the rest of the file.
    if last_cell.endswith(("\n", "\r")):
        raise InputError(f"In {file}, the quote before {last_cell[:60]!r} is never closed.")


def _irregular_row(file: File, layout: Layout, text: str, cells: int) -> InputError:
    return InputError(
        f"In {file}, rows should have {layout.width} cells, but {text[:100]!r} has {cells}. "
        "Mend or remove that line; a cell that holds the separator needs double quotes."
    )
