"""The public models under ordinary Keras use."""

import keras
import numpy as np
import pytest

import mrt_tf
from mrt_tf.models.factory import seeded

RNG = np.random.default_rng(0)
HISTORIES = RNG.integers(1, 1962, (300, 5)) * (np.arange(5) < RNG.integers(1, 6, (300, 1)))
TARGETS = RNG.integers(1, 1962, 300)


@pytest.fixture(params=["network", "editing", "causal network", "causal editing"])
def make(request):
    def make(num_items=1961, **options):
        options = {"hidden_size": 8, "num_layers": 1, "dropout": 0.0} | options
        with seeded("keras"):
            model = mrt_tf.MrTransformer(num_items, causal="causal" in request.param, **options)
            model = mrt_tf.PreferenceEditingModel(model) if "editing" in request.param else model
            model.build()
        return model

    return make


@pytest.mark.parametrize(
    ("make", "jit_compile"),
    [("editing", False), ("causal network", False), ("network", True), ("causal editing", True)],
    indirect=["make"],
)
def test_fit_takes_a_partial_batch_sample_weights_and_metrics(make, jit_compile):
    model = make(dropout=0.1, num_negatives=64)
    metric = keras.metrics.SparseTopKCategoricalAccuracy(200, name="hits")
    model.compile(keras.optimizers.AdamW(0.05), metrics=[metric], jit_compile=jit_compile)
    weights = np.linspace(0.5, 1.5, 300)
    size = 100 if jit_compile else 128  # XLA takes seconds to compile each batch size.
    logs = model.fit(HISTORIES, TARGETS, size, epochs=8, verbose=0, sample_weight=weights).history
    assert logs["loss"][-1] < logs["loss"][0]
    assert logs["hits"][0] < logs["hits"][-1] <= 1


def test_evaluate_gives_compiled_metrics_of_the_scores(make):
    model = make()
    metric = keras.metrics.SparseTopKCategoricalAccuracy(500, name="hits")
    model.compile("sgd", metrics=[metric], run_eagerly=True)
    scores = model(HISTORIES).numpy()
    ranks = (scores > scores[np.arange(300), TARGETS, None]).sum(axis=1)
    logs = model.evaluate(HISTORIES, TARGETS, batch_size=200, verbose=0, return_dict=True)
    assert logs["hits"] == pytest.approx((ranks < 500).mean())


def test_sample_weights_scale_the_loss_and_regularisers_add_to_it(make):
    def loss(weight, regularizer=None):
        model = make()
        table = getattr(model, "network", model).items.embeddings
        table.regularizer, squares = regularizer, np.square(table.numpy()).sum()
        model.compile("sgd", run_eagerly=True)
        logs = model.train_on_batch(HISTORIES, TARGETS, np.full(300, weight), return_dict=True)
        return logs["loss"], squares

    (plain, squares), (tripled, _) = loss(1.0), loss(3.0)
    assert tripled == pytest.approx(3 * plain, rel=1e-4)
    assert loss(1.0, keras.regularizers.L2(0.5))[0] == pytest.approx(plain + squares / 2, rel=1e-4)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_learns_and_has_nearly_the_same_loss(make, policy):
    exact, mixed = make(), make(dtype=policy)
    assert getattr(mixed, "network", mixed).encoder.blocks[0].expand.compute_dtype in policy
    for model in (exact, mixed):
        model.compile(keras.optimizers.Adam(0.05), run_eagerly=True)
    expected = exact.train_on_batch(HISTORIES[:40], TARGETS[:40], return_dict=True)["loss"]
    losses = mixed.fit(HISTORIES[:40], TARGETS[:40], 40, 6, verbose=0, shuffle=False).history[
        "loss"
    ]
    assert losses[0] == pytest.approx(expected, rel=0.02)
    assert losses[-1] < losses[0]


def test_a_compiled_loss_is_pointed_out_and_missing_targets_are_refused():
    model = mrt_tf.MrTransformer(1961, hidden_size=8)
    model.compile("sgd", "mse", run_eagerly=True)
    with pytest.warns(UserWarning, match="own loss"):
        model.train_on_batch(HISTORIES, TARGETS)
    with pytest.raises(ValueError, match="targets"):
        model.fit(HISTORIES, verbose=0)
