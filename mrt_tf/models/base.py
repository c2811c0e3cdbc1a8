"""The interface between a model and training, evaluation, recommending and export."""

from typing import Any

import numpy as np
from keras import ops

from mrt_tf.config import EditingOptions, ModelOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.titles import title_matrix, title_vectors
from mrt_tf.layers.common import HIDDEN_LOGIT, Tensor, policy_of, unit
from mrt_tf.layers.embedding import RowEmbedding, embedding
from mrt_tf.models.negatives import Negatives
from mrt_tf.models.objective import Objective, split_arguments
from mrt_tf.models.padding import left_pad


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
        # The memory is a source of the ranking; stored Keras files still name it, with no counts.
        options.pop("transition_memory", None)
        settings, kwargs = split_arguments(ModelOptions, options)
        super().__init__(self.weigh_terms(settings), settings.max_length, **kwargs)
        self.options = settings
        self.num_items, self.num_categories, self.num_users = num_items, num_categories, num_users
        table = {"shape": (num_items + 1,), "initializer": "zeros", "trainable": False}
        self.frequencies = self.add_weight(**table, autocast=False)
        # TensorFlow keeps int32 variables on the CPU, where XLA on a GPU cannot read them.
        self.categories = self.add_weight(**table, dtype="int64")
        self.negatives = Negatives(num_items)
        with policy_of(self):
            self.create_layers(settings)

    @staticmethod
    def weigh_terms(options: ModelOptions) -> dict[str, float]:
        """Names the terms of the loss and gives their weights."""
        return {"next_item": 1.0}

    def create_layers(self, options: ModelOptions) -> None:
        """Makes the model's layers and weights."""

    def create_item_table(self, width: int) -> RowEmbedding:
        """Makes the layer that gives each item its vector. A model keeps it as `self.items`."""
        title_size = self.options.hidden_size if self.options.use_titles else 0
        return embedding(self.num_items + 1, width, title_size)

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
        queries, vectors = (ops.cast(side, "float32") for side in (queries, vectors))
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
        self.negatives.adapt(sequences.counts())
        if categories is not None:
            self.categories.assign(np.append(0, categories[: self.num_items]))

    def read_titles(self, corpus: Corpus) -> None:
        """Takes the catalogue's words into the item vectors, under `use_titles`."""
        if self.options.use_titles and self.trainable_weights:
            matrix = title_matrix(corpus)
            if matrix is not None:
                titles = self.items.titles
                titles.assign(title_vectors(matrix, titles.shape[1], like=titles.numpy()))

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

    def sizes(self) -> dict[str, int]:
        return {key: getattr(self, key) for key in ("num_items", "num_categories", "num_users")}

    def get_config(self) -> dict[str, Any]:
        own = {"name": self.name, "dtype": self.dtype_policy.name}
        return own | self.sizes() | self.options.values()
