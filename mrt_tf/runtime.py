"""Starting TensorFlow, and getting the most from it on a CPU."""

import collections
import contextlib
import ctypes
import functools
import importlib
import os
import platform
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@functools.cache
def usable_cores() -> int:
    """The cores that this process may use, after its affinity and its container's quota."""
    return importlib.import_module("joblib").cpu_count()


@functools.cache
def start_tensorflow() -> None:
    """Imports TensorFlow quietly and set up for speed. The user's own variables win."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    cores = usable_cores()
    os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(max(2, cores)))
    # Two lanes fill two cores. With more, the optimiser's large tables gain from threads too.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(cores if cores > 2 else 1))
    if platform.libc_ver()[0] == "glibc":
        # Reuse freed tensors rather than fault their pages in again at every step.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**25)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**28)
    # K = 1 and one-item histories are meant.
    warnings.filterwarnings("ignore", "You are using a softmax over axis")
    if os.environ["TF_CPP_MIN_LOG_LEVEL"] != "3":
        importlib.import_module("tensorflow")  # The user wants to hear from it.
    # The oneDNN banner is printed by native code, whatever the log level.
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        importlib.import_module("tensorflow")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Reports TensorFlow's failures to write, such as a full disk, as `OSError`."""
    try:
        yield
    except importlib.import_module("tensorflow").errors.OpError as error:
        raise OSError(f"Could not write {path}: {error.message}") from error


def in_lanes(function: Callable[[A], B], inputs: Iterable[A]) -> Iterator[B]:
    """Like `map`, with a call running on each core, and only as many read ahead."""
    pending: collections.deque[Future[B]] = collections.deque()
    lanes = min(usable_cores(), 8)  # Each call holds a block of scores.
    with ThreadPoolExecutor(lanes) as pool:
        for value in inputs:
            pending.append(pool.submit(function, value))
            if len(pending) > lanes:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def read_ahead(values: Iterator[A]) -> Iterator[A]:
    """Makes each value in another thread, while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, values, None)
        while (value := coming.result()) is not None:
            coming = pool.submit(next, values, None)
            yield value
