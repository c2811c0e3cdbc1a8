"""The one scoring function behind every metric and every signature."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.layers.common import Tensor
from mrt_tf.models.base import NextItemModel
from mrt_tf.ranking.filters import LOWEST, Filter
from mrt_tf.ranking.memory import TransitionMemory
from mrt_tf.ranking.requests import tidy
from mrt_tf.ranking.tracing import traced

ITEM_MATRIX = tf.TensorSpec([None, None], tf.int32)
QUERY = Query(ITEM_MATRIX, tf.TensorSpec([None, None], tf.int64), tf.TensorSpec([None], tf.int64))

# A batch is scored a few rows at a time, with about so many scores in hand.
_CHUNK_CELLS, _CHUNK_ROWS = 2**24, 256
# What an event of the history or a candidate needs, in the same unit.
_CELLS_PER_ITEM = 32


class Scorer:
    """Scores items with a network and any transition memory.

    `best` and `rate` take and return arrays. `top` and `score` are the same for tensors, and are
    what a SavedModel holds. All take any query, of any size.

    Args:
        model: The network. Call `refresh` when its weights have changed.
        known: `bool[num_items + 1]`, the items that may be read and offered. By default, all.
        memory: Its votes are added to the network's scores.
        popular: The scores for an empty history. By default, each item's share of all events.
    """

    def __init__(
        self,
        model: NextItemModel,
        known: np.ndarray | None = None,
        memory: TransitionMemory | None = None,
        popular: np.ndarray | None = None,
    ) -> None:
        self.model, self.memory, self.size = model, memory, model.num_items + 1
        self.known = (np.arange(self.size) > 0) & (True if known is None else known)
        self.vectors = tf.Variable(self._item_vectors(), trainable=False)
        self._known = tf.Variable(self.known, trainable=False)
        self._popular = model.frequencies.value
        if popular is not None:
            self._popular = tf.Variable(popular, dtype=tf.float32, trainable=False)
        #: `k`, `exclude_seen` and `allowed`.
        self.filter_specs = [
            tf.TensorSpec([], tf.int32),
            tf.TensorSpec([], tf.bool),
            tf.TensorSpec([self.size], tf.bool),
        ]
        self._traced_top = traced(self._dense_top, QUERY, *self.filter_specs)
        self._traced_score = traced(self._sparse_score, QUERY, ITEM_MATRIX)

    def refresh(self) -> None:
        self.vectors.assign(self._item_vectors())

    def variables(self) -> list[tf.Variable]:
        """All that `top` and `score` read."""
        weights = [*self.model.weights, *(self.memory.weights if self.memory else [])]
        return [self.vectors, self._known, self._popular, *(weight.value for weight in weights)]

    def best(
        self, query: Query, k: int, exclude_seen: bool, allowed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's best `k` item numbers and scores, filled up with 0 and `LOWEST`."""
        allowed = self.known if allowed is None else allowed
        filters = map(tf.constant, (int(k), bool(exclude_seen), allowed))
        numbers, scores = self.top(as_tensors(query), *filters)
        return numbers.numpy(), scores.numpy()

    def rate(self, query: Query, candidates: np.ndarray) -> np.ndarray:
        """Returns the scores of each row's `[batch, n]` candidates; `LOWEST` for unknown ones."""
        return self.score(as_tensors(query), tf.cast(candidates, tf.int32)).numpy()

    def parts(self, query: Query, candidates: np.ndarray) -> dict[str, np.ndarray]:
        """Returns, by source, how much lower each candidate's score would be without it."""
        scores = self.rate(query, candidates)
        if self.memory is None:
            return {"network": scores}
        histories = tidy(as_tensors(query), self._known).newest(self.model.max_length).items
        votes = self.memory(tf.zeros_like(scores), histories, tf.cast(candidates, tf.int32)).numpy()
        return {"network": scores - votes, "followers": votes}

    def best_without_each(self, query: Query, k: int, exclude_seen: bool) -> dict[str, np.ndarray]:
        """Returns, for each of a ranker's sources, the best items with its features neutralised."""
        return {}

    def top(
        self, query: Query, k: Tensor, exclude_seen: Tensor, allowed: Tensor
    ) -> tuple[Tensor, Tensor]:
        numbers, scores = self.in_chunks(
            lambda query: self._top(query, k, exclude_seen, allowed),
            [tf.int32, tf.float32],
            k,
            query,
        )
        return numbers, scores

    def score(self, query: Query, candidates: Tensor) -> Tensor:
        [scores] = self.in_chunks(
            lambda *chunk: [self._score(*chunk)],
            [tf.float32], tf.shape(candidates)[1], query, candidates,
        )  # fmt: skip
        return tf.where(tf.gather(tf.convert_to_tensor(self._known), candidates), scores, LOWEST)

    def in_chunks(
        self,
        function: Callable,
        dtypes: Sequence[tf.DType],
        width: Tensor,
        query: Query,
        *more: Any,
    ) -> list[Tensor]:
        """Calls `function(query, *more)` on so few rows at a time that memory stays bounded."""
        count, length = tf.unstack(tf.shape(query.items))
        cost = self.size + _CELLS_PER_ITEM * (length + width)
        step = tf.clip_by_value(_CHUNK_CELLS // cost, 1, _CHUNK_ROWS)
        if tf.executing_eagerly() and count <= step:
            return list(function(query, *more))  # An eager loop costs as much as a small request.
        chunks = tf.maximum((count + step - 1) // step, 1)

        def body(index: Tensor, arrays: list[tf.TensorArray]) -> tuple[Tensor, list]:
            rows = slice(index * step, (index + 1) * step)
            results = function(*tf.nest.map_structure(lambda whole: whole[rows], (query, *more)))
            return index + 1, [a.write(index, r) for a, r in zip(arrays, results, strict=True)]

        empty = [tf.TensorArray(dtype, chunks, infer_shape=False) for dtype in dtypes]
        arrays = tf.while_loop(
            lambda index, _: index < chunks, body, (0, empty), parallel_iterations=1
        )[1]
        return [array.concat() for array in arrays]

    def network_scores(self, query: Query, candidates: Tensor = None) -> Tensor:
        """Returns `[batch, num_items + 1]` scores for a tidy query, or those of its candidates."""
        # Gathering straight from a variable would make every later read copy all of it.
        vectors, popular = tf.convert_to_tensor(self.vectors), tf.convert_to_tensor(self._popular)
        queries, empty = self.model.represent(query), query.items[:, -1:] == 0
        if candidates is None:
            scores = self.model.score(queries, vectors)
        else:
            scores = self.model.score(queries[:, None], tf.gather(vectors, candidates))[:, 0]
            popular = tf.gather(popular, candidates)
        scores = tf.cast(scores, tf.float32)
        if self.memory:
            scores = self.memory(scores, query.newest(self.model.max_length).items, candidates)
        return tf.where(empty, popular, scores)

    def _top(self, query: Query, *filters: Tensor) -> tuple[Tensor, Tensor]:
        return self._traced_top(query, *filters)

    def _score(self, query: Query, candidates: Tensor) -> Tensor:
        return self._traced_score(query, candidates)

    def _dense_top(
        self, query: Query, k: Tensor, exclude_seen: Tensor, allowed: Tensor
    ) -> tuple[Tensor, Tensor]:
        query, keep = self.prepare(query, exclude_seen, allowed)
        return keep.best(self.network_scores(query), k)

    def _sparse_score(self, query: Query, candidates: Tensor) -> Tensor:
        return self.network_scores(tidy(query, tf.convert_to_tensor(self._known)), candidates)

    def prepare(self, query: Query, exclude_seen: Tensor, allowed: Tensor) -> tuple[Query, Filter]:
        known = tf.convert_to_tensor(self._known)
        query = tidy(query, known)
        return query, Filter(query, exclude_seen, allowed & known)

    def _item_vectors(self) -> Tensor:
        return self.model.item_vectors(keras.ops.arange(self.size))


def as_tensors(query: Query) -> Query:
    return Query(*(tf.cast(values, spec.dtype) for values, spec in zip(query, QUERY, strict=True)))
