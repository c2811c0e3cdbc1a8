"""The interface between a model and training, evaluation, recommending and export."""

from typing import Any

import numpy as np
from keras import ops

from mrt_tf.config import EditingOptions, ModelOptions
from mrt_tf.data.cooccurrence import cooccurrence_vectors
from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import HIDDEN_LOGIT, Tensor, unit
from mrt_tf.layers.layout import Layout, PackedLayout
from mrt_tf.models.objective import Objective, left_pad, split_arguments

COOCCURRENCE_NORM = 0.8


class NextItemModel(Objective):
    """Encodes histories, and scores items against them.

    A subclass makes its layers in `create_layers`, and defines `encode`, `item_vectors` and
    `loss_terms`. Items are numbered from 1 to `num_items`; 0 is padding.

    Args:
        num_items: The size of the catalogue.
        num_categories: How many categories the items have, for models that use them.
        num_users: How many users there are, for models with a table of them.
        **options: Any of `mrt_tf.config.ModelOptions`.

    Call arguments:
        histories: `[batch, length]` item numbers, oldest first, padded on either side.

    Returns:
        `[batch, num_items + 1]`: the score of each item number.
    """

    #: Whether the model defines `preferences`, which `explain` and a fourth signature need.
    has_preferences = False

    def __init__(
        self, num_items: int, num_categories: int = 0, num_users: int = 0, **options: Any
    ) -> None:
        settings, kwargs = split_arguments(ModelOptions, options)
        super().__init__(self.weigh_terms(settings), settings.max_length, **kwargs)
        self.options = settings
        self.num_items, self.num_categories, self.num_users = num_items, num_categories, num_users
        rows = (num_items + 1,)
        self.frequencies = self.add_weight(shape=rows, initializer="zeros", trainable=False)
        self.categories = self.add_weight(
            shape=rows, initializer="zeros", dtype="int32", trainable=False
        )
        self.create_layers(settings)

    @staticmethod
    def weigh_terms(options: ModelOptions) -> dict[str, float]:
        """Names the terms of the loss and gives their weights."""
        return {"next_item": 1.0}

    def create_layers(self, options: ModelOptions) -> None:
        """Makes the model's layers and weights."""

    def encode(self, histories: Tensor) -> Tensor:
        """Turns left-padded `[batch, length]` histories into `[batch, depth]` queries."""
        raise NotImplementedError

    def represent(self, query: Query) -> Tensor:
        """Like `encode`, for a query of any length. A model that reads times overrides this."""
        return self.encode(query.newest(self.max_length).items)

    def item_vectors(self, items: Tensor) -> Tensor:
        """Returns `[..., depth]`: all that `score` needs to know of each item."""
        raise NotImplementedError

    def score(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """Scores `[..., n, depth]` items for `[..., m, depth]` queries, giving `[..., m, n]`."""
        return ops.einsum("...md,...nd->...mn", queries, vectors)

    def similarities(self, item: int, vectors: Tensor) -> Tensor:
        """How alike every item is to one of them, given all their vectors."""
        vectors = unit(vectors)
        return ops.matmul(vectors, vectors[item])

    def pretraining(self, options: EditingOptions) -> Objective | None:
        """Returns the objective of the pre-training stage, if the model has one."""
        return None

    def adapt(self, sequences: Sequences, categories: np.ndarray | None = None) -> None:
        """Takes from the training data whatever is counted rather than learned."""
        self.frequencies.assign(sequences.counts() / len(sequences))
        if categories is not None:
            self.categories.assign(np.append(0, categories[: self.num_items]))

    def start_from_cooccurrence(self, sequences: Sequences, seed: int) -> None:
        """Replaces the random rows of the model's item table, which is named `items`."""
        vectors = cooccurrence_vectors(sequences, self.items.output_dim, seed)
        self.items.embeddings.assign(COOCCURRENCE_NORM * vectors)

    def build(self, input_shape: Any = None) -> None:
        self.call(ops.ones((1, 2), "int32"))
        if self.term_weights:
            super().build()

    def call(self, histories: Tensor) -> Tensor:
        histories = left_pad(ops.cast(histories, "int32"), self.max_length)
        items = ops.arange(self.num_items + 1)
        return ops.where(
            items > 0, self.score(self.encode(histories), self.item_vectors(items)), HIDDEN_LOGIT
        )

    def layout(self, items: Tensor, training: bool, prefix: int = 0, extra: int = 0) -> Layout:
        """Lays out a batch with `prefix` columns before its histories and `extra` after them."""
        if training and self.widths:
            return PackedLayout(items > 0, [width + extra for width in self.widths], prefix)
        return Layout(items > 0)

    def sizes(self) -> dict[str, int]:
        return {key: getattr(self, key) for key in ("num_items", "num_categories", "num_users")}

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, **self.sizes(), **self.options.values()}
