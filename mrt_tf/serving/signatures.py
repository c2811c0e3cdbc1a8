"""The SavedModel's signatures. They take and return the user's own ids."""

from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from mrt_tf.config import MAX_K
from mrt_tf.data.queries import Query
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking import MAX_SECONDS
from mrt_tf.ranking.scorer import QUERY, Scorer
from mrt_tf.ranking.tracing import traced
from mrt_tf.runtime import writing
from mrt_tf.serving.warmup import write_warmup

#: The most recommendations in one answer: `k` times the batch's size.
MAX_ANSWERS = 50_000_000

_HISTORY = tf.TensorSpec([None, None], tf.string, "history")
_K = tf.TensorSpec([], tf.int32, "k")
_FILTERS = [
    tf.TensorSpec([None], tf.string, "allow"),
    tf.TensorSpec([None], tf.string, "deny"),
    tf.TensorSpec([], tf.bool, "exclude_seen"),
]
_TIMES = [tf.TensorSpec([None, None], tf.int64, "times"), tf.TensorSpec([None], tf.int64, "now")]
_INPUTS = {
    "serving_default": [_HISTORY, _K],
    "filtered": [_HISTORY, _K, *_FILTERS],
    "timed": [_HISTORY, _K, *_FILTERS, *_TIMES],
    "score": [_HISTORY, tf.TensorSpec([None, None], tf.string, "candidates")],
    "preferences": [_HISTORY],
}


class Signatures:
    """A scorer between two look-ups: raw ids to numbers, and back.

    Args:
        scorer: The network, with any sources and ranker.
        item_ids: The raw id of each item number from 1.
        exclude_seen: What `serving_default` does with the history's own items.
    """

    def __init__(self, scorer: Scorer, item_ids: Sequence[str], exclude_seen: bool) -> None:
        self.scorer, self.model, self.exclude_seen = scorer, scorer.model, exclude_seen
        self.ids = tf.Variable(["", *item_ids], trainable=False)
        # Padding, unknown ids and items that the scorer knows nothing of all become 0.
        numbers = tf.range(1, len(item_ids) + 1) * tf.cast(scorer.known[1:], tf.int32)
        self.numbers = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(list(item_ids), numbers), 0
        )
        # Three signatures share it, so the SavedModel holds it once.
        self._top = traced(scorer.top, QUERY, *scorer.filter_specs)

    def serving_default(self, history: Tensor, k: Tensor) -> dict[str, Tensor]:
        everything = tf.fill(self.ids.shape, True)
        return self._answer(self._untimed(history), k, self.exclude_seen, everything)

    def filtered(
        self, history: Tensor, k: Tensor, allow: Tensor, deny: Tensor, exclude_seen: Tensor
    ) -> dict[str, Tensor]:
        return self._answer(self._untimed(history), k, exclude_seen, self._allowed(allow, deny))

    def timed(
        self,
        history: Tensor,
        k: Tensor,
        allow: Tensor,
        deny: Tensor,
        exclude_seen: Tensor,
        times: Tensor,
        now: Tensor,
    ) -> dict[str, Tensor]:
        shape = tf.shape(history)
        fits = tf.reduce_all(tf.shape(times) == shape) & (tf.size(now) == shape[0])
        latest = tf.maximum(tf.reduce_max(times), tf.reduce_max(now))
        times, now = _checked(
            [times, now],
            (fits, "times must have the shape of history, and now one value for each row."),
            (latest <= MAX_SECONDS, "times and now must be in Unix seconds, not milliseconds."),
        )
        query = Query(self.numbers.lookup(history), times, now)
        return self._answer(query, k, exclude_seen, self._allowed(allow, deny))

    def score(self, history: Tensor, candidates: Tensor) -> dict[str, Tensor]:
        fits = tf.shape(candidates)[0] == tf.shape(history)[0]
        [candidates] = _checked([candidates], (fits, "candidates needs a row for each history."))
        scores = self.scorer.score(self._untimed(history), self.numbers.lookup(candidates))
        return {"scores": scores}

    def preferences(self, history: Tensor) -> dict[str, Tensor]:
        # A column of padding makes a history of length 0 harmless.
        items = tf.pad(self.numbers.lookup(history), [[0, 0], [1, 0]])
        preferences, attention = self.model.preferences(items)
        return {"preferences": preferences, "attention": attention[..., 1:]}

    def _untimed(self, history: Tensor) -> Query:
        shape = tf.shape(history)
        times, now = tf.zeros(shape, tf.int64), tf.zeros(shape[:1], tf.int64)
        return Query(self.numbers.lookup(history), times, now)

    def _allowed(self, allow: Tensor, deny: Tensor) -> Tensor:
        """Returns a mask over item numbers. An `allow` with no ids allows all."""

        def listed(ids: Tensor) -> Tensor:
            counts = tf.scatter_nd(
                self.numbers.lookup(ids)[:, None], tf.ones_like(ids, tf.int32), self.ids.shape
            )
            return counts > 0

        return (listed(allow) | tf.reduce_all(tf.equal(allow, ""))) & ~listed(deny)

    def _answer(self, query: Query, k: Tensor, *filters: Tensor) -> dict[str, Tensor]:
        most = tf.minimum(MAX_K, MAX_ANSWERS // tf.maximum(tf.size(query.now), 1))
        message = f"k must be from 0 to {MAX_K}, and at most {MAX_ANSWERS} for the whole batch."
        [k] = _checked([k], ((k >= 0) & (k <= most), message))
        numbers, scores = self._top(query, k, *filters)
        return {"items": tf.gather(self.ids, numbers), "scores": scores}

    def export(self, path: Path) -> None:
        """Writes a SavedModel that holds the weights and the vocabulary, and nothing of Keras."""
        module = tf.Module()
        module.tables = [*self.scorer.variables(), self.ids, self.numbers]
        signatures = {
            name: tf.function(getattr(self, name), autograph=False).get_concrete_function(*inputs)
            for name, inputs in _INPUTS.items()
            if name != "preferences" or self.model.has_preferences
        }
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        with writing(path):
            tf.saved_model.save(module, str(path), signatures, options)
            item = self.ids[int(self.scorer.known.argmax())].numpy().decode()
            write_warmup(path, {name: _INPUTS[name] for name in signatures}, item)


def _checked(values: list[Tensor], *rules: tuple[Tensor, str]) -> list[Tensor]:
    """Returns the values, which nothing can use before every rule has been found to hold."""
    with tf.control_dependencies([tf.debugging.Assert(holds, [text]) for holds, text in rules]):
        return tf.identity_n(values)
