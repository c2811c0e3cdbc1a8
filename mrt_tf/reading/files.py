"""Finding and opening files, and saying in plain words why one cannot be read."""

import codecs
import contextlib
import csv
import dataclasses
import functools
import io
import os
import re
import urllib.parse
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from mrt_tf.errors import InputError

COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d(1AY|\x17rE)": "bz2", rb"\x28\xb5\x2f\xfd": "zstd"}
# These keep superseded files beside the current ones, and only their own readers can tell.
VERSIONED_TABLES = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
BLOCK_SIZE = 4 << 20


@dataclasses.dataclass(frozen=True)
class File:
    """A file on disk or in memory, perhaps compressed.

    Attributes:
        name: What messages call it.
        content: Its path, or its bytes.
        fallback: Its encoding if it proves not to be UTF-8; "utf-8" if the user named none.
        encoding_flag: The flag that sets `fallback`.
        folder_values: The `column=value` names of the folders above it.
    """

    name: str
    content: Path | pa.Buffer
    fallback: str = "utf-8"
    encoding_flag: str = "--encoding"
    folder_values: dict[str, str] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        return self.name

    def open_bytes(self) -> pa.NativeFile:
        with pa.input_stream(self.content, compression=None) as stream:
            opening = stream.read(8)
        found = (name for start, name in COMPRESSIONS.items() if re.match(start, opening))
        return pa.input_stream(self.content, compression=next(found, None))

    def first_bytes(self, count: int) -> bytes:
        with self.open_bytes() as stream:
            return stream.read(count)

    def lines(self) -> Iterator[str]:
        for block in self.blocks():
            yield from io.StringIO(block)

    def blocks(self) -> Iterator[str]:
        """The text, many whole lines at a time. Files that were joined have several marks."""
        with io.TextIOWrapper(self.open_bytes(), self.encoding) as text:
            while block := text.read(BLOCK_SIZE) + text.readline():
                yield block.replace("\ufeff", "")

    @functools.cached_property
    def encoding(self) -> str:
        """Only a mark or valid UTF-8 is proof, so other text must be plainly Western or named."""
        opening = self.first_bytes(1024)
        if opening.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-32" if opening.startswith(codecs.BOM_UTF32_LE) else "utf-16"
        is_named = not codecs.lookup(self.fallback).name.startswith("utf-8")
        if is_named and re.search(rb"\0|\x1b\$", opening):  # UTF-16 or ISO 2022 pass for UTF-8.
            return self.fallback
        is_utf8, is_western = True, True
        with io.BufferedReader(self.open_bytes()) as stream:
            while block := stream.read(BLOCK_SIZE) + stream.readline():
                if not block.isascii():
                    valid = block.decode(errors="ignore")
                    is_utf8 &= len(valid.encode()) == len(block)
                    is_western &= valid.isascii() and not re.search(rb"[\xc0-\xff]{4}", block)
        if b"\0" in opening or not (is_utf8 or is_named or is_western):
            raise self._wrong_encoding()
        return "utf-8" if is_utf8 else self.fallback if is_named else "cp1252"

    def _wrong_encoding(self) -> InputError:
        return InputError(
            f"Cannot tell how the text of {self} is encoded: it mixes encodings, has zero bytes or "
            f"is not Western. Save it as UTF-8, or give {self.encoding_flag}, such as cp1251."
        )

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turns what the libraries raise about a bad file into an `InputError`."""
        try:
            yield
        except UnicodeError as error:
            raise self._wrong_encoding() from error
        except csv.Error as error:
            raise InputError(f"{self} has a double quote out of place: {error}.") from error
        except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError, pa.ArrowInvalid) as error:
            raise InputError(
                f"Cannot read {self}; it may be damaged, cut short or locked: {error}"
            ) from error


def find_files(source: str | os.PathLike, encoding: str, encoding_flag: str) -> list[File]:
    """The file at `source`, or the parts of the folder there, with part-2 before part-10."""
    # Shells leave the ~ in --data=~/log.csv alone, and Path.expanduser raises on "~$log.csv".
    path = Path(os.path.expanduser(source))  # noqa: PTH111
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=encoding)
        parts = _parts(path) if path.is_dir() else [path]
        if not parts:
            raise InputError(f"The folder {path} holds no data files.")
        if not parts[0].is_file():
            problem = "is a pipe or a device, not a file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}.")
    except LookupError as error:
        raise InputError(f"{encoding_flag}={encoding} is not a known text encoding.") from error
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    return [File(str(part), part, encoding, encoding_flag, _values(part, path)) for part in parts]


def is_hidden(path: Path) -> bool:
    """Spark, macOS and Excel leave _SUCCESS, .crc, __MACOSX and ~$ files beside the data."""
    return any(name.startswith((".", "_", "~$")) for name in path.parts)


def _parts(folder: Path) -> list[Path]:
    root = next(above for above in (folder.resolve() / "_").parents if "=" not in above.name)
    for mark, kind in VERSIONED_TABLES.items():
        if any(folder.rglob(mark)) or any(root.glob(mark)):
            raise InputError(
                f"{folder} holds a table in {kind} format, whose old and current files cannot be "
                "told apart here. Export it as Parquet, or pass it from Python as a table."
            )

    def is_part(path: Path) -> bool:
        is_filled = path.is_file() and path.stat().st_size > 0
        return is_filled and not is_hidden(path.relative_to(folder))

    def natural_order(path: Path) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix())

    return sorted(filter(is_part, folder.rglob("*")), key=natural_order)


def _values(part: Path, folder: Path) -> dict[str, str]:
    """Hive's layout: `event=buy/date=2024-01-31/part-0.csv` has two more columns."""
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parts[:-1] if "=" in name)
    return {
        column: urllib.parse.unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
        for column, value in pairs
    }
