"""What every architecture must do."""

import dataclasses

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from mrt_tf import defaults
from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.config import ModelOptions
from mrt_tf.console import make_console
from mrt_tf.data.corpus import Corpus
from mrt_tf.models.factory import create_model, model_sizes, seeded
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.serving.signatures import Signatures
from mrt_tf.training.distribution import Devices
from mrt_tf.training.training import Lesson, Training
from tests.helpers import batch_of, ring_histories, sequences_of

# Half of the users walk the ring backwards, so only the order of a history says what comes next.
WALKS = ring_histories(users=192, items=24)
SEQUENCES = sequences_of({u: walk[:: (-1) ** i] for i, (u, walk) in enumerate(WALKS.items())})
CODES = np.arange(24) // 4 + 1
CORPUS = Corpus(SEQUENCES).with_catalog(
    pd.DataFrame({"item": SEQUENCES.item_ids, "category": CODES}), defaults.check({})
)
HISTORIES = np.array([[0, 0, 0, 0, 3, 4], [6, 7, 8, 9, 10, 11], [0, 0, 0, 0, 0, 20]], np.int32)
TARGETS = np.array([5, 12, 21])
MODELS = {name: {"architecture": name} for name in ARCHITECTURES} | {"both-ways": {"causal": False}}


def config_of(name):
    small = {"hidden_size": 32, "num_layers": 1, "max_length": 6, "batch_size": 64}
    calm = {"learning_rate": 0.015, "dropout": 0.0, "attention_dropout": 0.0}
    return defaults.check(MODELS[name] | small | calm)


def fresh_model(name):
    with seeded("contract"):
        model = create_model(config_of(name), model_sizes(CORPUS))
    model.adapt(SEQUENCES, CORPUS.categories)
    return model


@pytest.fixture(scope="module", params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    training = Training(config_of(name), CORPUS, Devices(), make_console(quiet=True))
    epochs = 40 if name in ("nova", "bertf", "lockerf") else 12  # Categories distract at first.
    training.learn(Lesson("finetune", SEQUENCES, epochs))
    training.release()
    return training.model


def scores_after(model, steps):
    """From each start on the ring: the scores after a walk by `steps`, by distance from it."""
    starts = np.arange(24)[:, None]
    scores = model((starts + steps) % 24 + 1).numpy()
    return np.take_along_axis(scores, (starts + np.arange(24)) % 24 + 1, axis=1)


def test_learns_that_the_next_item_is_near(model, name):
    scores = scores_after(model, np.arange(3))
    if name == "pop":
        np.testing.assert_allclose(scores[0], SEQUENCES.counts()[1:] / len(SEQUENCES), 1e-6)
    else:
        assert (scores[:, 3] > scores[:, 13]).mean() > 0.9


def test_reads_the_order_of_a_history_unless_it_is_known_not_to(model, name):
    # The walks 0, 1 and 1, 0 hold the same items, and only their direction tells 2 from -1.
    up, down = scores_after(model, np.array([0, 1])), scores_after(model, np.array([1, 0]))
    right = np.mean([up[:, 2] > up[:, -1], down[:, -1] > down[:, 2]])
    assert right <= 0.5 if name in ("pop", "bprmf") else right > 0.7


def test_scores_ignore_padding_batch_mates_and_the_distant_past(model):
    together = model(HISTORIES).numpy()
    np.testing.assert_allclose(model(np.array([[3, 4]]))[0], together[0], atol=1e-4)
    np.testing.assert_allclose(
        model(np.array([[0, 3, 4, 0, 0, 0, 0, 0]]))[0], together[0], atol=1e-4
    )
    long = np.arange(1, 12)[None]
    np.testing.assert_allclose(model(long), model(long[:, -6:]), atol=1e-4)


def test_packing_changes_no_loss_and_a_weight_of_zero_leaves_none(model):
    if not model.term_weights:
        assert model.trainable_weights == []
        return
    arguments, start = (HISTORIES, TARGETS[:, None], [1, 2, 3]), model.noise.state.numpy()
    padded = model.loss_terms(batch_of(*arguments), training=True)
    model.noise.state.assign(start)
    batch = batch_of(*arguments, cells=model.cells)
    assert batch.places[:, 0].max() == 1  # The two short histories share a row.
    for term, value in model.loss_terms(batch, training=True).items():
        assert float(value) == pytest.approx(float(padded[term]), abs=1e-5)
    assert not any(map(float, model.loss_terms(batch._replace(weights=0 * batch.weights)).values()))


def test_the_options_that_are_called_ignored_are_never_read(name):
    config, read = config_of(name), set()
    if not ARCHITECTURES[config.architecture].reads:
        return

    class Spy(ModelOptions):
        def __getattribute__(self, option):
            read.add(option)
            return super().__getattribute__(option)

    spy = Spy(**config.values(ModelOptions))
    read.clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ModelOptions, "parse", lambda _: spy)
        patch.setattr(dataclasses, "replace", lambda *_, **changes: config)
        create_model(config, model_sizes(CORPUS))
    assert "hidden_size" in read
    assert not read & defaults.ignored_options(config)


def test_reloads_from_a_keras_file(model, tmp_path):
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(reloaded(HISTORIES), model(HISTORIES))
    assert "int32" not in {weight.dtype for weight in model.weights}  # XLA on a GPU cannot use it.


def test_export_agrees_and_copes_with_unknown_items_and_empty_histories(model, tmp_path):
    Signatures(Scorer(model), SEQUENCES.item_ids.tolist(), True).export(tmp_path / "1")
    loaded = tf.saved_model.load(str(tmp_path / "1"))
    served = loaded.signatures
    assert ("preferences" in served) == model.has_preferences

    history = tf.constant([["i02", "new", "i03", ""], ["", "new", "", ""]])
    candidates = [SEQUENCES.item_ids.tolist()] * 2
    scores = served["score"](history=history, candidates=candidates)["scores"]
    expected = model(HISTORIES).numpy()[0, 1:]
    np.testing.assert_allclose(scores[0], expected, atol=1e-4)
    np.testing.assert_allclose(scores[1], SEQUENCES.counts()[1:] / len(SEQUENCES), 1e-6)
    top = served["serving_default"](history=history, k=tf.constant(5))
    np.testing.assert_allclose(
        top["scores"][0], -np.sort(-np.delete(expected, [2, 3]))[:5], atol=1e-4
    )


def test_trains_in_mixed_precision(name):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = fresh_model(name)
    finally:
        keras.config.set_dtype_policy("float32")
    if model.term_weights:
        model.compile(optimizer="adam", run_eagerly=True)
        assert np.isfinite(model.train_on_batch(HISTORIES, TARGETS)).all()
    assert np.isfinite(model(HISTORIES)).all()
    assert model(HISTORIES).dtype == "float32"
