"""Making a fresh model from a configuration."""

import contextlib
import random
from collections.abc import Iterator

from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.config import Config, ModelOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.models.base import NextItemModel


@contextlib.contextmanager
def seeded(seed: str) -> Iterator[None]:
    """Keras takes its seeds from `random`. This sets it, and gives the caller's state back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def model_sizes(corpus: Corpus) -> dict[str, int]:
    categories = 0 if corpus.catalog is None else int(corpus.catalog.code.max())
    num_items, users = corpus.sequences.num_items, corpus.sequences.num_users
    return {"num_items": num_items, "num_categories": categories, "num_users": users}


def create_model(config: Config, sizes: dict[str, int]) -> NextItemModel:
    model = ARCHITECTURES[config.architecture].load()(**sizes, **config.values(ModelOptions))
    model.build()
    return model
