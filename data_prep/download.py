"""Checksummed downloads.

The download manager of TensorFlow Datasets is not used: it has no timeout, and offline it
retries for about three minutes before it says anything.
"""

import hashlib
import os
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from mrt_tf.errors import InputError
from mrt_tf.runs.atomic import write_bytes

_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Source:
    """A file's address and the checksum of its content."""

    url: str
    sha256: str

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2]


def fetch(source: Source, download_dir: Path) -> bytes:
    """The file's verified content: from `$MRT_DATA_DIR`, an earlier download, or the network."""
    manual_dir = Path(os.environ.get("MRT_DATA_DIR") or download_dir).expanduser()
    for path in (manual_dir / source.filename, download_dir / source.filename):
        if path.is_file():
            return _verified(path.read_bytes(), source, str(path), manual_dir)
    try:
        with urlopen(source.url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        problem = f"Could not download {source.filename}: {getattr(error, 'reason', error)}."
        raise _unavailable(problem, source, manual_dir) from error
    _verified(content, source, f"The download of {source.filename}", manual_dir)
    write_bytes(download_dir / source.filename, content)
    return content


def _verified(content: bytes, source: Source, origin: str, manual_dir: Path) -> bytes:
    checksum = hashlib.sha256(content).hexdigest()
    if checksum != source.sha256:
        raise _unavailable(f"{origin} has the wrong checksum, {checksum}.", source, manual_dir)
    return content


def _unavailable(problem: str, source: Source, manual_dir: Path) -> InputError:
    return InputError(
        f"{problem}\n"
        f"Get a copy, put it in this folder and run the same command again.\n"
        f"  Address: {source.url}\n"
        f"  SHA-256: {source.sha256}\n"
        f"  Folder:  {manual_dir.absolute()} (set MRT_DATA_DIR to choose another)\n"
        f"`make demo` runs on a built-in synthetic shop and needs no download."
    )
