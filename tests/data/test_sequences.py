"""From events to splits, batches and merged logs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrt_tf import InputError
from mrt_tf.config import LogOptions
from mrt_tf.data.batches import Batches
from mrt_tf.data.cooccurrence import cooccurrence_vectors
from mrt_tf.data.merging import merge
from mrt_tf.data.sequences import Sequences
from mrt_tf.reading.events import read_events
from tests.helpers import sequences_of


def from_rows(rows, columns=("user", "item", "time")):
    return Sequences.from_events(read_events(pd.DataFrame(rows, columns=columns), LogOptions()))


def spelled(sequences):
    items = np.split(sequences.item_ids.to_numpy()[sequences.items - 1], sequences.offsets[1:-1])
    return dict(zip(sequences.user_ids, map("".join, items), strict=True))


@given(st.lists(st.integers(2, 12), min_size=1, max_size=10), st.integers(1, 9), st.integers(1, 2))
def test_an_epoch_holds_every_prefix_within_the_promised_widths(lengths, batch_size, parts):
    offsets = np.cumsum([0, *lengths])
    ids = pd.RangeIndex(len(lengths)), pd.RangeIndex(offsets[-1])
    sequences = Sequences(np.arange(1, offsets[-1] + 1), offsets, None, *ids)
    batches, found = Batches(sequences, batch_size, 5, num_targets=2, parts=parts), set()
    for batch in batches.epoch(np.random.default_rng(0)):
        assert (np.count_nonzero(batch.histories, axis=1) <= batches.widths).all()
        for history, (target, later), user in zip(*batch, strict=True):
            first, last = offsets[user - 1] + 1, offsets[user]
            assert history[history > 0].tolist() == list(range(max(first, target - 5), target))
            assert later == (target + 1 if target < last else 0)
            found.add(target)
    assert len(found) == sum(lengths) - len(lengths)


def test_continued_training_takes_every_new_event_and_three_old_for_each():
    sequences = sequences_of({f"u{user}": "abcdefghijklm" for user in range(20)})
    batches = Batches(sequences, 10, 50, fresh=sequences.after() == 0)
    targets = np.concatenate([b.targets[:, 0] for b in batches.epoch(np.random.default_rng(0))])
    assert (len(targets), np.sum(targets == 13)) == (80, 20)
    assert batches.share == pytest.approx(80 / 240, abs=0.005)


@pytest.mark.parametrize("repeats_the_old_log", [True, False])
@pytest.mark.parametrize("columns", [("user", "item", "time"), ("user", "item")])
def test_a_newer_log_may_be_whole_or_only_the_new_part(repeats_the_old_log, columns):
    old = [("u", "m", 1), ("u", "n", 2), ("v", "n", 1)]
    new = [("u", "a", 3), ("u", "m", 4), ("k", "m", 5)]
    logs = [
        from_rows([row[: len(columns)] for row in rows], columns) for rows in (old, new, old + new)
    ]
    merged, fresh = merge(logs[0], logs[1 + repeats_the_old_log], LogOptions())
    assert spelled(merged) == {"u": "mnam", "v": "n", "k": "m"}
    assert list(merged.item_ids) == ["m", "n", "a"]
    assert fresh.tolist() == [False, False, True, True, False, True]
    with pytest.raises(InputError, match="no event"):
        merge(merged, logs[2], LogOptions())


def test_the_minimums_of_an_update_count_both_logs():
    old, new = from_rows([("u", "a", 1), ("u", "b", 2)]), from_rows([("v", "a", 3), ("v", "c", 4)])
    merged, _ = merge(old, new, LogOptions(min_item_events=2))
    assert spelled(merged) == {"u": "ab", "v": "a"}


def test_cooccurrence_vectors_are_alike_within_a_group_and_unlike_across():
    rng = np.random.default_rng(0)
    log = {user: [f"{user % 12:02}-{n}" for n in rng.permutation(5)] for user in range(120)}
    vectors = cooccurrence_vectors(sequences_of(log), width=8, seed=0)[1:]
    cosines, same = vectors @ vectors.T, np.arange(60)[:, None] // 5 == np.arange(60) // 5
    assert cosines[same].min() > 0.95
    assert abs(cosines[~same].mean()) < 0.1
