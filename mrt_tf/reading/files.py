"""Finding and opening files, and saying in plain words why one cannot be read."""

import codecs
import contextlib
import csv
import dataclasses
import io
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from mrt_tf.errors import InputError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@dataclasses.dataclass(frozen=True)
class File:
    """A file, perhaps compressed, with its encoding and the flag that changes it."""

    path: Path
    encoding: str
    encoding_flag: str

    def __str__(self) -> str:
        return str(self.path)

    def open_bytes(self) -> pa.NativeFile:
        return pa.input_stream(self.path, compression=COMPRESSIONS.get(self.path.suffix.lower()))

    def open_utf8(self) -> pa.NativeFile:
        if codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig"):
            return self.open_bytes()
        # Arrow can decode as it parses, but does so in a thread that hangs Python's exit if the
        # parse stops early.
        recoded = pa.BufferOutputStream()
        with pa.transcoding_input_stream(self.open_bytes(), self.encoding, "utf-8") as stream:
            shutil.copyfileobj(stream, recoded)
        return pa.BufferReader(recoded.getvalue())

    def first_bytes(self, count: int) -> bytes:
        with self.open_bytes() as stream:
            return stream.read(count)

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self.open_bytes(), encoding=self.encoding) as text:
            yield text.readline().removeprefix("\ufeff")
            yield from text

    def wrong_encoding(self) -> InputError:
        return InputError(
            f"{self} is not {self.encoding} text. Give its encoding with {self.encoding_flag}: "
            "files from Windows are often cp1252 or utf-16."
        )

    @contextlib.contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turns what the libraries raise about a bad file into an `InputError`."""
        try:
            yield
        except UnicodeError as error:
            raise self.wrong_encoding() from error
        except csv.Error as error:
            raise InputError(f"{self} has a double quote out of place: {error}.") from error
        except (OSError, OverflowError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            if "invalid UTF8" in str(error):
                raise self.wrong_encoding() from error
            raise InputError(
                f"Cannot read {self}; it may be damaged, cut short or locked: {error}"
            ) from error


def find_files(path: Path, encoding: str, encoding_flag: str) -> list[File]:
    """The file at `path`, or the parts of the folder there, with part-2 before part-10."""
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    except LookupError as error:
        raise InputError(f"{encoding_flag}={encoding} is not a known text encoding.") from error
    try:
        paths = _parts(path) if path.is_dir() else [path]
        if not paths:
            raise InputError(f"The folder {path} holds no data files.")
        if not paths[0].is_file():
            problem = "is a pipe or a device, not a file" if path.exists() else "does not exist"
            raise InputError(f"{path} {problem}.")
    except OSError as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from error
    return [File(part, encoding, encoding_flag) for part in paths]


def _parts(folder: Path) -> list[Path]:
    def is_part(path: Path) -> bool:
        # Spark and its kin leave _SUCCESS, .crc files and empty parts beside the data.
        hidden = any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
        return not hidden and path.is_file() and path.stat().st_size > 0

    def natural_order(path: Path) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), path.as_posix())

    return sorted(filter(is_part, folder.rglob("*")), key=natural_order)
