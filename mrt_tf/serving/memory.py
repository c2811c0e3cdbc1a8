"""Keeping a server's memory flat."""

import ctypes
import gc
import os
import platform


def avoid_kernel_caches() -> None:
    """oneDNN compiles and keeps kernels for each shape of batch, and requests have hundreds.

    That takes megabytes a shape. It can be turned off only before TensorFlow starts.
    """
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


def free_memory() -> None:
    """A model is full of reference cycles, and glibc keeps freed pages unless it is asked."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
