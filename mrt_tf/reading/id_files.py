"""Reading a file of ids, such as a list of items that are sold out."""

import itertools
import json
import os
import re
from collections.abc import Container

from mrt_tf.config import LogOptions
from mrt_tf.errors import InputError
from mrt_tf.reading import columns, formats
from mrt_tf.reading.archives import unpack
from mrt_tf.reading.cells import as_text
from mrt_tf.reading.files import File, find_files
from mrt_tf.reading.ids import to_ids

_CELL = re.compile(r'\s*(?:"((?:[^"]|"")*)"\s*|([^,;|\t]*))(?:[,;|\t]|$)')


def read_ids(path: str | os.PathLike, known: Container[str], role: str = "item") -> list[str]:
    """Returns the ids in a list, or in a table's column for the `role`, "item" or "user".

    `known` tells an id with a space or a comma from two ids, and an id from a header.
    """
    ids = []
    for file in find_files(path, "utf-8", "--encoding"):
        member, *others = unpack(file)
        if others:
            raise InputError(f"{file} holds several sheets or files. Save the ids by themselves.")
        with member.explaining_errors():
            ids += _file_ids(member, known, role)
    return [id if id in known else id.strip() for id in ids if id.strip()]


def _file_ids(file: File, known: Container[str], role: str) -> list[str]:
    def is_name(cell: str) -> bool:
        return columns.is_column_name(cell, LogOptions())

    if not re.match(rb"PAR1|(\xef\xbb\xbf)?[\s\[]*\{", file.first_bytes(64)):
        text = "".join(file.blocks())
        if re.match(r'\s*\[\s*["\d\]]', text) and text.rstrip().endswith("]"):
            return _json_ids(file, text)
        rows = [row for line in text.split("\n") if (row := _cells(line, known))]
        above_ids = itertools.takewhile(lambda row: not _any_known(row, known), rows[:5])
        header = max(above_ids, key=lambda row: sum(map(is_name, row)), default=[])
        header = header if any(map(is_name, header)) else []
        if len(header) < 2:
            return _listed_ids(file, rows[rows.index(header) + 1 :] if header else rows, known)
    table = formats.open_file(file, None, is_name)
    found = columns.usual_positions(table, role) or columns.positions_named(table, ["id"])
    if len(found) != 1 and len(table.columns) > 1:
        raise InputError(
            f"{file} needs exactly one column named {role}_id, or the like. "
            f"Its columns are: {columns.describe_columns(table)}."
        )
    return [id for (cells,) in table.read(found or [0]) for id in as_text(cells).to_pylist()]


def _json_ids(file: File, text: str) -> list[str]:
    try:
        return to_ids(json.loads(text, parse_int=str, parse_float=str), f"file {file}")
    except json.JSONDecodeError as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from error


def _any_known(cells: list[str], known: Container[str]) -> bool:
    return any(cell in known or cell.strip() in known for cell in cells)


def _cells(line: str, known: Container[str]) -> list[str]:
    if _any_known([line], known):
        return [line]
    cells = (quoted.replace('""', '"') or bare for quoted, bare in _CELL.findall(line))
    return [cell for cell in cells if cell.strip()]


def _listed_ids(file: File, rows: list[list[str]], known: Container[str]) -> list[str]:
    """With no header, what follows an id on its line may be more ids, or may describe it."""

    def is_known(cell: str) -> bool:
        return _any_known([cell], known)

    def words(cell: str) -> list[str]:
        parts = cell.split()
        if is_known(cell) or not parts[1:]:
            return [cell]
        if all(is_known(part) or re.search(r"\d", part) for part in parts):
            return parts
        if any(map(is_known, parts)):
            raise InputError(f"In {file}, {cell!r} could be one id or several. Put one on a line.")
        return [cell]

    rows = [row for row in rows if is_known(row[0]) or not re.match(r"#(\s|$)", row[0])]
    if len(rows) > 1 and len(set(map(len, rows))) == 1:
        are_known = [is_known(cell) for row in rows for cell in row[1:]]
        if any(are_known) and not all(are_known):
            raise InputError(
                f"{file} could be a list of ids, or a table with ids in one column. "
                "Put one id on a line, or give the table a header."
            )
        if not any(are_known):
            rows = [row[:1] for row in rows]
    return [word for row in rows for cell in row for word in words(cell)]
