"""Scoring in three steps: sources offer and describe candidates, and the ranker orders them."""

from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf

from mrt_tf.data.corpus import Corpus
from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.titles import title_matrix
from mrt_tf.layers.common import Tensor
from mrt_tf.models.base import NextItemModel
from mrt_tf.ranking.filters import top_items
from mrt_tf.ranking.new_items import borrow_vectors
from mrt_tf.ranking.places import Places
from mrt_tf.ranking.ranker import Ranker
from mrt_tf.ranking.requests import round_times
from mrt_tf.ranking.scorer import ITEM_MATRIX, QUERY, Scorer, as_tensors
from mrt_tf.ranking.sources import create_sources
from mrt_tf.ranking.tracing import traced

#: Up to this `k` the candidates are the same, so a shorter list is the start of a longer one.
STABLE_K = 30


class RankedScorer(Scorer):
    """A `Scorer` whose scores are the ranker's. Call `adapt`, then fit or restore `ranker`.

    An item's score depends on the query alone, not on the filters or the other candidates.
    """

    def __init__(
        self, model: NextItemModel, known: np.ndarray, corpus: Corpus, use_titles: bool
    ) -> None:
        super().__init__(model, known)
        titles, learned = (
            title_matrix(corpus) if use_titles else None,
            model.frequencies.numpy() > 0,
        )
        if titles is not None and model.trainable_weights:
            self.vectors.assign(borrow_vectors(self.vectors.numpy(), titles, learned))
        self.sources = create_sources(self.network_scores, corpus.sequences, titles, use_titles)
        names = [f"{source.label}/{name}" for source in self.sources for name in source.features]
        self.ranker = Ranker(names, num_gates=len(self.sources[-1].features))
        seconds = corpus.sequences.seconds
        self._origin = int(seconds.max())
        self._tick = int(np.gcd.reduce(self._origin - seconds[seconds > 0])) or 1
        self.describe = traced(self._describe, QUERY, ITEM_MATRIX, *self.filter_specs)
        features = tf.TensorSpec([None, None, len(names)])
        self._traced_order = traced(self._order, ITEM_MATRIX, features, self.filter_specs[0])

    def adapt(self, sequences: Sequences) -> None:
        """Counts every source's tables from these events."""
        for source in self.sources:
            source.adapt(sequences)

    def variables(self) -> list[tf.Variable]:
        layers: list[keras.Layer] = [*self.sources, self.ranker]
        return super().variables() + [weight.value for layer in layers for weight in layer.weights]

    def offer_counts(self, k: Tensor) -> list[Tensor]:
        """How many items each source offers. The first can offer any, and fills a long list."""
        counts = [source.num_offers * tf.sign(k) for source in self.sources]
        return [counts[0] + tf.clip_by_value(k - STABLE_K, 0, self.size), *counts[1:]]

    def _describe(
        self, query: Query, extra: Tensor, k: Tensor, exclude_seen: Tensor, allowed: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Returns the sources' offers for a list of `k` and then the `extra` items, with features.

        Items that the filters leave out are returned as 0, but keep their features.
        """
        query, keep = self.prepare(query, exclude_seen, allowed)
        query = round_times(query, self._tick, self._origin)
        counts = zip(self.sources, self.offer_counts(k), strict=True)
        advice = [source.advise(query, keep, count) for source, count in counts]
        items = tf.concat([*(each.offers for each in advice), extra], axis=1)
        return keep.passing(items), tf.concat([each.describe(items) for each in advice], axis=-1)

    def _offers(self, query: Query, *filters: Tensor) -> tuple[Tensor, Tensor]:
        return self.describe(query, query.items[:, :0], *filters)

    def _order(self, items: Tensor, features: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
        return top_items(self.ranker(features), k, Places(items, self.size).distinct)

    def features(self, query: Query, candidates: Tensor) -> Tensor:
        return self.describe(query, candidates, 0, False, tf.ones([self.size], tf.bool))[1]

    def _top(self, query: Query, *filters: Tensor) -> tuple[Tensor, Tensor]:
        return self._traced_order(*self._offers(query, *filters), filters[0])

    def _score(self, query: Query, candidates: Tensor) -> Tensor:
        return self.ranker(self.features(query, candidates))

    def parts(self, query: Query, candidates: np.ndarray) -> dict[str, np.ndarray]:
        def differences(query: Query, candidates: Tensor) -> list[Tensor]:
            features = self.features(query, candidates)
            scores = self.ranker(features)
            return [scores - self.ranker(without) for without in self._without_each(features)]

        candidates = tf.cast(candidates, tf.int32)
        return self._by_source(differences, tf.float32, candidates.shape[1], query, candidates)

    def best_without_each(self, query: Query, k: int, exclude_seen: bool) -> dict[str, np.ndarray]:
        def lists(query: Query) -> list[Tensor]:
            items, features = self._offers(query, k, exclude_seen, self.known)
            return [self._traced_order(items, each, k)[0] for each in self._without_each(features)]

        return self._by_source(lists, tf.int32, k, query)

    @property
    def _labels(self) -> list[str]:
        return [source.label for source in self.sources if source.num_offers]

    def _without_each(self, features: Tensor) -> Iterator[Tensor]:
        for label in self._labels:
            yield self.ranker.neutralize(features, f"{label}/")

    def _by_source(
        self, function: Callable, dtype: tf.DType, width: int, query: Query, *more: Tensor
    ) -> dict[str, np.ndarray]:
        dtypes = [dtype] * len(self._labels)
        results = self.in_chunks(function, dtypes, width, as_tensors(query), *more)
        return {label: each.numpy() for label, each in zip(self._labels, results, strict=True)}
