import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrt_tf.config import Config, LogOptions
from mrt_tf.data.cases import Cases
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part, make_split
from mrt_tf.evaluation import evaluator as module
from mrt_tf.evaluation.candidates import popularity_negatives
from mrt_tf.evaluation.evaluator import Evaluator, cases_to_rank, validation
from mrt_tf.evaluation.metrics import summarize
from mrt_tf.evaluation.rules import popularity
from mrt_tf.reading.events import read_events
from tests.helpers import sequences_of


@dataclasses.dataclass
class Constant:
    """A scorer that gives each item number the same score for everyone."""

    scores: list

    def rate(self, query, candidates):
        return np.array(self.scores, float)[candidates]

    def best(self, query, k, exclude_seen):
        items = np.zeros((len(query.items), k), int)
        for row, history in zip(items, query.items, strict=True):
            free = [i for i in range(1, len(self.scores)) if not (exclude_seen and i in history)]
            free = sorted(free, key=lambda i: -self.scores[i])[:k]
            row[: len(free)] = free
        return items, np.where(items > 0, self.rate(query, items), -1e9)


def last_events(histories):
    return Evaluator(make_split(sequences_of(histories)).cases(Part.TEST))


def baskets(histories, **options):
    """Each history is words of letters; a word is a basket, and the last is held out."""
    rows = [
        (user, item, time)
        for user, text in histories.items()
        for time, basket in enumerate(text.split(), 9 - len(text.split()))
        for item in basket
    ]
    events = read_events(pd.DataFrame(rows, columns=["user", "item", "time"]), LogOptions())
    sequences = Sequences.from_events(events)
    return Evaluator(Cases.of(sequences, sequences.times == 8 * 10**9, baskets=True), **options)


def full(subject, scores, exclude_seen=True):
    return subject.full_ranks(subject.lists(Constant(scores), exclude_seen)).tolist()


def sampled(subject, scorer, seed=0):
    sequences, rng = subject.cases.sequences, np.random.default_rng(seed)
    negatives = popularity_negatives(sequences, subject.cases.users, sequences.counts() > 0, rng)
    return subject.sampled_ranks(scorer, negatives)


def test_ranks_worked_by_hand():
    subject, scores = last_events({"u": "abd", "v": "efe", "w": "efc"}), [99, 6, 5, 3, 3, 2, 1]
    # For u, c ties with d; v's target is a repeat; w's is behind a and b and ties with d.
    assert full(subject, scores) == [2, np.inf, 4]
    assert sampled(subject, Constant(scores)).tolist() == [2, 5, 4]
    assert full(subject, scores, exclude_seen=False) == [4, 5, 4]
    assert subject.repeats.tolist() == [False, True, False]


def test_the_scorer_gets_the_whole_history_and_never_the_answer():
    query = last_events({"u": "abcd", "v": "abe"}).query(np.arange(2))
    assert query.items.tolist() == [[1, 2, 3], [0, 1, 2]]


def test_equal_scores_are_no_hit_and_nan_is_an_error():
    subject = last_events({f"u{n}": [f"i{3 * n + step}" for step in range(3)] for n in range(40)})
    assert set(full(subject, [0] * 121)) == {np.inf}
    assert set(sampled(subject, Constant([0] * 121))) == {101}
    with pytest.raises(FloatingPointError):
        full(subject, [np.nan] * 121)


@pytest.mark.parametrize("basket", ["ce", "ec", "cec"])
def test_a_basket_is_one_case_whatever_the_order_of_its_lines(basket):
    subject, scorer = baskets({"u": f"a b {basket}", "v": "a b d"}), Constant([0, 5, 4, 3, 2, 1])
    assert full(subject, scorer.scores) == [1, 3, 2]
    assert sampled(subject, scorer).tolist() == [1, 3, 2]
    third = 1 / np.log2(3)
    assert subject.score(scorer, True) == pytest.approx([(1 + 1 / 2) / (1 + third), third])


def test_wanted_items_that_tie_take_separate_places():
    assert full(baskets({"u": "a b cd", "v": "e a"}), [0, 9, 9, 1, 1, 1])[:2] == [2, 3]


def test_items_that_the_scorer_does_not_know_leave_histories_and_are_misses():
    subject, scorer = baskets({"u": "a y b cz"}, num_items=3), Constant([0, 3, 2, 1])
    assert subject.query(np.arange(1)).items.tolist() == [[0, 1, 2]]
    assert full(subject, scorer.scores) == sampled(subject, scorer).tolist() == [1, np.inf]


def test_variants_are_gathered_by_case_across_chunks():
    subject = last_events({f"u{n:03}": "a" * (2 + n % 5) + "bc"[n % 2] for n in range(600)})

    def best(query, k):
        return {"b, c": np.pad([[2, 3]] * len(query.items), [(0, 0), (0, k - 2)])}

    scores = subject.score_lists(subject.variants(best)["b, c"])
    assert scores == pytest.approx([1, 1 / np.log2(3)] * 300)


def test_validation_scores_the_event_before_the_last():
    validate = validation(make_split(sequences_of({"u": "abce", "v": "abde"})), Config())
    assert validate(Constant([0, 9, 9, 3, 1, 2])) == pytest.approx((1 + 1 / 2) / 2)
    assert validation(make_split(sequences_of({"u": "abc"})), Config()) is None


def test_a_large_job_ranks_a_fixed_sample(monkeypatch):
    monkeypatch.setattr(module, "MIN_CASES", 1)
    split = make_split(sequences_of({f"u{n}": "abc" for n in range(50)}))
    first, second = (cases_to_rank(split, Part.TEST, seed=0, budget=30) for _ in range(2))
    assert len(first) == 10
    np.testing.assert_array_equal(first.users, second.users)


def test_a_bots_many_cases_do_not_each_get_its_whole_history(monkeypatch):
    monkeypatch.setattr(module, "MAX_PAST_EVENTS", 3)
    split = make_split(sequences_of({"bot": "abcdefgh"}), moment=6 * 10**9)
    query = Evaluator(cases_to_rank(split, Part.TEST, seed=0)).query(np.arange(2))
    assert query.items.tolist() == [[4, 5, 6], [5, 6, 7]]


@given(st.lists(st.lists(st.integers(0, 130), min_size=1, max_size=60), min_size=1, max_size=6))
def test_negatives_are_distinct_unowned_and_as_many_as_there_can_be(histories):
    sequences = sequences_of(dict(enumerate([*histories, range(0, 131, len(histories))])))
    users, rng = np.arange(sequences.num_users), np.random.default_rng(0)
    for user, row in enumerate(popularity_negatives(sequences, users, sequences.counts() > 0, rng)):
        owned, drawn = set(sequences.items[sequences.users == user]), row[row > 0]
        assert len(set(drawn) - owned) == len(drawn) == min(100, sequences.num_items - len(owned))


@pytest.mark.parametrize(("name", "paper"), [("toys_pro.txt", 0.0318), ("ml-100k.txt", 0.0755)])
def test_popularity_matches_the_paper(real_data, name, paper):
    split = make_split(Sequences.from_events(read_events(real_data / name, LogOptions())))
    subject = Evaluator(split.cases(Part.TEST))
    rule = popularity(split.through(Part.TRAIN), split.known())
    # ML-100k has few users, so one draw of negatives is noisy.
    found = [sampled(subject, rule, seed) for seed in range(2)]
    assert summarize(np.concatenate(found))["ndcg@10"] == pytest.approx(paper, abs=0.005)
