"""Text for a terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def make_console(stderr: bool = False, quiet: bool = False) -> Console:
    """A console that prints users' ids and titles as they are, never as markup."""
    console = Console(
        stderr=stderr, quiet=quiet, markup=False, emoji=False, highlight=False, soft_wrap=True
    )
    if not console.is_terminal:
        console.width = 200
    return console


def make_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    return table


def printable(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(printable, value))
    text = f"{value:.4f}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)[1:-1]
