"""Files and folders that appear whole or not at all."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def remove_at_once(path: Path) -> None:
    """Nobody sees half of the folder, even if the process is killed."""
    partial = path.with_name(f".partial.{path.name}")
    remove(partial)
    if path.exists():
        remove(path.replace(partial))


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write, and renames it to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial.{path.name}")
    remove(partial)
    try:
        yield partial
        for file in filter(Path.is_file, [partial, *partial.rglob("*")]):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        if partial.is_dir() and path.is_dir():
            path.rmdir()  # Windows renames onto no folder, however empty.
        partial.replace(path)
    finally:
        remove(partial)


def write_bytes(path: Path, content: bytes) -> None:
    with atomically(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")
