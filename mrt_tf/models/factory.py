"""Making a run's model, fresh or from saved weights."""

import contextlib
import random
from collections.abc import Iterator

from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.config import Config, ModelOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.models.base import NextItemModel
from mrt_tf.storage.arrays import read_arrays, read_notes
from mrt_tf.storage.run import Run


@contextlib.contextmanager
def seeded(seed: str) -> Iterator[None]:
    """Keras takes its seeds from `random`. This sets it, and gives the caller's state back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def model_sizes(corpus: Corpus, num_items: int) -> dict[str, int]:
    categories = 0 if corpus.catalog is None else int(corpus.catalog.code.max())
    users = corpus.sequences.num_users
    return {"num_items": num_items, "num_categories": categories, "num_users": users}


def create_model(config: Config, sizes: dict[str, int]) -> NextItemModel:
    model = ARCHITECTURES[config.architecture].load()(**sizes, **config.values(ModelOptions))
    model.build()
    return model


def restore(model: NextItemModel, run: Run, stage: str) -> None:
    """Loads a stage's weights. Tables that have grown since keep their fresh last rows."""
    saved = read_arrays(run.weights(stage), "weights")
    for weight, value in zip(model.weights, saved, strict=True):
        if weight.shape != value.shape:
            grown = weight.numpy()
            grown[: len(value)] = value
            value = grown
        weight.assign(value)


def load_model(run: Run, stage: str) -> NextItemModel:
    with seeded(stage):
        model = create_model(run.config, read_notes(run.weights(stage))["sizes"])
    restore(model, run, stage)
    return model
