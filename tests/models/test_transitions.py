"""The transition memory: what it counts, what it adds, and how its strength is chosen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import mrt_tf
from mrt_tf.data.cooccurrence import strongest
from mrt_tf.models.factory import load_model
from tests.helpers import QUICK, log_of, sequences_of

# Items a to d are numbered 1 to 4, and occur 3, 2, 2 and 1 times.
SEQUENCES = sequences_of({"u": "abc", "v": "ab", "w": "cad"})


@pytest.fixture(scope="module")
def model():
    model = mrt_tf.MrTransformer(4, hidden_size=8, transition_memory=True)
    model.adapt(SEQUENCES)
    return model


def test_votes_worked_by_hand(model):
    after_a = np.array([0, 0, 2 / 30**0.5, 0.7 / 30**0.5, 1 / 24**0.5])
    after_c = np.array([0, 1 / 30**0.5, 0, 0, 0.7 / 20**0.5])
    histories = np.array([[0, 1], [1, 3], [0, 4], [0, 0]], "int32")
    network = model.score(model.encode(histories), model.item_vectors(np.arange(5)))
    expected = 20 * np.stack([after_a, after_c + 0.75 * after_a, np.zeros(5), np.zeros(5)])
    np.testing.assert_allclose((model(histories) - network)[:, 1:], expected[:, 1:], atol=1e-4)


@given(
    arrays("int32", (3, 12), elements=st.integers(0, 4)),
    arrays("int32", (3, 6), elements=st.integers(0, 4)),
)
def test_candidates_get_the_votes_that_they_get_in_the_whole_catalogue(model, histories, items):
    whole = model.memory(np.zeros((3, 5), "float32"), histories).numpy()
    some = model.memory(np.zeros((3, 6), "float32"), histories, items)
    np.testing.assert_allclose(some, np.take_along_axis(whole, items, axis=1), atol=1e-4)


@given(arrays("int64", (4, 7), elements=st.integers(0, 5)), st.integers(1, 7))
def test_the_strongest_cells_are_those_of_a_dense_sort(matrix, count):
    columns, values = strongest(sparse.csr_array(matrix), count)
    best = np.argsort(-matrix, axis=1, kind="stable")[:, :count]
    np.testing.assert_array_equal(values, np.take_along_axis(matrix, best, axis=1))
    np.testing.assert_array_equal(columns, best * (values > 0))


@pytest.mark.parametrize(("validation_item", "is_used"), [("b", True), ("z", False)])
def test_validation_turns_off_a_memory_that_misleads(validation_item, is_used):
    # In training b follows a, and z is the most popular item.
    histories = {f"u{user}": f"xa{validation_item}c" for user in range(9)}
    histories |= {f"v{user}": "ab" for user in range(9)}
    histories |= {f"w{user}": "z" for user in range(30)}
    options = {"architecture": "pop", "transition_memory": True}
    run = mrt_tf.Recommender(verbose=False, **options)
    strength = load_model(run.fit(log_of(histories)).run, "final").memory.strength.numpy()
    assert (strength > 0) == is_used


def test_an_update_remembers_new_items_and_their_followers():
    old = {f"u{user}": "abcde" for user in range(20)}
    model = mrt_tf.Recommender(verbose=False, **QUICK).fit(log_of(old))
    model.update(log_of({"new": "xy"}))
    x, y = model.items.get_indexer(["x", "y"]) + 1
    memory = load_model(model.run, "update-1").memory
    assert memory.followers.numpy()[x, :2].tolist() == [y, 0]
    assert memory.affinities.numpy()[x, 0] == pytest.approx(1 / 4)
