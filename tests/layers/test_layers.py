import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrt_tf import layers
from mrt_tf.layers.attention import Attention
from mrt_tf.layers.competition import memberships
from mrt_tf.layers.elapsed import ElapsedEmbedding
from mrt_tf.layers.layout import PackedLayout
from mrt_tf.layers.local_attention import LocalAttention
from mrt_tf.layers.noise import Dropout
from mrt_tf.layers.sasrec_layer import SASRecLayer
from mrt_tf.training.batching import first_fit
from tests.helpers import apply_dense, apply_norm, apply_transformer, randomize, softmax

K = 2
RNG = np.random.default_rng(0)
INPUTS = RNG.normal(size=(2, K + 4, 8)).astype("float32")
MASK = np.array([[1, 1, 1, 1, 1, 1], [1, 1, 0, 0, 1, 1]], bool)
X, Y = RNG.normal(size=(2, 1, 3, 4)).astype("float32")


def built(layer, *inputs):
    layer(*inputs)
    return randomize(layer)


def moved_by(layer, row, column):
    """Which output positions of a row change when one input position does."""
    changed = INPUTS.copy()
    changed[row, column] += np.arange(8)
    before, after = (keras.tree.flatten(layer(x, MASK))[0].numpy() for x in (INPUTS, changed))
    np.testing.assert_array_equal(before[1 - row], after[1 - row])
    return np.flatnonzero(abs(before - after)[row].max(-1) > 1e-6).tolist()


def test_encoder_is_equations_2_and_3():
    encoder = built(layers.MaskedEncoder(K, num_layers=2), INPUTS, MASK)
    for row, real in enumerate(MASK):
        x, n = INPUTS[row, real], real.sum()
        for block in encoder.blocks:
            x, _ = apply_transformer(block, x, lambda i, n=n: range(0 if i < K else K, n))
        np.testing.assert_allclose(encoder(INPUTS, MASK).numpy()[row, real], x, atol=1e-4)


def test_encoder_hides_tokens_from_items_and_padding_from_all():
    encoder = built(layers.MaskedEncoder(K, num_layers=2), INPUTS, MASK)
    assert moved_by(encoder, 0, column=0) == [0, 1]
    assert moved_by(encoder, 0, column=5) == [0, 1, 2, 3, 4, 5]
    assert moved_by(encoder, 1, column=2) == [2]


def test_the_causal_encoder_hides_later_items_from_items_but_not_from_tokens():
    encoder = built(layers.MaskedEncoder(K, num_layers=2, causal=True), INPUTS, MASK)
    assert moved_by(encoder, 0, column=4) == [0, 1, 4, 5]
    assert moved_by(encoder, 1, column=2) == [2]
    unpadded = encoder(INPUTS[1:, MASK[1]])
    np.testing.assert_allclose(encoder(INPUTS, MASK).numpy()[1:, MASK[1]], unpadded, atol=1e-5)


@pytest.mark.parametrize("kind", [layers.MaskedEncoder, layers.PreferenceIdentification])
def test_a_keras_mask_is_a_padding_mask_and_none_is_needed(kind):
    layer = built(kind(K), INPUTS)
    masked = keras.layers.Masking()(INPUTS * MASK[..., None])
    for ours, theirs in (
        (layer(masked), layer(INPUTS, MASK)),
        (layer(INPUTS), layer(INPUTS, MASK | True)),
    ):
        ours, theirs = (keras.tree.flatten(outputs)[0][:, :K] for outputs in (ours, theirs))
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_encoder_passes_its_keras_mask_on():
    encoded = layers.MaskedEncoder(K)(keras.layers.Masking()(INPUTS * MASK[..., None]))
    np.testing.assert_array_equal(layers.PreferenceIdentification(K)(encoded)[1][1, :, :2], 0)


def test_heads_that_do_not_divide_the_width_are_refused():
    with pytest.raises(ValueError, match="width=8, num_heads=3"):
        layers.MaskedEncoder(K, num_heads=3)(INPUTS)


def test_items_join_the_seed_that_they_are_most_like():
    # Two items near each of two axes, the newest near the first, and a later one that is hidden.
    vectors = np.array([[[0, 1, 0], [1, 0.1, 0], [0.1, 1, 0], [1, 0, 0], [0, 0, 1]]], "float32")
    shares = memberships(vectors, np.tri(5, dtype=bool)[None], 2).numpy()[0, 3, :, :4]
    cosines = vectors[0, [3, 0]] @ vectors[0, :4].T / np.linalg.norm(vectors[0, :4], axis=1)
    np.testing.assert_allclose(shares, softmax(8 * cosines, axis=0), atol=1e-4)
    assert shares.argmax(axis=0).tolist() == [1, 0, 1, 0]


def test_elapsed_time_has_a_row_for_unknown_for_none_and_for_each_doubling():
    layer = ElapsedEmbedding(1)
    layer.table.assign(np.arange(31.0)[:, None])
    start = 1_700_000_000
    later = np.array([0, start, start + 1, start + 2, start + 3, start + 86400, 4 * start])
    assert layer(np.full(7, start), later).numpy()[:, 0].tolist() == [0, 1, 2, 3, 3, 18, 30]
    assert layer(np.zeros(1, int), later[3:4]).numpy().item() == 0


def test_identification_is_equation_4():
    layer = built(layers.PreferenceIdentification(K), INPUTS, MASK)
    preferences, attention = (output.numpy() for output in layer(INPUTS, MASK))
    assert attention.shape == (2, K, 4)
    for row, real in enumerate(MASK):
        items = range(K, real.sum())
        x, weights = apply_transformer(layer.blocks[0], INPUTS[row, real], lambda _, i=items: i)
        np.testing.assert_allclose(preferences[row], x[:K], atol=1e-4)
        np.testing.assert_allclose(attention[row][:, real[K:]], weights[:K, K:], atol=1e-5)
    np.testing.assert_array_equal(attention[1, :, :2], 0)


def test_identification_shows_a_token_only_the_items():
    layer = built(layers.PreferenceIdentification(K), INPUTS, MASK)
    assert moved_by(layer, 0, column=0) == [0]
    assert moved_by(layer, 0, column=3) == [0, 1]
    assert moved_by(layer, 1, column=3) == []


def test_coverage_is_equations_5_and_6():
    attention = np.array([[[0.5, 0.5, 0.0], [0.2, 0.0, 0.8], [0.1, 0.7, 0.2]]], "float32")
    # The second token overlaps by 0.2; the third by 0.1 + 0.5 + 0.2.
    assert float(layers.coverage_loss(attention)[0]) == pytest.approx(1.0)
    assert float(layers.coverage_loss(attention[:, :1])[0]) == 0


@pytest.mark.parametrize("reading", ["product", "gate"])
def test_separation_is_equations_10_to_12(reading):
    layer = built(layers.PreferenceSeparation(reading), X, Y)
    x, y, w = X[0], Y[0], layer.kernel.numpy().ravel()
    similarity = np.array([[w @ np.concatenate([p, q, p * q]) for q in y] for p in x])
    a, b = softmax(similarity, axis=1), softmax(similarity, axis=0)
    expected = b.T @ x, (1 - b).T @ x, a @ y, (1 - a) @ y
    if reading == "gate":
        gate_x, gate_y = b.mean(axis=1)[:, None], a.mean(axis=0)[:, None]
        expected = gate_y * (b.T @ x), (1 - gate_x) * x, gate_x * (a @ y), (1 - gate_y) * y
    np.testing.assert_allclose(np.array(layer(X, Y))[:, 0], expected, atol=1e-5)


def test_recombination_is_equation_13():
    recombined = layers.PreferenceRecombination()(np.array([[2.0, -1.0]]), np.array([[3.0, 0.5]]))
    np.testing.assert_array_equal(recombined, [[11.0, -1.0]])


def test_local_heads_follow_the_published_logit():
    x, positions, visible = INPUTS[:1, :4], np.array([[3, 2, 1, 0]]), np.ones((1, 1, 4), bool)
    layer = built(LocalAttention(2, 0.0, 1, max_length=5), x, x, x, visible, positions)
    q, k, v = (apply_dense(p, x[0]) for p in (layer.query, layer.key, layer.value))
    a, b = (table.numpy()[positions[0]] for table in (layer.query_positions, layer.key_positions))
    w, d = layer.reader.numpy()[0], layer.distances.numpy()[:, 0]
    local = [
        [
            (q[i, 4:] + a[i]) @ (k[j, 4:] + b[j]) / 2 + w @ (v[i, 4:] + v[j, 4:] + d[j - i + 4])
            for j in range(4)
        ]
        for i in range(4)
    ]
    expected = softmax(np.array([q[:, :4] @ k[:, :4].T / 2, local]))
    np.testing.assert_allclose(layer(x, x, x, visible, positions)[1][0], expected, atol=1e-5)


def test_sasrec_layer_normalises_the_queries_but_not_the_keys():
    x, visible = INPUTS[:1], np.ones((1, 1, 6), bool)
    layer = built(SASRecLayer(Attention(1)), x, visible)
    attention, q = layer.attention, apply_norm(layer.attention_norm, x[0])
    logits = apply_dense(attention.query, q) @ apply_dense(attention.key, x[0]).T / np.sqrt(8)
    context = softmax(logits) @ apply_dense(attention.value, x[0])
    b = apply_norm(layer.output_norm, q + apply_dense(layer.projection, context))
    expected = b + apply_dense(layer.contract, np.maximum(apply_dense(layer.expand, b), 0))
    np.testing.assert_allclose(layer(x, visible)[0], expected, atol=1e-4)


def test_dropout_keeps_the_mean_and_draws_afresh():
    dropout, ones = Dropout(0.25), np.ones((333, 301), "float32")
    first, second = (dropout(ones, training=True).numpy() for _ in range(2))
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.25**2, abs=0.005)
    np.testing.assert_array_equal(dropout(ones), ones)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=12), st.integers(0, 3))
def test_packing_keeps_every_item_and_sequences_apart(lengths, prefix):
    columns = np.arange(prefix + 6)
    mask = (columns < prefix) | (columns >= prefix + 6 - np.array(lengths)[:, None])
    owners = mask * np.arange(1, len(lengths) + 1)[:, None]
    layout = PackedLayout(mask, first_fit(mask.sum(axis=1), prefix + 6))
    packed = layout.pack(owners).numpy()
    assert np.count_nonzero(packed) == mask.sum()
    np.testing.assert_array_equal(
        layout.unpack(packed[..., None], slice(None))[..., 0] * mask, owners
    )
    same = (packed[:, :, None] == packed[:, None, :]) & (packed[:, None, :] > 0)
    np.testing.assert_array_equal(layout.visible(), same)


@pytest.mark.parametrize(
    ("layer", "inputs"),
    [
        (lambda: layers.MaskedEncoder(K, 4, 2, 0.1, 0.2, num_layers=2), (INPUTS, MASK)),
        (lambda: layers.PreferenceIdentification(K, num_heads=1), (INPUTS, MASK)),
        (lambda: layers.MaskedEncoder(K, causal=True), (INPUTS, MASK)),
        (layers.PreferenceSeparation, (X, Y)),
        (layers.PreferenceRecombination, (X, Y)),
    ],
)
def test_layers_work_in_a_functional_model_and_reload(layer, inputs, tmp_path):
    symbols = [keras.Input(x.shape[1:], dtype=x.dtype.name) for x in inputs]
    model = randomize(keras.Model(symbols, layer()(*symbols)))
    model.save(tmp_path / "model.keras")
    reloaded = keras.saving.load_model(tmp_path / "model.keras")
    outputs = (keras.tree.flatten(m(list(inputs))) for m in (model, reloaded))
    for before, after in zip(*outputs, strict=True):
        np.testing.assert_array_equal(before, after)
