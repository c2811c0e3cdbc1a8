"""TensorFlow belongs to the process that first used it."""

import functools
import os

from mrt_tf.errors import InputError
from mrt_tf.runtime import start_tensorflow

_first_user = functools.cache(os.getpid)


def use_tensorflow() -> None:
    """A forked child lacks TensorFlow's threads, and would wait for them for ever."""
    if _first_user() != os.getpid():
        raise InputError(
            "This process was forked after TensorFlow had run, and cannot use it. Fork before the "
            'first request, or start workers with multiprocessing.get_context("spawn").'
        )
    start_tensorflow()
