import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrt_tf.config import Config, LogOptions
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part, make_split
from mrt_tf.evaluation import ranks
from mrt_tf.evaluation.candidates import popularity_negatives
from mrt_tf.evaluation.metrics import summarize
from mrt_tf.evaluation.ranks import Evaluator
from mrt_tf.reading.events import read_events
from tests.helpers import sequences_of


def constant(scores):
    return lambda histories: np.tile(scores, (len(histories), 1))


def evaluator(histories, **options):
    return Evaluator(make_split(sequences_of(histories)), Part.TEST, Config(**options))


def test_ranks_worked_by_hand():
    log, scores = {"u": "abd", "v": "efe", "w": "efc"}, constant([99.0, 6, 5, 3, 3, 2, 1])
    found = evaluator(log).rank(scores)
    # For u, c ties with d; v's target is a repeat; w's is behind a and b and ties with d.
    assert found["full"].tolist() == [2, np.inf, 4]
    assert found["sampled"].tolist() == [2, 5, 4]
    assert evaluator(log, exclude_seen=False).rank(scores)["full"].tolist() == [4, 5, 4]


def test_seen_items_beyond_the_models_window_are_left_out_too():
    found = evaluator({"u": "abcde", "v": "f"}, max_length=2).rank(
        constant([0.0, 9, 9, 9, 9, 1, 2])
    )
    assert found["full"].tolist() == [2]


def test_the_model_never_sees_the_answer():
    ((_, histories),) = evaluator({"u": "abcd", "v": "abce"}).chunks()
    assert histories.tolist() == [[1, 2, 3], [1, 2, 3]]


def test_equal_scores_are_no_hit_and_nan_is_an_error():
    subject = evaluator({f"u{n}": [f"i{3 * n + step}" for step in range(3)] for n in range(40)})
    for found in subject.rank(constant(np.zeros(121))).values():
        assert summarize(found)["recall@10"] == 0
    with pytest.raises(FloatingPointError):
        subject.rank(constant(np.full(121, np.nan)))


def test_after_a_date_each_event_follows_its_own_past_and_new_items_miss():
    sequences = sequences_of({"u": "abcdxa", "v": "bcdab"})
    subject = Evaluator(make_split(sequences, 4 * 10**9), Part.TEST, Config(exclude_seen=False))
    assert subject.histories(np.arange(3)).tolist() == [[1, 2, 3, 4], [1, 2, 3, 4], [2, 3, 4, 1]]
    for found in subject.rank(constant([0.0, 4, 3, 2, 1])).values():
        assert found[:2].tolist() == [np.inf, 1]


def test_a_large_job_ranks_a_fixed_sample(monkeypatch):
    monkeypatch.setattr(ranks, "MIN_EVENTS", 1)
    split = make_split(sequences_of({f"u{n}": "abc" for n in range(50)}))
    first, second = (Evaluator(split, Part.TEST, Config(), budget=30) for _ in range(2))
    assert (len(first), first.held_out) == (10, 50)
    np.testing.assert_array_equal(first.users, second.users)


@given(st.lists(st.lists(st.integers(0, 130), min_size=1, max_size=60), min_size=1, max_size=6))
def test_negatives_are_distinct_unowned_and_as_many_as_there_can_be(histories):
    sequences = sequences_of(dict(enumerate([*histories, range(0, 131, len(histories))])))
    users, rng = np.arange(sequences.num_users), np.random.default_rng(0)
    for user, row in enumerate(popularity_negatives(sequences, users, sequences.num_items, rng)):
        owned, drawn = set(sequences.items[sequences.users == user]), row[row > 0]
        assert len(set(drawn) - owned) == len(drawn) == min(100, sequences.num_items - len(owned))


@pytest.mark.parametrize(("name", "paper"), [("toys_pro.txt", 0.0318), ("ml-100k.txt", 0.0755)])
def test_popularity_matches_the_paper(real_data, name, paper):
    split = make_split(Sequences.from_events(read_events(real_data / name, LogOptions())))
    scores = constant(split.through(Part.TRAIN).counts().astype("float32"))
    # ML-100k has few users, so one draw of negatives is noisy.
    configs = [dataclasses.replace(Config(), seed=seed) for seed in range(2)]
    found = [Evaluator(split, Part.TEST, config).rank(scores)["sampled"] for config in configs]
    assert summarize(np.concatenate(found))["ndcg@10"] == pytest.approx(paper, abs=0.005)
