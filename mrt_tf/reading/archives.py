"""Files that hold other files: zip archives, and workbooks with their sheets."""

import dataclasses
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from mrt_tf.errors import InputError
from mrt_tf.reading.cells import cell_text
from mrt_tf.reading.files import File, is_hidden

MAX_UNPACKED_BYTES = 2 << 30
_ZIP, _OLD_WORKBOOK = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_MARKS = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}


def unpack(file: File) -> list[File]:
    """An archive's files, a workbook's filled sheets as CSV, or else the file itself."""
    with file.explaining_errors():
        if (opening := file.first_bytes(4)) not in (_ZIP, _OLD_WORKBOOK):
            return [file]
        with file.open_bytes() as stream:
            members = dict(_members(file, stream) if opening == _ZIP else _sheets(stream))
    if not members:
        raise InputError(f"There are no rows of data in {file}: it is empty.")
    return [
        dataclasses.replace(file, name=f"{name} of {file}", content=pa.py_buffer(content))
        for name, content in members.items()
    ]


def _members(file: File, stream: pa.NativeFile) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{file} holds more than 2 GB. Unpack it, or save it as CSV.")
        if _WORKBOOK_MARKS & set(archive.namelist()):
            yield from _sheets(stream)
            return
        for member in archive.infolist():
            if member.file_size and not is_hidden(Path(member.filename)):
                yield member.filename, archive.read(member)


def _sheets(stream: pa.NativeFile) -> Iterator[tuple[str, bytes]]:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            stream, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise OSError(error) from error
    for name, sheet in sheets.items():
        if sheet.size:
            text = sheet.map(_sheet_cell).to_csv(header=False, index=False, lineterminator="\n")
            yield f"sheet {name!r}", text.encode()


def _sheet_cell(value: Any) -> str:
    is_rounded = isinstance(value, int | float) and abs(value) >= 1e15  # Sheets keep 15 digits.
    return f"{value:.5E}" if is_rounded else cell_text(value)
