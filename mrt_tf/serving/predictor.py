"""Recommendations, explanations and similar items, as DataFrames of raw ids."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.evaluation.ranks import rows_per_chunk
from mrt_tf.ranking.scorer import ITEM_MATRIX, Scorer
from mrt_tf.runs.run import Run
from mrt_tf.runs.scorers import load_scorer
from mrt_tf.runtime import in_lanes
from mrt_tf.serving.signatures import Signatures

_ROWS_PER_FRAME = 500_000
_MAX_CHUNK_CELLS = 2**22
_ATTENDED_ITEMS = 3
_NOTABLE = 0.05  # Of the largest weight.


class Predictor:
    """Answers with the same TensorFlow functions that the SavedModel holds."""

    def __init__(self, scorer: Scorer, corpus: Corpus, exclude_seen: bool) -> None:
        self.model, self.corpus = scorer.model, corpus
        self.item_ids = corpus.sequences.item_ids
        self.signatures = Signatures(scorer, self.item_ids.tolist(), exclude_seen)
        self._top = tf.function(self.signatures.top, autograph=False)

    @classmethod
    def newest(cls, run: Run) -> "Predictor":
        """Serves the last set of weights that the run made."""
        stage = run.newest_stage()
        return cls(load_scorer(run, stage), run.corpus_of(stage), run.config.exclude_seen)

    def recommend(
        self,
        histories: Sequences,
        k: int,
        allow: Sequence[str],
        deny: Sequence[str],
        exclude_seen: bool,
    ) -> Iterator[pd.DataFrame]:
        """Yields `user, rank, item, score` for one block of users after another."""
        histories = histories.renumber(self.item_ids)
        k = min(k, self.model.num_items)
        arguments = [tf.constant(k), tf.constant(exclude_seen)]
        if allow or deny:
            lists = (tf.constant(list(ids), tf.string) for ids in (allow, deny))
            arguments.append(self.signatures.allowed(*lists))
        top = self._top.get_concrete_function(ITEM_MATRIX, *arguments)
        lengths = np.diff(histories.offsets)

        def best(users: np.ndarray) -> tuple[np.ndarray, ...]:
            width = lengths[users].max() + 1
            items, _ = histories.window(users, histories.offsets[users + 1] - width, width)
            return users, *(part.numpy() for part in top(tf.constant(items), *arguments))

        block_size = max(1, _ROWS_PER_FRAME // k)
        for start in range(0, histories.num_users, block_size):
            block = np.arange(start, min(start + block_size, histories.num_users))
            parts = zip(*in_lanes(best, self._chunks(block, lengths)), strict=True)
            users, numbers, scores = map(np.concatenate, parts)
            order = np.argsort(users)
            rows, ranks = np.nonzero(numbers[order])
            places = order[rows], ranks
            columns = {"user": histories.user_ids[block[rows]], "rank": ranks + 1}
            yield self._frame(columns, numbers[places], scores[places])

    def _chunks(self, users: np.ndarray, lengths: np.ndarray) -> Iterator[np.ndarray]:
        """Groups histories of like length, so that one long history pads few others."""
        users = users[np.argsort(-lengths[users], kind="stable")]
        while len(users):
            room = max(1, _MAX_CHUNK_CELLS // (lengths[users[0]] + 1))
            chunk, users = np.split(users, [min(room, rows_per_chunk(self.model.num_items))])
            yield chunk

    def explain(self, history: Sequence[str], recommendations: pd.DataFrame) -> pd.DataFrame:
        """Adds the preference that gives each item most of its score, and what it attended to."""
        found = self.signatures.preferences(tf.constant([list(history)]))
        preferences, attention = found["preferences"].numpy()[0], found["attention"].numpy()[0]
        numbers = self.item_ids.get_indexer(recommendations["item"]) + 1
        vectors = self.model.item_vectors(tf.constant(numbers)).numpy()
        # Pooling is linear up to a positive factor, so each preference's share is a dot product.
        chosen = (vectors[:, : preferences.shape[1]] @ preferences.T).argmax(axis=1)
        by_item = pd.DataFrame(attention.T).groupby(list(history), sort=False).sum()
        attended = [by_item[k].nlargest(_ATTENDED_ITEMS) for k in chosen]
        attended = [weights[weights >= _NOTABLE * weights.max()] for weights in attended]
        return recommendations.drop(columns="user").assign(
            preference=chosen + 1,
            because=[weights.index.tolist() for weights in attended],
            attention=[weights.tolist() for weights in attended],
            memory=self._remembered(history, numbers),
        )

    def _remembered(self, history: Sequence[str], numbers: np.ndarray) -> np.ndarray:
        """The transition memory's part of each item's score."""
        scores = tf.zeros([1, len(numbers)])
        if self.signatures.scorer.memory:
            items, _ = self.signatures.newest(self.signatures.lookup(tf.constant([list(history)])))
            scores = self.signatures.scorer.memory(scores, items, numbers[None].astype(np.int32))
        return scores.numpy()[0]

    def similar(self, item: str, k: int) -> pd.DataFrame:
        number = self.item_ids.get_loc(item) + 1
        scores = np.array(self.model.similarities(number, self.signatures.scorer.vectors))
        scores[[0, number]] = -np.inf
        scores, numbers = map(np.asarray, tf.math.top_k(scores, min(k, self.model.num_items - 1)))
        return self._frame({"rank": np.arange(1, len(numbers) + 1)}, numbers, scores)

    def _frame(
        self, columns: dict[str, Any], numbers: np.ndarray, scores: np.ndarray
    ) -> pd.DataFrame:
        frame = pd.DataFrame({**columns, "item": self.item_ids[numbers - 1], "score": scores})
        return self.corpus.describe(frame)
