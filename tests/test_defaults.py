"""The defaults that follow the data."""

import numpy as np
import pandas as pd
import pytest

from mrt_tf.runs.plan import Plan


def config_for(items, **given):
    """Each user has ten items that nobody else has."""
    log = pd.DataFrame({"user": np.arange(items) // 10, "item": np.arange(items)})
    return Plan.read(log, given).config


@pytest.mark.parametrize(("items", "width"), [(2_990, 64), (3_000, 128), (100_000, 64)])
def test_the_width_follows_the_catalogue_unless_it_is_given(items, width):
    assert config_for(items).hidden_size == width
    assert config_for(items, hidden_size=96).hidden_size == 96


@pytest.mark.parametrize(("items", "epochs", "dropout"), [(300, 16, 0.3), (400, 8, 0.5)])
def test_a_dense_log_trains_longer_and_refits_no_longer(items, epochs, dropout):
    # A training history holds 3.5 items on average, which is 1% of 350.
    config = config_for(items, causal=False)
    assert (config.finetune_epochs, config.refit_epochs, config.dropout) == (epochs, 6, dropout)


@pytest.mark.parametrize(("items", "damping"), [(99_990, 0.2), (100_000, 0)])
def test_a_large_catalogue_is_not_damped(items, damping):
    assert config_for(items).loss_damping == damping


@pytest.mark.parametrize("robots", [0, 1, 4])
def test_a_few_busy_users_set_no_default(robots):
    people = pd.DataFrame({"user": np.arange(1500) // 10, "item": np.arange(1500)})
    events = np.arange(20_000 * robots)
    log = pd.concat([people, pd.DataFrame({"user": -1 - events // 20_000, "item": events % 7})])
    config = Plan.read(log, {}).config
    assert (config.exclude_seen, config.dropout) == (True, 0.5)


def test_seen_items_are_allowed_where_most_users_repeat():
    log = pd.DataFrame({"user": np.arange(1500) // 10, "item": np.arange(1500) % 6})
    assert not Plan.read(log, {}).config.exclude_seen


@pytest.mark.parametrize(
    ("given", "ignored"),
    [
        (
            {"architecture": "sasrec", "num_preferences": 5, "num_partners": 4},
            "--num_partners, --num_preferences.",
        ),
        ({"architecture": "pop", "learning_rate": 0.1}, "--learning_rate."),
        ({"coverage_weight": 1}, "--coverage_weight."),
        ({"coverage_weight": 1, "causal": False}, None),
    ],
)
def test_an_option_that_the_model_ignores_is_pointed_out(given, ignored):
    log = pd.DataFrame({"user": np.arange(100) // 10, "item": np.arange(100)})
    notes = " ".join(Plan.read(log, given).facts["notes"])
    assert (notes.partition(" ignores ")[2] or None) == ignored
