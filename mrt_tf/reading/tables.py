"""The one shape that every source takes before its columns are given a meaning."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

HEAD_ROWS = 200
BATCH_ROWS = 50_000

Batches = Iterator[list[pa.Array]]


@dataclasses.dataclass(frozen=True)
class Table:
    """A source whose first rows have been seen and whose columns can be read on demand.

    Attributes:
        name: What messages call it.
        format: How it is read, for the summary.
        columns: The columns' names; "1", "2", ... when it has none.
        head: Its first rows, as text.
        read: Takes column positions and yields those columns, some rows at a time.
        named: Whether the columns have real names.
        ordered: Whether the order of its rows means anything.
        notes: What the user should know about how it is read.
        from_folders: The positions of the columns that its folders' names give.
    """

    name: str
    format: str
    columns: Sequence[str]
    head: Sequence[Sequence[str]]
    read: Callable[[Sequence[int]], Batches]
    named: bool = True
    ordered: bool = True
    notes: tuple[str, ...] = ()
    from_folders: range = range(0)

    def sample(self, position: int) -> list[str]:
        """The first filled cells of a column."""
        cells = (row[position].strip() for row in self.head if position < len(row))
        return [cell for cell in cells if cell]

    def with_folder_values(self, values: dict[str, str]) -> "Table":
        values = {name: value for name, value in values.items() if name not in self.columns}
        width, cells = len(self.columns), list(values.values())

        def read(positions: Sequence[int]) -> Batches:
            own = [at for at in positions if at < width] or [0]
            for batch in self.read(own):
                found, size = dict(zip(own, batch, strict=True)), len(batch[0])
                yield [
                    found[at] if at < width else pa.repeat(cells[at - width], size)
                    for at in positions
                ]

        return dataclasses.replace(
            self,
            columns=[*self.columns, *values],
            head=[[*row[:width], *[""] * (width - len(row)), *cells] for row in self.head],
            read=read,
            from_folders=range(width, width + len(cells)),
        )


def numbered_columns(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def batches_of(rows: Iterable[Sequence[str]], positions: Iterable[int]) -> Batches:
    """Gathers rows of text into arrays, so that few Python strings are alive at once."""
    rows, positions = iter(rows), list(positions)
    while batch := list(itertools.islice(rows, BATCH_ROWS)):
        yield [pa.array([row[position] for row in batch], pa.string()) for position in positions]
