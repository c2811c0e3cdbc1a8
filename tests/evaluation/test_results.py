"""A whole run's figures, on a model that only counts."""

import json

import numpy as np
import pandas as pd
import pytest

from experiments import replay
from mrt_tf.console import make_console
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.run import Run
from mrt_tf.runs.workflows import Workflow

NEW_YEAR, DAY = 1_704_067_200, 86_400


def shop(reverse=False):
    """On each of 20 days, 12 users buy bread, and an item that only they buy, in one basket."""
    rows = [
        (f"u{user}", item, NEW_YEAR + day * DAY)
        for day in range(20)
        for user in range(12)
        for item in ["bread", f"own{user}"][:: -1 if reverse else 1]
    ]
    return pd.DataFrame(rows, columns=["user", "item", "timestamp"])


def measure(log, out, **options):
    Workflow(out, make_console(quiet=True)).measure(
        Plan.read(log, {"architecture": "pop"} | options)
    )
    return json.loads((out / "metrics.json").read_bytes())


def test_a_run_leads_with_the_refit_and_the_order_of_lines_changes_nothing(tmp_path):
    metrics = measure(shop(), tmp_path / "forwards")
    headline = metrics["headline"]
    assert (headline["split"], headline["cases"], headline["rule"]) == ("test_refit", 12, 1)
    # Bread comes first, and the user's own item ties with eleven others.
    assert headline["model"] == pytest.approx(1 / (1 + 1 / np.log2(3)))
    assert headline["model"] == metrics["test_refit"]["full"]["ndcg@10"]
    assert metrics["network"]["test_refit"] == metrics["popularity"]["test_refit"]
    ranks = Run(tmp_path / "forwards").ranks("test")
    assert (len(ranks["users"]), len(ranks["cases"]), set(ranks["full"])) == (12, 24, {1, 13})
    assert (
        measure(shop(reverse=True), tmp_path / "backwards")["test_refit"] == metrics["test_refit"]
    )


def test_leaving_one_out_ranks_an_item_among_the_other_lines_of_its_basket(tmp_path):
    metrics = measure(
        shop(reverse=True).replace({"item": {"own1": "own0"}}), tmp_path, split="last"
    )
    assert metrics["headline"]["split"] == "test"
    assert metrics["test"]["full"]["mrr@5"] == 1
    metrics = measure(shop().replace({"item": {"own1": "own0"}}), tmp_path / "own", split="last")
    # Two users' last line is the second most popular item. Bread, in the same basket, stays ahead.
    assert metrics["test"]["full"]["mrr@5"] == pytest.approx(2 / 12 / 2)


def test_the_demo_shows_what_the_sources_add_to_a_network_that_only_counts(tmp_path):
    metrics = measure("demo", tmp_path, ranker=True, refit_on_validation=False)
    headline = metrics["headline"]
    assert set(headline["groups"]) == {"repeats", "new_to_user", "new_items", "newcomers"}
    assert metrics["network"]["test"]["full"] == metrics["popularity"]["test"]["full"]
    assert headline["model"] > 3 * metrics["network"]["test"]["full"]["ndcg@10"]
    # Most purchases follow the one before, and a fifth are reorders.
    sources = headline["sources"]
    assert min(sources["followers"], sources["own items"]) > 0.02 + abs(sources["network"])


def test_a_replay_draws_whole_baskets_from_after_its_past(monkeypatch):
    monkeypatch.setattr(replay, "MAX_CASES", 5)
    past, cases = replay.future_of(shop())
    assert len(past) == len(replay.past_of(shop())) == 19 * 24
    assert cases.sizes.tolist() == [2] * 5
    assert set(cases.query().now) == {NEW_YEAR + 19 * DAY}
