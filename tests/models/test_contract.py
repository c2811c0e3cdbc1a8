"""What every architecture must do."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from mrt_tf import defaults
from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.data.batches import Batch
from mrt_tf.data.corpus import Corpus
from mrt_tf.models.factory import create_model, seeded
from mrt_tf.runs.stages import make_batches
from mrt_tf.serving.predictor import Predictor
from mrt_tf.training.distribution import Devices
from mrt_tf.training.optimizer import RowwiseAdamW
from mrt_tf.training.stage import prepare_step
from tests.helpers import ring_histories, sequences_of

SEQUENCES = sequences_of(ring_histories(users=128, items=24))
HISTORIES = np.array([[0, 0, 0, 3, 4], [7, 8, 9, 10, 11], [0, 0, 0, 0, 20]], np.int32)


def fresh_model(name, **options):
    config = defaults.check(
        {"architecture": name, "hidden_size": 32, "num_layers": 1, "max_length": 6}
        | {"batch_size": 64, "learning_rate": 0.007, "dropout": 0.0, "attention_dropout": 0.0}
        | options
    )
    with seeded("contract"):
        model = create_model(config, {"num_items": 24, "num_categories": 6, "num_users": 128})
    model.adapt(SEQUENCES, np.arange(24) // 4 + 1)
    return model, config


@pytest.fixture(scope="module", params=ARCHITECTURES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    trainee, config = fresh_model(name)
    if trainee.term_weights:
        devices, rng = Devices(), np.random.default_rng(0)
        batches = make_batches(trainee, SEQUENCES, config, devices)
        epochs = 300 // batches.steps
        optimizer = lambda: RowwiseAdamW(config, epochs * batches.steps)  # noqa: E731
        step = prepare_step(trainee, batches, optimizer, devices)
        for _ in range(epochs):
            for batch in batches.epoch(rng):
                step(batch)
    served = fresh_model(name)[0]
    served.set_weights(trainee.get_weights())
    return served


def test_learns_that_the_next_item_is_near(model, name):
    starts = np.arange(24)
    # The network alone: a transition memory would know the answers without any training.
    queries = model.encode(tf.constant((starts[:, None] + np.arange(3)) % 24 + 1, tf.int32))
    scores = model.score(queries, model.item_vectors(tf.range(25))).numpy()
    near, far = scores[starts, (starts + 3) % 24 + 1], scores[starts, (starts + 13) % 24 + 1]
    if name == "pop":
        np.testing.assert_allclose(scores[0, 1:], SEQUENCES.counts()[1:] / len(SEQUENCES), 1e-6)
    else:
        assert (near > far).mean() > 0.9


def test_scores_ignore_padding_batch_mates_and_the_distant_past(model):
    together = model(HISTORIES).numpy()
    np.testing.assert_allclose(model(np.array([[3, 4]]))[0], together[0], atol=1e-4)
    np.testing.assert_allclose(
        model(np.array([[0, 3, 4, 0, 0, 0, 0, 0]]))[0], together[0], atol=1e-4
    )
    long = np.arange(1, 12)[None]
    np.testing.assert_allclose(model(long), model(long[:, -6:]), atol=1e-4)


def test_packing_changes_no_loss(name):
    model, _ = fresh_model(name)
    if not model.term_weights:
        assert model.trainable_weights == []
        return
    batch = Batch(tf.constant(HISTORIES), tf.constant([[5], [12], [21]]), tf.constant([1, 2, 3]))
    start = model.noise.state.numpy()
    padded = model.loss_terms(batch, training=True)
    model.noise.state.assign(start)
    model.specialize([3, 5, 1], lanes=1)
    packed = model.loss_terms(batch, training=True)
    for term, value in padded.items():
        assert float(packed[term]) == pytest.approx(float(value), abs=1e-5)


def test_reloads_from_a_keras_file(model, tmp_path):
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(reloaded(HISTORIES), model(HISTORIES))


def test_export_agrees_and_copes_with_unknown_items_and_empty_histories(model, name, tmp_path):
    predictor = Predictor(model, Corpus(SEQUENCES), exclude_seen=True)
    predictor.signatures.export(tmp_path / "1")
    loaded = tf.saved_model.load(str(tmp_path / "1"))
    served = loaded.signatures
    assert ("preferences" in served) == (name == "mrtransformer")

    history = tf.constant([["i02", "new", "i03", ""], ["", "new", "", ""]])
    scores = served["score"](history=history, candidates=[SEQUENCES.item_ids.tolist()] * 2)[
        "scores"
    ]
    expected = model(HISTORIES).numpy()[0, 1:]
    np.testing.assert_allclose(scores[0], expected, atol=1e-4)
    np.testing.assert_allclose(scores[1], SEQUENCES.counts()[1:] / len(SEQUENCES), 1e-6)
    top = served["serving_default"](history=history, k=tf.constant(5))
    np.testing.assert_allclose(
        top["scores"][0], -np.sort(-np.delete(expected, [2, 3]))[:5], atol=1e-4
    )

    similar = predictor.similar("i05", k=3)["item"].tolist()
    assert len(similar) == 3
    assert "i05" not in similar
