"""What is worked out from sequences alone."""

import numpy as np

from mrt_tf.data.cooccurrence import cooccurrence_vectors
from tests.helpers import sequences_of


def test_compacting_drops_users_and_items_without_events():
    sequences = sequences_of({"u": "cb", "v": "a", "w": "c"})
    compact = sequences.select(sequences.users != 1).compact()
    assert (list(compact.user_ids), list(compact.item_ids)) == (["u", "w"], ["b", "c"])
    assert (compact.items.tolist(), compact.offsets.tolist()) == ([2, 1, 2], [0, 2, 3])


def test_cooccurrence_vectors_are_alike_within_a_group_and_unlike_across():
    rng = np.random.default_rng(0)
    log = {user: [f"{user % 12:02}-{n}" for n in rng.permutation(5)] for user in range(120)}
    vectors = cooccurrence_vectors(sequences_of(log), width=8, seed=0)[1:]
    cosines, same = vectors @ vectors.T, np.arange(60)[:, None] // 5 == np.arange(60) // 5
    assert cosines[same].min() > 0.95
    assert abs(cosines[~same].mean()) < 0.1
