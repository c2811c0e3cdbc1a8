"""The transition memory: what it counts, what it adds, and how its strength is chosen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import mrt_tf
from mrt_tf.data.cooccurrence import strongest
from mrt_tf.ranking.memory import TransitionMemory
from mrt_tf.ranking.tables import cell_values, strongest_columns
from mrt_tf.runs.scorers import load_scorer
from tests.helpers import log_of, sequences_of

OPTIONS = {"architecture": "pop", "transition_memory": True, "verbose": False}


@pytest.fixture(scope="module")
def memory():
    """Items a to d are numbered 1 to 4, and occur 3, 2, 2 and 1 times."""
    return TransitionMemory(sequences_of({"u": "abc", "v": "ab", "w": "cad"}))


def test_votes_worked_by_hand(memory):
    after_a = np.array([0, 0, 2 / 30**0.5, 0.7 / 30**0.5, 1 / 24**0.5])
    after_c = np.array([0, 1 / 30**0.5, 0, 0, 0.7 / 20**0.5])
    histories = np.array([[0, 1], [1, 3], [0, 4], [0, 0]], "int32")
    expected = 20 * np.stack([after_a, after_c + 0.75 * after_a, np.zeros(5), np.zeros(5)])
    np.testing.assert_allclose(memory(np.ones((4, 5), "float32"), histories), 1 + expected, 1e-5)


@given(
    arrays("int32", (3, 12), elements=st.integers(0, 4)),
    arrays("int32", (3, 6), elements=st.integers(0, 4)),
)
def test_candidates_get_the_votes_that_they_get_in_the_whole_catalogue(memory, histories, items):
    whole = memory(np.zeros((3, 5), "float32"), histories).numpy()
    some = memory(np.zeros((3, 6), "float32"), histories, items)
    np.testing.assert_allclose(some, np.take_along_axis(whole, items, axis=1), atol=1e-4)


@given(arrays("int64", (4, 7), elements=st.integers(0, 5)), st.integers(1, 7))
def test_the_strongest_cells_are_those_of_a_dense_sort(matrix, count):
    matrix[:, 0] = 0
    best = np.argsort(-matrix, axis=1, kind="stable")[:, :count]
    expected, cells = np.take_along_axis(matrix, best, axis=1), sparse.csr_array(matrix)
    quick = strongest_columns(cells, count)
    for columns, values in (strongest(cells, count), (quick, cell_values(cells, quick))):
        np.testing.assert_array_equal(values, expected)
        np.testing.assert_array_equal(columns, best * (expected > 0))


@pytest.mark.parametrize(("validation_item", "is_used"), [("b", True), ("z", False)])
def test_validation_turns_off_a_memory_that_misleads_and_updates_keep_that(
    validation_item, is_used
):
    # In training b follows a, and z is the most popular item.
    histories = {f"u{user}": f"xa{validation_item}c" for user in range(9)}
    histories |= {f"v{user}": "ab" for user in range(9)}
    histories |= {f"w{user}": "z" for user in range(30)}
    model = mrt_tf.Recommender(**OPTIONS).fit(log_of(histories)).update(log_of({"new": "pq"}))
    memory = load_scorer(model.run, model.run.newest_stage()).memory
    assert (memory.strength.numpy() > 0) == is_used
    p, q = model.items.get_indexer(["p", "q"]) + 1
    assert memory.followers.numpy()[p, :2].tolist() == [q, 0]
    assert memory.affinities.numpy()[p, 0] == pytest.approx(1 / 4)
