import keras
import numpy as np
import pytest
import tensorflow as tf

import mrt_tf
from mrt_tf.data.batches import Batch
from mrt_tf.models.factory import seeded
from mrt_tf.models.losses import sample_candidates, softmax_loss
from tests.helpers import randomize, sequences_of, softmax

HISTORIES = np.array(
    [[0, 0, 0, 1], [0, 0, 0, 9], [0, 0, 2, 3], [0, 0, 7, 1], [4, 5, 6, 7]], "int32"
)
TARGETS = np.array([[2], [3], [4], [8], [8]], "int32")
BATCH = Batch(*map(tf.constant, (HISTORIES, TARGETS, np.zeros(5, "int32"))))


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
    loss = softmax_loss(model, model.encode(HISTORIES[:1]), np.array([[2, 5, 0]]), None, 0)
    assert float(loss) == pytest.approx(-(logs[1] + 0.4 * logs[4]) / 1.4, abs=1e-4)


def test_damping_gives_the_generalised_cross_entropy():
    model = small_model(loss_damping=0.25)
    likelihood = softmax(model(HISTORIES).numpy())[np.arange(5), TARGETS[:, 0]]
    loss = model.loss_terms(BATCH)["next_item"]
    assert float(loss) == pytest.approx(np.mean(4 * (1 - likelihood**0.25)), abs=1e-4)


def test_the_sampled_softmax_estimates_the_whole_sum_without_bias():
    model, rng = small_model(), np.random.default_rng(0)
    sequences = sequences_of({"u": "aaaaaaaaaabbbbbccdefghi"})
    model.adapt(sequences)
    draw = tf.function(
        lambda targets: sample_candidates(model.noise, model.frequencies, targets, 3)
    )
    totals = np.zeros(10)
    for _ in range(2000):
        candidates, offsets = draw(rng.choice(sequences.items, (6, 1)))
        np.add.at(totals, candidates.numpy(), np.exp(offsets.numpy()) / 2000)
    np.testing.assert_allclose(totals, [0] + [1] * 9, atol=0.08)


def test_the_sampled_loss_approaches_the_full_one():
    model = small_model(ignore_seen=True)
    model.adapt(sequences_of({"u": "abcdefghi"}))
    arguments = model, model.encode(HISTORIES), BATCH.targets, BATCH.histories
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


def test_the_fast_step_has_the_loss_and_gradients_of_a_plain_one():
    editing = mrt_tf.PreferenceEditingModel(small_model(), num_partners=4, joint_weight=1)
    editing.build()
    randomize(editing.separation)
    ring = np.array([3, 0, 4, 1, 2], "int32")
    with tf.GradientTape() as tape:
        expected = plain_editing_loss(editing, ring)
    expected_gradients = tape.gradient(expected, editing.trainable_weights)
    editing.specialize([1, 2, 2, 2, 4], lanes=1)
    terms, gradients = editing.differentiate(BATCH, ring=tf.constant(ring))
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
