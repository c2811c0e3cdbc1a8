"""Text with one row a line: finding its separator and header, and reading its columns."""

import collections
import contextlib
import csv
import dataclasses
import functools
import io
import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mrt_tf.errors import InputError
from mrt_tf.reading.cells import TOTAL, matches
from mrt_tf.reading.files import BLOCK_SIZE, File
from mrt_tf.reading.tables import HEAD_ROWS, Batches, Table, batches_of, numbered_columns

SEPARATORS = {"::": "'::'", "\t": "tabs", ",": "commas", ";": "semicolons", "|": "'|'"}
SPACES = " "
MAX_TITLE_ROWS = 30
# A quoted cell writes a quote within it twice or, as Spark does, after a backslash.
_QUOTED = r'"(?:[^"\n]|"")*"'
_ESCAPED = r'"(?:[^"\\\n]|\\[^"])*\\"(?:[^"\\\n]|\\.)*"'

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
    csv.field_size_limit(max(csv.field_size_limit(), sum(map(len, lines)), BLOCK_SIZE))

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
    notes = [f"Rows skipped above the header: {layout.titles}."] * bool(layout.titles)
    if file.encoding == "cp1252":
        notes.append(f"Read as cp1252. If letters look wrong, give {file.encoding_flag}.")
    return Table(
        name=str(file),
        format=description if layout.header else f"{description}, no header",
        columns=[name.strip() for name in columns] or numbered_columns(layout.width),
        head=layout.head,
        read=functools.partial(_read_columns, file, layout),
        named=bool(columns),
        notes=tuple(notes),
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


def _records(lines: Iterable[str], separator: str, **dialect: Any) -> Iterator[list[str]]:
    """Yields rows whose quoted cells may run over several lines."""
    if separator == "::":
        return (line.rstrip("\n").split(separator) for line in lines)
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, **dialect)


def _is_filled(row: list[str]) -> bool:
    return bool("".join(row).strip())


def _layout(lines: list[str], separator: str, is_column_name: IsColumnName) -> Layout:
    unread = iter(lines)
    records = _records(unread, separator, skipinitialspace=True)
    numbered = [(row, operator.length_hint(unread)) for row in records if _is_filled(row)]
    rows = [row for row, _ in numbered]
    at = _header_position(rows, is_column_name)
    if at is None:
        return Layout(separator, None, 0, 0, rows)
    return Layout(separator, rows[at], len(lines) - numbered[at][1], at, rows[at + 1 :])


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
    is_padded = _is_padded(file, layout)
    # Arrow is ten times faster than Python, but knows only plain separators and quotes.
    if layout.separator in ("::", SPACES) or is_padded or not _has_plain_quotes(file, layout):
        batches = batches_of(_checked(_rows(file, layout, is_padded), file, layout), positions)
    else:
        batches = _read_with_arrow(file, layout, positions)
    for batch in batches:
        yield list(map(pc.ascii_trim_whitespace, batch)) if is_padded else batch


def _body(file: File, layout: Layout) -> Iterator[str]:
    """The blocks of text below the header."""
    blocks = file.blocks()
    yield "".join(next(blocks).split("\n", layout.skipped_lines)[layout.skipped_lines :])
    yield from blocks


def _body_lines(file: File, layout: Layout) -> Iterator[str]:
    return filter(str.strip, itertools.islice(file.lines(), layout.skipped_lines, None))


def _is_padded(file: File, layout: Layout) -> bool:
    """Whether the first rows put a space after their separators, as people do when typing."""
    mark, lines = layout.separator, itertools.islice(_body_lines(file, layout), 20)
    return all(
        f"{mark} " in line and line.count(f"{mark} ") + line.count(f'{mark}"') >= layout.width - 1
        for line in lines
        if mark in line
    )


def _has_plain_quotes(file: File, layout: Layout) -> bool:
    """Whether every cell that opens with a quote ends with its pair, on the same line."""
    end = rf"{re.escape(layout.separator)}\n"
    pattern = rf'^(?:(?:{_QUOTED}|[^"{end}][^{end}]*|)[{end}])*$'
    quoted = (block for block in _body(file, layout) if '"' in block)
    return layout.is_recbole or all(
        '\\"' not in block and matches(pa.array([block + "\n"]), pattern)[0] for block in quoted
    )


def _read_with_arrow(file: File, layout: Layout, positions: Sequence[int]) -> Batches:
    names = numbered_columns(layout.width)
    wanted = [names[position] for position in positions]
    quote = None if layout.is_recbole else '"'
    parsing = pyarrow.csv.ParseOptions(delimiter=layout.separator, quote_char=quote or False)
    types = dict.fromkeys(names, pa.string())
    converting = pyarrow.csv.ConvertOptions(
        column_types=types, include_columns={*wanted, *names[:2]}
    )
    noise = pa.array(["", *(layout.header or [])[:2]])
    for block in filter(str.strip, _body(file, layout)):
        sizes = pyarrow.csv.ReadOptions(
            use_threads=False, column_names=names, block_size=4 * len(block)
        )
        with contextlib.suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(pa.py_buffer(block.encode()), sizes, parsing, converting)
            odd = table.filter(pc.is_in(table["1"], noise))
            if not pc.any(pc.is_in(odd[names[:2][-1]], noise)).as_py():
                yield from ([batch[name] for name in wanted] for batch in table.to_batches())
                continue
        # The block has an irregular, empty or header row, which Python will pass over or name.
        rows = _records(io.StringIO(block), layout.separator, quotechar=quote)
        yield from batches_of(_checked(rows, file, layout), positions)


def _rows(file: File, layout: Layout, is_padded: bool) -> Iterator[list[str]]:
    """Where every line is a whole row by itself, a quote with no pair on its line is text."""
    mark = re.escape(layout.separator)
    cell = re.compile(rf"(?: *({_ESCAPED}) *| *({_QUOTED}) *|(.*?))(?:{mark}|\n)")

    def split(line: str) -> list[str]:
        if '"' not in line:
            return line.rstrip("\n").split(layout.separator)
        return [
            bare or quoted[1:-1].replace('""', '"') or re.sub(r"\\(.)", r"\1", escaped[1:-1])
            for escaped, quoted, bare in cell.findall(line.rstrip("\n") + "\n")
        ]

    if layout.separator not in ("::", SPACES) and all(
        len(row) == layout.width or not _is_filled(row) or re.match(TOTAL, row[0])
        for row in map(split, _body_lines(file, layout))
    ):
        return map(split, _body_lines(file, layout))
    is_escaped = any(re.search(rf'\\"[^"\n{mark}]', block) for block in file.blocks())
    return _records(
        itertools.islice(file.lines(), layout.skipped_lines, None),
        layout.separator,
        strict=True,
        skipinitialspace=is_padded or layout.separator == SPACES,
        escapechar="\\" if is_escaped else None,
    )


def _checked(rows: Iterable[list[str]], file: File, layout: Layout) -> Iterator[list[str]]:
    """Spreadsheets leave rows of bare separators, and joined files repeat their header."""
    width = layout.width
    for row in filter(_is_filled, rows):
        if layout.header and [cell.lstrip() for cell in row] == layout.header:
            continue
        if len(row) != width and not re.match(TOTAL, row[0]):
            raise InputError(
                f"In {file}, rows should have {width} cells, but "
                f"{layout.separator.join(row)[:100]!r} has {len(row)}. Mend or remove that line; "
                "a cell that holds the separator needs double quotes."
            )
        if "\n" in "".join(row) and (cell := _swallowing_cell(row, layout.separator)):
            raise InputError(
                f"In {file}, the quote before {cell[:60]!r} seems to swallow the rows after it. "
                "Remove it, or put its cell in quotes and write it twice."
            )
        yield row if len(row) == width else [row[0], *[""] * width]


def _swallowing_cell(row: list[str], separator: str) -> str | None:
    """A cell whose first line ends as this row does, and whose last line begins as it does."""

    def shape(cells: list[str]) -> list[str]:
        return [re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell)) for cell in cells]

    for at, cell in enumerate(row):
        lines = [line.split(separator) for line in cell.split("\n")]
        is_aligned = len(lines) > 1 and len(lines[-1]) == at + 1
        if is_aligned and shape(lines[-1][:-1] + lines[0][1:]) == shape(row[:at] + row[at + 1 :]):
            return cell
    return None
