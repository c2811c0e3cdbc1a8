"""Text made of records with named fields: JSON Lines, a JSON array, or Python literals."""

import ast
import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from mrt_tf.errors import InputError
from mrt_tf.reading.cells import cell_text
from mrt_tf.reading.files import File
from mrt_tf.reading.tables import HEAD_ROWS, Batches, Table, batches_of

# Numbers stay text, so that the ids 7, 7.0 and 1e3 survive as written.
_parse_json = json.JSONDecoder(parse_int=str, parse_float=str).decode


def json_lines_table(file: File) -> Table:
    return _table(file, "jsonl", lambda: _line_records(file, _parse_json))


def python_lines_table(file: File) -> Table:
    """Amazon's 2014 metadata looks like JSON Lines, but each line is a Python dict."""
    return _table(file, "python literals", lambda: _line_records(file, ast.literal_eval))


def json_array_table(file: File) -> Table:
    try:
        records = _parse_json("".join(file.blocks()))
    except json.JSONDecodeError as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from error
    if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
        raise InputError(f"{file} should hold an array of objects, or one object a line.")
    return _table(file, "json", lambda: iter(records))


def _line_records(file: File, parse: Callable[[str], Any]) -> Iterator[dict]:
    for number, line in enumerate(file.lines(), start=1):
        if not (line := line.strip()):
            continue
        try:
            record = parse(line)
        except (ValueError, SyntaxError, TypeError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"Line {number} of {file} is not a complete JSON object: {line[:100]!r}. "
                "JSON Lines needs one object on each line."
            )
        yield record


def _table(file: File, format: str, records: Callable[[], Iterator[dict]]) -> Table:
    first = list(itertools.islice(records(), HEAD_ROWS))
    keys = list(dict.fromkeys(key for record in first for key in record))

    def read(positions: Sequence[int]) -> Batches:
        wanted = [keys[position] for position in positions]
        rows = ([cell_text(record.get(key)) for key in wanted] for record in records())
        return batches_of(rows, range(len(wanted)))

    head = [[cell_text(record.get(key)) for key in keys] for record in first]
    return Table(str(file), format, [str(key) for key in keys], head, read)
