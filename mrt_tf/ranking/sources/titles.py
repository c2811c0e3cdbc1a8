"""The items whose titles and categories share words with the history's."""

import numpy as np
import tensorflow as tf
from scipy import sparse

from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.filters import Filter
from mrt_tf.ranking.places import Places
from mrt_tf.ranking.sources.base import Advice, Source, floats, merge_axes, newest_first, rows
from mrt_tf.ranking.tables import cell_values, strongest_columns

_WORDS_PER_ITEM, _ITEMS_PER_WORD = 12, 32
# So many of the newest items are compared with a candidate, and so many look for candidates.
_COMPARED, _SEARCHING = 8, 3
_DECAY = 0.75


class Titles(Source):
    """Keeps each item's weightiest words, and each word's weightiest items.

    Candidates are looked up by word, so no item is ever compared with all the others.
    """

    label = "titles"
    features = ("newest", "closest", "recent", "recent cubed", "mean")
    num_offers = 40

    def __init__(self, size: int, matrix: sparse.csr_array | None) -> None:
        super().__init__()
        # Word 0 is padding.
        columns = [sparse.csr_array((size, 1), dtype=np.float32)]
        self._matrix = sparse.hstack(columns + [matrix] * (matrix is not None), "csr")
        words = strongest_columns(self._matrix, _WORDS_PER_ITEM)
        self.words = self.add_table(*words.shape, dtype="int32")
        self.word_weights = self.add_table(*words.shape)
        self.words.assign(words)
        self.word_weights.assign(cell_values(self._matrix, words))
        self.items = self.add_table(self._matrix.shape[1], _ITEMS_PER_WORD, dtype="int32")
        self.item_weights = self.add_table(*self.items.shape)

    def adapt(self, sequences: Sequences) -> None:
        by_word = self._matrix.T.tocsr()
        # A common word has more items than fit, and keeps the more popular.
        popularity = sparse.diags_array(np.log(3 + sequences.counts()))
        items = strongest_columns(by_word @ popularity, _ITEMS_PER_WORD)
        self.items.assign(items)
        self.item_weights.assign(cell_values(by_word, items))

    def advise(self, query: Query, keep: Filter, count: Tensor) -> Advice:
        newest = newest_first(query.items, _COMPARED)
        words, weights = rows(self.words, newest), rows(self.word_weights, newest)
        say = _DECAY ** np.arange(_COMPARED, dtype=np.float32)
        owners = tf.eye(tf.shape(newest)[1], _COMPARED)[:, None]
        places = Places(merge_axes(words), self.items.shape[0])
        profile = places.totals(merge_axes(weights[..., None] * owners))
        lengths = tf.maximum(tf.reduce_sum(floats(newest > 0), axis=1), 1)[:, None]

        def describe(items: Tensor) -> Tensor:
            shared = places.read(profile, merge_axes(rows(self.words, items)))
            shared = tf.reshape(shared, [*tf.unstack(tf.shape(items)), _WORDS_PER_ITEM, _COMPARED])
            cosines = tf.reduce_sum(shared * rows(self.word_weights, items)[..., None], axis=2)
            recent, cubed = (
                tf.linalg.matvec(c, say) for c in (cosines, cosines * cosines * cosines)
            )
            closest, mean = tf.reduce_max(cosines, axis=2), tf.reduce_sum(cosines, axis=2) / lengths
            return tf.stack([cosines[..., 0], closest, recent, cubed, mean], axis=-1)

        searching = tf.minimum(tf.shape(newest)[1], tf.minimum(count, _SEARCHING))
        searched = merge_axes(words[:, :searching])
        urges = merge_axes(weights[:, :searching] * tf.constant(say)[:searching, None])
        found = Places(merge_axes(rows(self.items, searched)), self.words.shape[0])
        votes = merge_axes(urges[..., None] * rows(self.item_weights, searched))
        priorities = found.totals(votes[..., None])[..., 0]
        return Advice(keep.best(priorities, count, found.distinct)[0], describe)
