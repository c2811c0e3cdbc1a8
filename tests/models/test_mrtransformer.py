import keras
import numpy as np
import pytest
import tensorflow as tf

import mrt_tf
from mrt_tf.data.queries import Query
from mrt_tf.models.factory import seeded
from mrt_tf.models.losses import softmax_loss
from mrt_tf.models.pairs import Pairs
from tests.helpers import batch_of, randomize, sequences_of, softmax

HISTORIES = np.array(
    [[0, 0, 0, 1], [0, 0, 0, 9], [0, 0, 2, 3], [0, 0, 7, 1], [4, 5, 6, 7]], "int32"
)
TARGETS = np.array([[2], [3], [4], [8], [8]], "int32")
BATCH = batch_of(HISTORIES, TARGETS)


def small_model(**options):
    with seeded("small"):
        model = mrt_tf.MrTransformer(9, **{"hidden_size": 8, "dropout": 0.0} | options)
        model.build()
    return randomize(model, scale=0.2)


def test_the_papers_decoder_is_equation_7():
    model = small_model(decoder="dot")
    p = model.preferences(HISTORIES)[0].numpy().sum(axis=1)
    expected = p @ model.items.embeddings.numpy().T + model.bias.embeddings.numpy()[:, 0]
    np.testing.assert_allclose(model(HISTORIES)[:, 1:], expected[:, 1:], atol=1e-5)


def test_the_default_decoder_is_a_scaled_cosine():
    model = small_model()
    p, e = model.preferences(HISTORIES)[0].numpy().sum(axis=1), model.items.embeddings.numpy()
    cosine = p @ e.T / np.outer(np.linalg.norm(p, axis=1), np.linalg.norm(e, axis=1))
    np.testing.assert_allclose(model(HISTORIES)[:, 1:], 12 * cosine[:, 1:], atol=1e-4)


@pytest.mark.parametrize("ignore_seen", [False, True])
def test_the_loss_is_equations_8_and_9(ignore_seen):
    model = small_model(coverage_weight=0.7, ignore_seen=ignore_seen)
    scores, attention = model(HISTORIES).numpy(), model.preferences(HISTORIES)[1].numpy()
    if ignore_seen:
        np.put_along_axis(scores, HISTORIES, -np.inf, axis=1)
    likelihood = softmax(scores)[np.arange(5), TARGETS[:, 0]]
    coverage = np.minimum(attention, attention.cumsum(1) - attention).sum((1, 2))
    loss = model.with_total(model.loss_terms(BATCH))["loss"]
    assert float(loss) == pytest.approx(np.mean(0.7 * coverage - np.log(likelihood)), abs=1e-4)


def test_later_targets_count_less_and_missing_ones_not_at_all():
    model = small_model()
    logs = np.log(softmax(model(HISTORIES[:1]).numpy()[0, 1:]))
    loss = model.loss_terms(batch_of(HISTORIES[:1], [[2, 5, 0]]))["next_item"]
    assert float(loss) == pytest.approx(-(logs[1] + 0.4 * logs[4]) / 1.4, abs=1e-4)


def test_damping_gives_the_generalised_cross_entropy():
    model = small_model(loss_damping=0.25)
    likelihood = softmax(model(HISTORIES).numpy())[np.arange(5), TARGETS[:, 0]]
    loss = model.loss_terms(BATCH)["next_item"]
    assert float(loss) == pytest.approx(np.mean(4 * (1 - likelihood**0.25)), abs=1e-4)


@pytest.mark.parametrize("counts", [None, [0, 50, 5, 2, 1, 0, 1, 1, 1, 1]])
def test_the_sampled_softmax_estimates_the_whole_sum_without_bias(counts):
    model = small_model()
    if counts:
        model.negatives.adapt(np.array(counts))
    draw, totals = tf.function(lambda: model.negatives.draw(model.noise, 7)), np.zeros(10)
    for _ in range(2000):
        candidates, offsets = draw()
        np.add.at(totals, candidates.numpy(), np.exp(offsets.numpy()) / 2000)
    np.testing.assert_allclose(totals, np.sign(counts or range(10)), atol=0.08)


def test_editing_a_large_catalogue_needs_no_frequencies():
    """At K = 1 a sequence gets its partner's preference, and here all have the same."""
    with seeded("large"):
        model = mrt_tf.MrTransformer(1961, hidden_size=16, dropout=0.0, num_preferences=1)
        editing = mrt_tf.PreferenceEditingModel(model)
        editing.build()
    histories, targets = np.full((300, 1), 7), np.random.default_rng(0).integers(1, 1962, 300)
    terms = editing.loss_terms(batch_of(histories, targets[:, None]))
    assert float(terms["prediction"]) / 2 == pytest.approx(float(terms["next_item"]), rel=1e-5)


def test_the_sampled_loss_approaches_the_full_one():
    model = small_model(ignore_seen=True)
    model.adapt(sequences_of({"u": "abcdefghi"}))
    arguments = model, model.encode(HISTORIES), model.examples(BATCH)
    sampled, full = (float(softmax_loss(*arguments, negatives)) for negatives in (60_000, 0))
    assert sampled == pytest.approx(full, abs=0.02)


def plain_editing_loss(editing, ring):
    """Eq. 14 to 18 one pair at a time, encoding both padded sequences for each."""
    model, weights, total = editing.network, editing.options, 0.0
    vectors = model.item_vectors(np.arange(1, 10))

    def nll(preferences, row):
        logits = tf.matmul(model.pool(preferences), vectors, transpose_b=True)
        return -tf.nn.log_softmax(logits)[0, TARGETS[row, 0] - 1]

    pairs = [(ring[i], ring[(i + distance) % 5]) for i in range(5) for distance in (1, 2)]
    for i, j in pairs:
        x, y = (model.preferences(HISTORIES[row : row + 1])[0] for row in (i, j))
        cx, ux, cy, uy = editing.separation(x, y)
        new_x, new_y = cy + ux + cy * ux, cx + uy + cx * uy
        squares = tf.reduce_sum((x - new_x) ** 2 + (y - new_y) ** 2 + (cx - cy) ** 2)
        total += weights.prediction_weight * (nll(new_x, i) + nll(new_y, j))
        total += weights.regularization_weight * squares / (3 * 8)
    return total / len(pairs) + model.with_total(model.loss_terms(BATCH))["loss"]


def test_the_fast_step_has_the_loss_and_gradients_of_a_plain_one(monkeypatch):
    editing = mrt_tf.PreferenceEditingModel(small_model(), num_partners=4, joint_weight=1)
    editing.build()
    randomize(editing.separation)
    pairs = Pairs.draw(editing.noise, np.ones(5, bool), 5, 4)
    monkeypatch.setattr(Pairs, "draw", lambda *_: pairs)
    ring = pairs.ring.numpy()
    with tf.GradientTape() as tape:
        expected = plain_editing_loss(editing, ring)
    expected_gradients = tape.gradient(expected, editing.trainable_weights)
    editing.compile(optimizer="sgd")
    editing.returns_gradients = True
    gradients, terms = editing.train_step(batch_of(HISTORIES, TARGETS, cells=editing.cells))
    assert float(terms["loss"]) == pytest.approx(float(expected), rel=1e-5)
    for fast, plain in zip(gradients, expected_gradients, strict=True):
        np.testing.assert_allclose(*map(tf.convert_to_tensor, (fast, plain)), atol=2e-4, rtol=1e-3)


def test_each_sequence_meets_twenty_distinct_partners_that_change_every_step(monkeypatch):
    model = mrt_tf.MrTransformer(64, hidden_size=8, dropout=0.0)
    editing = mrt_tf.PreferenceEditingModel(model)
    editing.compile(optimizer=keras.optimizers.SGD(0.0))
    editing.build()
    histories = np.arange(1, 65)[:, None]
    known, edit, met = model.preferences(histories)[0].numpy(), editing.edit, []

    def spy(x, y):
        who = [abs(p.numpy()[:, :, None] - known).sum((-1, -2)).argmin(-1).ravel() for p in (x, y)]
        met.append({pair for a, b in zip(*who, strict=True) for pair in ((a, b), (b, a))})
        return edit(x, y)

    monkeypatch.setattr(editing, "edit", spy)
    for _ in range(2):
        logs = editing.train_step((histories, np.ones(64)))
    assert {"loss", "prediction", "regularization", "next_item", "coverage"} == set(logs)
    assert np.bincount([a for a, b in met[0] if a != b]).tolist() == [20] * 64
    assert len(met[0] & met[1]) < len(met[0]) / 2


def timed_batch(model=None):
    histories = np.array([[0, 0, 0, 0, 0, 1], [0, 0, 0, 2, 3, 2], [9, 4, 5, 6, 7, 1]])
    gaps = np.random.default_rng(0).choice([0, 5, 900, 10**6], (3, 7))
    times = (10**9 + gaps.cumsum(axis=1)) * np.pad(histories > 0, [(0, 0), (0, 1)], "edge")
    return batch_of(histories, [[2], [8], [3]], times=times, cells=model and model.cells)


@pytest.fixture(scope="module")
def causal():
    return small_model(causal=True, use_times=True, use_titles=True, num_layers=2)


def test_one_pass_equals_encoding_prefix_by_prefix(causal):
    batch, losses = timed_batch(causal), []
    for items, times in zip(np.hstack([batch.histories, batch.targets]), batch.times, strict=True):
        items, times = items[items > 0], times[items > 0]
        for end in range(1, len(items)):
            query = causal.represent(
                Query(items[None, :end], times[None, :end], times[end : end + 1])
            )
            scores = causal.score(query, causal.item_vectors(np.arange(1, 10))).numpy()[0]
            losses.append(-np.log(softmax(scores)[items[end] - 1]))
    assert batch.places[:, 0].max() == 1  # Two histories share a row.
    assert float(causal.loss_terms(batch)["next_item"]) == pytest.approx(np.mean(losses), rel=1e-5)


def test_no_later_item_or_time_changes_an_earlier_prediction(causal):
    def preferences(batch):
        return causal.identify(batch)[0].numpy().reshape(3, 6, -1)[2]

    batch = timed_batch()
    other_item, other_time = timed_batch(), timed_batch()
    other_item.histories[2, 3] = 8
    other_time.times[2, 4:] += 10**8  # The request after column 3 comes later.
    for changed in (other_item, other_time):
        moved = abs(preferences(changed) - preferences(batch)).max(axis=1) > 1e-6
        assert moved.tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("is_causal", [False, True])
def test_preferences_take_padding_on_either_side(is_causal):
    model = small_model(causal=is_causal)
    preferences, attention = model.preferences(np.array([[0, 0, 2, 3], [2, 3, 0, 0], [2, 0, 3, 0]]))
    for row, columns in ((1, [0, 1]), (2, [0, 2])):
        np.testing.assert_allclose(preferences[row], preferences[0], atol=1e-5)
        np.testing.assert_allclose(
            attention.numpy()[row][:, columns], attention[0, :, 2:], atol=1e-5
        )
    np.testing.assert_allclose(attention.numpy().sum(axis=-1), 1, atol=1e-5)


def test_plain_compile_fit_and_save(tmp_path):
    starts = np.arange(50) % 7
    histories = np.stack([starts + 1, starts + 2, 0 * starts], axis=1)
    with seeded("fit"):
        model = mrt_tf.MrTransformer(9, hidden_size=16, num_layers=1, dropout=0.1)
        editing = mrt_tf.PreferenceEditingModel(model, num_partners=4)
        for trainee in (editing, model):
            trainee.compile(optimizer=keras.optimizers.AdamW(0.02))
            trainee.fit(histories, starts + 3, batch_size=16, epochs=10, verbose=0)
    np.testing.assert_array_equal(model.predict(histories, verbose=0).argmax(1), starts + 3)
    assert model.evaluate(histories, starts + 3, verbose=0, return_dict=True)["next_item"] < 0.5
    editing.save(tmp_path / "editing.keras")
    reloaded = keras.saving.load_model(tmp_path / "editing.keras")
    assert reloaded.options.num_partners == 4
    np.testing.assert_array_equal(reloaded.network(histories), model(histories))


def test_a_repeated_id_moves_its_embedding_no_further_under_keras_adam():
    model = small_model(num_negatives=2)
    model.adapt(sequences_of({"u": "abcdefghi"}))
    model.compile(optimizer=keras.optimizers.Adam(0.01))
    before = model.items.embeddings.numpy()
    model.train_step((np.full((16, 4), 1), np.full(16, 2)))
    # Adam's first step is the learning rate, whatever the gradient.
    assert abs(model.items.embeddings.numpy() - before).max() == pytest.approx(0.01, rel=0.01)
