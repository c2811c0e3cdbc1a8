"""Run folders that live as long as a Python object does."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path

from mrt_tf.runs.run import Run


def scratch_folder(owner: object) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="mrt-"))
    weakref.finalize(owner, _remove_own, folder, os.getpid())
    return folder


def _remove_own(folder: Path, maker: int) -> None:
    """A forked child ends with a copy of the owner, and must leave the folder to its parent."""
    if os.getpid() == maker:
        shutil.rmtree(folder, ignore_errors=True)


def pack(run: Run) -> dict[str, bytes]:
    """Returns the contents of a run's files, by name."""
    with tempfile.TemporaryDirectory(prefix="mrt-") as folder:
        Run(run.path).copy_to(Path(folder))
        files = filter(Path.is_file, Path(folder).rglob("*"))
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def unpack(files: Mapping[str, bytes], owner: object) -> Path:
    folder = scratch_folder(owner)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
