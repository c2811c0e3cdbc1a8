"""The mechanism that makes each baseline what it is."""

import numpy as np
import pytest
import tensorflow as tf

from mrt_tf import defaults
from mrt_tf.layers.layout import Layout, PackedLayout
from mrt_tf.layers.noise import Noise
from mrt_tf.models.baselines import cl4srec, sequential
from mrt_tf.models.factory import create_model, seeded
from mrt_tf.models.losses import draw_outside
from tests.helpers import batch_of, randomize, sequences_of, softmax

ITEMS = np.array([[1, 2, 3, 4, 5]], "int32")
CATEGORIES = np.array([1, 1, 2, 2, 3, 3, 1, 2])
HISTORIES = [[0, 0, 0, 1, 2], [3, 4, 5, 6, 7]]
BATCH = batch_of(HISTORIES, [[3], [8]], [1, 2])


def make(name, log=None, **options):
    given = {"architecture": name, "hidden_size": 8, "dropout": 0.0, "attention_dropout": 0.0}
    sequences = sequences_of(log or {"u": "abcdefgh", "v": "abc"})
    sizes = {"num_items": sequences.num_items, "num_categories": 3, "num_users": 2}
    with seeded("baseline"):
        model = create_model(defaults.check(given | options), sizes)
    model.adapt(sequences, CATEGORIES)
    return randomize(model)


def states(model, items=ITEMS, **kwargs):
    return model.states(items, Layout(np.ones_like(items)), False, **kwargs).numpy()[0]


def moved(before, after):
    return np.flatnonzero(abs(before - after).max(-1) > 1e-5).tolist()


def test_itemknn_is_shrunk_cosine_to_the_last_item():
    model = make("itemknn", {"u": "abc", "v": "ab", "w": "bd"})
    expected = [2 / np.sqrt(23 * 22), 0, 1 / np.sqrt(23 * 21), 1 / np.sqrt(23 * 21)]
    np.testing.assert_allclose(model(np.array([[3, 2]]))[0, 1:], expected, 1e-6)


def test_bprmf_trains_on_users_and_serves_the_mean_of_the_history():
    model = make("bprmf", {"u": "ab"})
    e, u = model.items.embeddings.numpy(), model.users.embeddings.numpy()
    np.testing.assert_allclose(model(np.array([[0, 1, 2]]))[0, 1:], e[1:] @ e[1:].mean(0), 1e-5)
    loss = model.loss_terms(batch_of([[1]], [[1]], [2]))["next_item"]
    assert float(loss) == pytest.approx(np.log1p(np.exp(u[2] @ (e[2] - e[1]))), 1e-5)


@pytest.mark.parametrize("name", ["sasrec", "ssept", "fissa", "s3rec", "cl4srec", "fdsa", "cafe"])
def test_left_to_right_models_never_see_ahead(name):
    model = make(name)
    assert moved(states(model), states(model, np.array([[1, 2, 8, 4, 5]]))) == [2, 3, 4]


@pytest.mark.parametrize("name", ["bert4rec", "locker", "nova", "bertf", "lockerf"])
def test_cloze_models_see_both_ways_but_nothing_of_a_masked_item(name, monkeypatch):
    model, queries = make(name), []
    assert moved(states(model), states(model, np.array([[1, 2, 8, 4, 5]]))) == [0, 1, 2, 3, 4]
    monkeypatch.setattr(model, "choose_masked", lambda items: np.array([[False, False, True]]))
    monkeypatch.setattr(sequential, "softmax_loss", lambda _, q, *rest: queries.append(q))
    for target in (3, 5):  # Of different categories.
        model.loss_terms(batch_of([[1, 2]], [[target]]))
    np.testing.assert_array_equal(*queries)
    np.testing.assert_allclose(queries[0][-1:], model.encode(np.array([[1, 2]])), atol=1e-6)


@pytest.mark.parametrize(("rate", "counts"), [(0.01, [1, 1]), (0.6, [1, 3])])
def test_cloze_masks_its_share_and_at_least_one(rate, counts):
    masked = make("locker", mask_rate=rate).choose_masked(BATCH.histories).numpy()
    assert masked.sum(1).tolist() == counts
    assert not masked[0, :3].any()


def test_sasrec_spends_its_softmax_on_real_positions_only():
    model = make("sasrec", loss_damping=0)
    losses = [
        -np.log(
            softmax(states(model, np.array([row[:-1]])) @ model.items.embeddings.numpy()[1:].T)
        )[np.arange(len(row) - 1), np.array(row[1:]) - 1]
        for row in ([1, 2, 3], [3, 4, 5, 6, 7, 8])
    ]
    packed = batch_of(HISTORIES, BATCH.targets, cells=model.cells)
    loss = model.loss_terms(packed, training=True)["next_item"]
    assert float(loss) == pytest.approx(np.concatenate(losses).mean(), 1e-5)
    layout = PackedLayout(packed.histories > 0, packed.places)
    assert len(layout.cells_with(layout.pack(packed.histories))) == 7


def test_the_binary_loss_sets_the_target_against_one_other_item():
    model = make("sasrec", {"u": "ab"}, item_loss="binary")
    _, other, target = model(np.array([[1]])).numpy()[0]
    loss = model.loss_terms(batch_of([[0, 1]], [[2]]))["next_item"]
    assert float(loss) == pytest.approx(np.log1p(np.exp(-target)) + np.log1p(np.exp(other)), 1e-5)


def test_negatives_avoid_the_users_items_and_end_when_the_user_has_all():
    labels = np.full((1, 2000), 2, "int32")
    drawn = draw_outside(Noise(0), np.array([[1, 2, 3]]), labels, 30).numpy()
    assert set(range(4, 31)) <= set(drawn[0])
    assert (drawn <= 3).mean() < 0.002
    assert set(draw_outside(Noise(0), np.array([[1, 2, 3]]), labels, 3).numpy()[0]) == {1, 3}


def test_ssept_personalises_in_training_and_serves_the_fallback_user():
    model = make("ssept")
    assert moved(states(model), states(model, users=np.ones_like(ITEMS))) == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(model.encode(ITEMS)[0], states(model, users=0 * ITEMS)[-1], 1e-6)
    swapped = model.swap(np.repeat([0, 7], 5000).astype("int32"), 0.3, 1000).numpy()
    assert not swapped[:5000].any()
    assert (swapped[5000:] != 7).mean() == pytest.approx(0.3, abs=0.02)


def test_fissa_gates_for_each_candidate():
    model = make("fissa")
    query, e = model.encode(ITEMS).numpy()[0], model.items.embeddings.numpy()[1:]
    logits = query[16] + np.sqrt(8) * e @ model.candidate_gate.kernel.numpy()
    gate = 1 / (1 + np.exp(-logits))
    blend = gate * query[:8] + (1 - gate) * query[8:16]
    normal = (blend - blend.mean(1, keepdims=True)) / blend.std(1, keepdims=True)
    expected = ((normal * model.gain.numpy() + model.shift.numpy()) * e).sum(1)
    np.testing.assert_allclose(model(ITEMS)[0, 1:], expected, atol=1e-4)


def test_s3rec_pretrains_bidirectionally_on_two_tasks():
    model = make("s3rec")
    changed = np.array([[1, 2, 3, 4, 8]])
    assert len(moved(states(model, causal=False), states(model, changed, causal=False))) == 5
    pretraining = model.pretraining(None)
    pretraining.build()
    for head in (pretraining.item_head, pretraining.segment_head):
        head.kernel.assign(np.zeros((8, 8)))
    with tf.GradientTape() as tape:
        terms = pretraining.with_total(pretraining.loss_terms(BATCH))
    assert float(terms["loss"]) == pytest.approx(1.5 * np.log(2))
    gradients = tape.gradient(terms["loss"], pretraining.trainable_weights[-4::2])
    assert all(abs(gradient).numpy().sum() > 0 for gradient in gradients)


def test_cl4srec_crops_masks_and_reorders():
    model, items = make("cl4srec"), np.tile(np.array([0, *range(1, 11)], "int32"), (50, 1))
    views = {
        operation: model.augment(items, np.full((50, 1), operation))[1].numpy()
        for operation in (cl4srec.CROP, cl4srec.MASK, cl4srec.REORDER)
    }
    cropped, masked, reordered = views.values()
    assert not cropped[:, :5].any()
    assert (np.diff(cropped[:, 5:]) == 1).all()
    assert set(cropped[:, 5]) == {1, 2, 3, 4, 5}
    assert ((masked != items).sum(1) == 3).all()
    np.testing.assert_array_equal(np.sort(reordered), items)
    assert max(np.ptp(np.flatnonzero(row)) for row in reordered != items if row.any()) == 5


def test_locker_has_local_heads_in_place_of_positions():
    model = make("locker")
    assert not model.positions.built
    assert [block.attention.local_heads for block in model.encoder.blocks] == [3, 3]


def test_nova_keeps_categories_out_of_the_values():
    model = make("nova")
    before, alone = states(model), states(model, ITEMS[:, :1])
    randomize(model.intents, seed=1)
    assert moved(before, states(model)) == [0, 1, 2, 3, 4]
    # With one item there is no attention to steer.
    assert moved(alone, states(model, ITEMS[:, :1])) == []


@pytest.mark.parametrize("name", ["fdsa", "bertf", "lockerf"])
def test_fusion_puts_categories_into_the_states(name):
    model = make(name)
    alone = states(model, ITEMS[:, :1])
    model.categories.assign(np.append(0, CATEGORIES % 3 + 1))
    assert moved(alone, states(model, ITEMS[:, :1])) == [0]


def test_cafe_scores_each_candidate_with_its_own_category():
    model = make("cafe", item_loss="binary")
    r, z = np.split(model.encode(ITEMS).numpy()[0], 2)
    items, intents = model.items.embeddings.numpy()[1:], model.intents.embeddings.numpy()
    joint = 1 / (1 + np.exp(-items @ r)) / (1 + np.exp(-intents[CATEGORIES] @ z))
    np.testing.assert_allclose(model(ITEMS)[0, 1:], np.log(joint), atol=1e-5)


def test_cafe_with_softmaxes_learns_two_probabilities_and_ranks_by_their_product():
    model = make("cafe", loss_damping=0)
    r, z = np.split(model.encode(ITEMS[:, :1]).numpy()[0], 2)
    items = np.log(softmax(model.items.embeddings.numpy()[1:] @ r))
    intents = np.log(softmax(model.intents.embeddings.numpy()[1:] @ z))[CATEGORIES - 1]
    terms = model.loss_terms(batch_of(ITEMS[:, :1], [[3]]))
    assert float(terms["next_item"]) == pytest.approx(-items[2], rel=1e-4)
    assert float(terms["next_intent"]) == pytest.approx(-intents[2], rel=1e-4)
    assert np.ptp(model(ITEMS[:, :1])[0, 1:] - (items + intents)) < 1e-4


def test_cafe_estimates_the_softmax_over_very_many_intents_from_a_sample():
    count, rng = 2000, np.random.default_rng(0)
    sequences = sequences_of({"u": [f"i{item:04}" for item in range(2 * count)]})
    sizes = {"num_items": 2 * count, "num_categories": count, "num_users": 1}
    given = {"architecture": "cafe", "hidden_size": 8, "num_negatives": 400}
    with seeded("intents"):
        model = randomize(create_model(defaults.check(given), sizes))
    model.adapt(sequences, np.arange(2 * count) // 2 + 1)
    z, labels = rng.normal(size=(1, 50, 8)).astype("float32"), rng.integers(count, size=(1, 50)) + 1
    chances = softmax(z[0] @ model.intents.embeddings.numpy()[1:].T)
    exact = -np.log(chances[np.arange(50), labels[0] - 1]).mean()
    estimates = [float(model.intent_softmax(z, labels.astype("int32"), 1.0)) for _ in range(10)]
    assert len(set(estimates)) > 1
    assert np.mean(estimates) == pytest.approx(exact, abs=0.03)


def test_cafes_four_switches():
    u, z = np.split(make("cafe", fuse_intents=False).encode(ITEMS).numpy()[0], 2)
    np.testing.assert_allclose(make("cafe").encode(ITEMS)[0, :8], u + z, atol=1e-6)
    plain = make("cafe", intent_loss=False, joint_inference=False)
    terms = plain.with_total(plain.loss_terms(BATCH))
    assert float(terms["loss"]) == float(terms["next_item"])
    expected = plain.items.embeddings.numpy()[1:] @ (u + z)
    np.testing.assert_allclose(plain(ITEMS)[0, 1:], expected, atol=1e-5)
    assert not hasattr(make("cafe", local_heads=0).item_encoder.blocks[0].attention, "distances")
