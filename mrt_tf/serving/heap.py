"""Keeping a server's memory flat while it replaces its models."""

import ctypes
import gc
import platform

_HAS_GLIBC = platform.libc_ver()[0] == "glibc"
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Otherwise glibc gives each thread a heap, and each grows to the size of a load."""
    if _HAS_GLIBC:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def free_memory() -> None:
    """A model is full of reference cycles, and glibc keeps freed pages unless it is asked."""
    gc.collect()
    if _HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
