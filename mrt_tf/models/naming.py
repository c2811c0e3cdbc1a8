"""Names for weights that do not depend on how many layers Keras has made before."""

from collections.abc import Iterator, Mapping

import keras
import numpy as np


def named_weights(layer: keras.Layer) -> dict[str, keras.Variable]:
    """Returns `layer.weights` in order, named by attribute: `encoder/blocks/0/expand/kernel`."""
    names = {id(weight): weight.name for weight in layer.weights}
    for prefix, part in _parts(layer):
        if isinstance(part, keras.Variable):
            names[id(part)] = prefix
        else:
            names |= {id(w): f"{prefix}/{name}" for name, w in named_weights(part).items()}
    return {names[id(weight)]: weight for weight in layer.weights}


def _parts(layer: keras.Layer) -> Iterator[tuple[str, keras.Layer | keras.Variable]]:
    attributes = {"layers": layer.layers} if isinstance(layer, keras.Sequential) else vars(layer)
    for name, value in attributes.items():
        members = enumerate(value) if isinstance(value, list) else [(None, value)]
        for index, member in members:
            if isinstance(member, keras.Layer | keras.Variable) and not name.startswith("_"):
                yield name if index is None else f"{name}/{index}", member


def assign_weights(layer: keras.Layer, values: Mapping[str, np.ndarray]) -> None:
    """Tables that have grown since the values were stored keep their fresh last rows."""
    for name, weight in named_weights(layer).items():
        value = values[name]
        if weight.shape != value.shape:
            value = np.concatenate([value, weight.numpy()[len(value) :]])
        weight.assign(value)
