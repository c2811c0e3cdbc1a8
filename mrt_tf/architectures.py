"""The table of models. It names their classes, so that reading it needs no TensorFlow."""

import dataclasses
import pkgutil
from typing import Any


@dataclasses.dataclass(frozen=True)
class Architecture:
    """A model's class (`module:Class` under `mrt_tf.models`) and the defaults that suit it."""

    path: str
    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)
    needs_categories: bool = False

    def load(self) -> Any:
        return pkgutil.resolve_name(f"mrt_tf.models.{self.path}")


ARCHITECTURES = {
    "mrtransformer": Architecture("mrtransformer:MrTransformer"),
}
