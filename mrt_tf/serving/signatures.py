"""The SavedModel's signatures. They take and return the user's own ids."""

from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf

from mrt_tf.config import MAX_K
from mrt_tf.layers.common import Tensor
from mrt_tf.models.padding import newest_order
from mrt_tf.ranking.scorer import LOWEST, Scorer, best_items
from mrt_tf.runs.atomic import atomically
from mrt_tf.runtime import writing

_HISTORY = tf.TensorSpec([None, None], tf.string, "history")
_K = tf.TensorSpec([], tf.int32, "k")
_INPUTS = {
    "serving_default": [_HISTORY, _K],
    "filtered": [
        _HISTORY,
        _K,
        tf.TensorSpec([None], tf.string, "allow"),
        tf.TensorSpec([None], tf.string, "deny"),
        tf.TensorSpec([], tf.bool, "exclude_seen"),
    ],
    "score": [_HISTORY, tf.TensorSpec([None, None], tf.string, "candidates")],
    "preferences": [_HISTORY],
}


class Signatures:
    """A model between two look-ups: raw ids to numbers, and back.

    Args:
        scorer: The model.
        item_ids: The raw id of each item number from 1.
        exclude_seen: What `serving_default` does with the history's own items.
    """

    def __init__(self, scorer: Scorer, item_ids: Sequence[str], exclude_seen: bool) -> None:
        self.scorer, self.model, self.exclude_seen = scorer, scorer.model, exclude_seen
        self.ids = tf.Variable(["", *item_ids], trainable=False)
        # Padding and unknown ids both become 0.
        self.numbers = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(list(item_ids), tf.range(1, len(item_ids) + 1)), 0
        )

    def serving_default(self, history: Tensor, k: Tensor) -> dict[str, Tensor]:
        items = self.lookup(history)
        return self._named(*self.top(items, k, self.exclude_seen))

    def filtered(
        self, history: Tensor, k: Tensor, allow: Tensor, deny: Tensor, exclude_seen: Tensor
    ) -> dict[str, Tensor]:
        items = self.lookup(history)
        return self._named(*self.top(items, k, exclude_seen, self.allowed(allow, deny)))

    def score(self, history: Tensor, candidates: Tensor) -> dict[str, Tensor]:
        numbers = self.numbers.lookup(candidates)
        scores = self.scorer.score(self.newest(self.lookup(history))[0], numbers)
        return {"scores": tf.where(numbers > 0, scores, LOWEST)}

    def preferences(self, history: Tensor) -> dict[str, Tensor]:
        newest, columns = self.newest(self.lookup(history))
        preferences, attention = self.model.preferences(newest)
        # Put each weight back under the id that it belongs to.
        placement = tf.one_hot(columns - 1, tf.shape(history)[1])
        return {"preferences": preferences, "attention": tf.matmul(attention, placement)}

    def allowed(self, allow: Tensor, deny: Tensor) -> Tensor:
        """Returns a mask over item numbers. An `allow` with no ids allows all."""

        def listed(ids: Tensor) -> Tensor:
            counts = tf.scatter_nd(
                self.numbers.lookup(ids)[:, None], tf.ones_like(ids, tf.int32), self.ids.shape
            )
            return counts > 0

        return (listed(allow) | tf.reduce_all(tf.equal(allow, ""))) & ~listed(deny)

    def top(
        self, items: Tensor, k: Tensor, exclude_seen: Tensor, allowed: Tensor = None
    ) -> tuple[Tensor, Tensor]:
        """Returns the `best_items` for histories of item numbers."""
        tf.debugging.Assert((k >= 0) & (k <= MAX_K), [f"k must be from 0 to {MAX_K}."])
        scores = self.scorer.score(self.newest(items)[0])
        if allowed is not None:
            scores = tf.where(allowed, scores, LOWEST)
        # Every row of `items` has a 0, so this rules out the padding item too.
        banned = items * tf.cast(exclude_seen, tf.int32)
        rows = tf.broadcast_to(tf.range(tf.shape(items)[0])[:, None], tf.shape(items))
        return best_items(scores, tf.reshape(tf.stack([rows, banned], axis=-1), [-1, 2]), k)

    def lookup(self, history: Tensor) -> Tensor:
        """Item numbers, after one column of padding, which makes an empty history harmless."""
        return tf.pad(self.numbers.lookup(history), [[0, 0], [1, 0]])

    def newest(self, items: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the known items that the model reads, left-padded, and their columns."""
        longest = tf.reduce_max(tf.math.count_nonzero(items, axis=1, dtype=tf.int32))
        columns = newest_order(items, tf.clip_by_value(longest, 1, self.model.max_length))
        return tf.gather(items, columns, batch_dims=1), columns

    def _named(self, numbers: Tensor, scores: Tensor) -> dict[str, Tensor]:
        return {"items": tf.gather(self.ids, numbers), "scores": scores}

    def export(self, path: Path) -> None:
        """Writes a SavedModel that holds the weights and the vocabulary, and nothing of Keras."""
        module = tf.Module()
        module.weights = [weight.value for weight in self.model.weights]
        module.memory = [w.value for w in self.scorer.memory.weights] if self.scorer.memory else []
        module.tables = [self.scorer.vectors, self.ids, self.numbers]
        signatures = {
            name: tf.function(getattr(self, name), autograph=False).get_concrete_function(*inputs)
            for name, inputs in _INPUTS.items()
            if name != "preferences" or self.model.has_preferences
        }
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        with writing(path), atomically(path) as partial:
            tf.saved_model.save(module, str(partial), signatures, options)
