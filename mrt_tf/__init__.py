"""MrTransformer with preference editing: a next-item recommender."""

import importlib
from typing import Any

from mrt_tf.errors import InputError

__version__ = "0.4.0"

# Imported on first use, so that `mrt --help` and input errors never wait for TensorFlow.
_MODULES = {
    "Recommender": "recommender",
    "load": "recommender",
    "compare": "runs.comparison",
    "tune": "runs.tuning",
    "Server": "runs.server",
    "MrTransformer": "models",
    "PreferenceEditingModel": "models",
}
__all__ = ["InputError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name in ("layers", "models"):
        return importlib.import_module(f"mrt_tf.{name}")
    if name in _MODULES:
        return getattr(importlib.import_module(f"mrt_tf.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'mrt_tf' has no attribute {name!r}")
