"""Recommendations, shelves, explanations and similar items, as DataFrames of raw ids."""

import collections
import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from mrt_tf.config import MAX_K
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.queries import Query
from mrt_tf.errors import InputError
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.runtime import in_lanes
from mrt_tf.serving.explanations import attention_columns, find_reasons
from mrt_tf.serving.requests import Filters, Histories
from mrt_tf.serving.shelves import Shelver, heading

_ROWS_PER_FRAME = 500_000
_MAX_CHUNK_ROWS, _MAX_CHUNK_CELLS = 512, 2**22
# Where some of the scorer's items will be passed over, it is asked for so many times `k`.
_SURPLUS = 3
_NOTHING_LEARNED = "The model has learned no event of {}, and does not read titles."


class Predictor:
    """Answers with the scoring function that the SavedModel holds."""

    def __init__(self, scorer: Scorer, corpus: Corpus) -> None:
        self.scorer, self.model, self.corpus = scorer, scorer.model, corpus
        self.item_ids = corpus.sequences.item_ids

    def recommend(self, histories: Histories, filters: Filters) -> Iterator[pd.DataFrame]:
        """Yields `user, rank, item, score` for one block of users after another."""
        sequences = histories.sequences
        lengths = np.diff(sequences.offsets)
        answer = functools.partial(self.answer, histories, filters)
        block_size = max(1, _ROWS_PER_FRAME // min(filters.k, len(self.item_ids)))
        for start in range(0, sequences.num_users, block_size):
            block = np.arange(start, min(start + block_size, sequences.num_users))
            parts = zip(*in_lanes(answer, _chunks(block, lengths)), strict=True)
            users, numbers, scores = map(np.concatenate, parts)
            order = np.argsort(users)
            rows, ranks = np.nonzero(numbers[order])
            places = order[rows], ranks
            columns = {"user": sequences.user_ids[block[rows]], "rank": ranks + 1}
            yield self._frame(columns, numbers[places], scores[places])

    def answer(
        self, histories: Histories, filters: Filters, users: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Returns the users, and their best item numbers and scores, filled up with 0."""
        query, k = _query(histories, users), min(filters.k, len(self.item_ids))
        seen = histories.seen if filters.exclude_seen else {}
        if not seen and filters.max_per_category is None:
            return users, *self.scorer.best(query, k, filters.exclude_seen, filters.allowed)
        width = min(_SURPLUS * k, len(self.item_ids), MAX_K)
        best = self.scorer.best(query, width, filters.exclude_seen, filters.allowed)
        numbers, scores = np.zeros((len(users), k), np.int32), np.zeros((len(users), k), np.float32)
        for row, (user, *offer) in enumerate(zip(users, *best, strict=True)):
            alone = Query(*(part[row : row + 1] for part in query))
            chosen = self._choose(alone, offer, seen.get(user, ()), k, filters)
            numbers[row, : len(chosen)], scores[row, : len(chosen)] = [*chosen], [*chosen.values()]
        return users, numbers, scores

    def _choose(
        self, query: Query, offer: list[np.ndarray], seen: Any, k: int, filters: Filters
    ) -> dict[int, float]:
        """Goes down one user's offer, past seen items and full categories, and asks for more."""
        chosen: dict[int, float] = {}
        passed, counts = set(seen), collections.Counter[str]()
        cap, lists = filters.max_per_category, self.corpus.category_lists
        while True:
            for number, score in zip(*offer, strict=True):
                if not number:
                    return chosen
                categories = set(lists[number - 1]) if cap and lists else set()
                if number not in passed and all(counts[name] != cap for name in categories):
                    chosen[number] = score
                    counts.update(categories)
                    if len(chosen) == k:
                        return chosen
            allowed = self.scorer.known & (True if filters.allowed is None else filters.allowed)
            allowed[[*passed, *chosen]] = False
            for name in (name for name, count in counts.items() if count == cap):
                allowed[self.corpus.members[name]] = False
            offer = [part[0] for part in self.scorer.best(query, k, filters.exclude_seen, allowed)]

    @functools.cached_property
    def shelver(self) -> Shelver:
        return Shelver(self.scorer, self.corpus.sequences)

    def shelves(self, history: Histories, filters: Filters) -> pd.DataFrame:
        """Returns `shelf, heading, because, rank, item, score` for one user."""
        query, k = _query(history, np.arange(1)), min(filters.k, len(self.item_ids))
        allowed = self.scorer.known & (True if filters.allowed is None else filters.allowed)
        if filters.exclude_seen and history.seen:
            allowed[history.seen[0]] = False
        rows = []
        for place, shelf in enumerate(
            self.shelver.shelves(query, filters.exclude_seen, allowed), 1
        ):
            best = self.scorer.best(shelf.query, k, filters.exclude_seen, shelf.allowed)
            own = dataclasses.replace(filters, allowed=shelf.allowed)
            chosen = self._choose(shelf.query, [part[0] for part in best], (), k, own)
            title = heading(names(self.corpus, shelf.because))
            because = self.item_ids[shelf.because - 1].tolist()
            for rank, (number, score) in enumerate(chosen.items(), 1):
                rows.append((place, title, because, rank, self.item_ids[number - 1], score))
        columns = ["shelf", "heading", "because", "rank", "item", "score"]
        return self.corpus.describe(pd.DataFrame(rows, columns=columns))

    def explain(self, history: Histories, filters: Filters) -> pd.DataFrame:
        """Recommends for one user, with the source and the history item behind each score."""
        query = _query(history, np.arange(1))
        if not self.scorer.known[query.items].any():
            raise InputError(_NOTHING_LEARNED.format("any item of this history"))
        (frame,) = self.recommend(history, filters)
        numbers = self.item_ids.get_indexer(frame["item"]).astype(np.int32) + 1
        reasons = find_reasons(self.scorer, query, numbers)
        causes = [self.item_ids[cause - 1] if cause else None for cause in reasons.causes]
        return frame.drop(columns="user").assign(
            **attention_columns(self.scorer, query, numbers, self.item_ids),
            memory=reasons.parts.get("followers", 0.0),
            source=reasons.sources,
            cause=pd.Series(causes, dtype=object),
            effect=reasons.effects,
        )

    def similar(self, number: int, k: int) -> pd.DataFrame:
        if not self.scorer.known[number]:
            raise InputError(_NOTHING_LEARNED.format(repr(self.item_ids[number - 1])))
        scores = np.array(self.model.similarities(number, self.scorer.vectors))
        scores[~self.scorer.known] = scores[number] = -np.inf
        scores, numbers = map(np.asarray, tf.math.top_k(scores, min(k, np.isfinite(scores).sum())))
        return self._frame({"rank": np.arange(1, len(numbers) + 1)}, numbers, scores)

    def _frame(
        self, columns: dict[str, Any], numbers: np.ndarray, scores: np.ndarray
    ) -> pd.DataFrame:
        frame = pd.DataFrame({**columns, "item": self.item_ids[numbers - 1], "score": scores})
        return self.corpus.describe(frame)


def names(corpus: Corpus, numbers: np.ndarray) -> list[str]:
    """Each item's title or, if it has none, its id."""
    rows = corpus.describe(pd.DataFrame({"item": corpus.sequences.item_ids[numbers - 1]}))
    return [row.get("title") or row["item"] for row in rows.to_dict("records")]


def _query(histories: Histories, users: np.ndarray) -> Query:
    offsets = histories.sequences.offsets
    length = max(1, (offsets[users + 1] - offsets[users]).max())
    now = np.broadcast_to(np.asarray(histories.now, np.int64), histories.sequences.num_users)[users]
    return histories.sequences.query(users, offsets[users + 1], length, now)


def _chunks(users: np.ndarray, lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Groups histories of like length, so that one long history pads few others."""
    users = users[np.argsort(-lengths[users], kind="stable")]
    while len(users):
        room = np.clip(_MAX_CHUNK_CELLS // (lengths[users[0]] + 1), 1, _MAX_CHUNK_ROWS)
        chunk, users = np.split(users, [room])
        yield chunk
