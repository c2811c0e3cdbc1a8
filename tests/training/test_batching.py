import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrt_tf.training.batching import Batches
from tests.helpers import sequences_of


@given(
    st.lists(st.integers(2, 12), min_size=1, max_size=9),
    st.integers(1, 12),
    st.integers(1, 3),
    st.booleans(),
)
def test_an_epoch_predicts_every_event_from_its_own_past(
    lengths, batch_size, parts, every_position
):
    offsets = np.cumsum([0, *lengths])
    # Each event has an item of its own, numbered in order.
    histories = {
        f"u{u}": [f"{i:03}" for i in range(*offsets[u : u + 2])] for u in range(len(lengths))
    }
    batches = Batches(sequences_of(histories), batch_size, 5, 2, every_position, parts=parts)
    found = set()
    for batch in batches.epoch(np.random.default_rng(0)):
        for history, (target, later), user in zip(*batch[:3], strict=True):
            first, last = offsets[user - 1] + 1, offsets[user]
            assert history[history > 0].tolist() == list(range(max(first, target - 5), target))
            assert later == (target + 1 if target < last else 0)
            found |= set(history[history > 0] + 1) if every_position else {target}
        for part in (batch.part(index, parts) for index in range(parts)):
            sizes = np.count_nonzero(part.histories, axis=1)
            cells = [
                (row, at + i)
                for (row, at), n in zip(part.places, sizes, strict=True)
                for i in range(n)
            ]
            assert len(set(cells)) == len(cells)
            assert max(column for _, column in cells) < 5
    assert len(found) == sum(lengths) - len(lengths)


def test_continued_training_takes_every_new_event_and_three_old_for_each():
    sequences = sequences_of({f"u{user}": "abcdefghijklm" for user in range(20)})
    batches = Batches(sequences, 10, 50, fresh=sequences.after() == 0)
    targets = np.concatenate([b.targets[:, 0] for b in batches.epoch(np.random.default_rng(0))])
    assert (len(targets), np.sum(targets == 13)) == (80, 20)


@pytest.mark.parametrize(("old", "weight"), [(6, 2), (11, 3)])
def test_a_new_event_in_a_whole_history_weighs_a_third_of_the_old_ones_or_three(old, weight):
    sequences = sequences_of({f"u{user}": "abcdefghijklm"[: old + 2] for user in range(20)})
    batches = Batches(sequences, 24, old + 1, every_position=True, fresh=sequences.after() == 0)
    weights = next(batches.epoch(np.random.default_rng(0))).weights
    np.testing.assert_allclose(weights[0], [1] * old + [weight], rtol=1e-6)
