"""Turning a function into a graph, once."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf


def traced(function: Callable, *specs: Any) -> Callable:
    """Returns the function as a graph for arguments like `specs`, made when it is first called."""
    # Calling the tf.function itself would count every object's one trace as a retracing.
    trace = functools.cache(tf.function(function, specs, autograph=False).get_concrete_function)
    return lambda *arguments: trace()(*arguments)
