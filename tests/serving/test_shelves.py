"""Shelves and explanations, for a network whose item vectors are planted and not trained."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mrt_tf
from mrt_tf.cli.main import main
from mrt_tf.console import make_console
from mrt_tf.data.corpus import Corpus
from mrt_tf.ranking.memory import TransitionMemory
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.serving.likeness import Likeness
from mrt_tf.serving.predictor import Predictor
from mrt_tf.serving.requests import Histories, Requests
from mrt_tf.serving.shelves import heading, regroup
from tests.helpers import sequences_of

STORED = Path(__file__).parents[1] / "runs" / "format-2"
# An item's letter is its interest.
SEQUENCES = sequences_of(
    {
        f"{letter}{start}": [f"{letter}{(start + step) % 6}" for step in range(4)]
        for letter in "abcd"
        for start in range(6)
    }
)
REQUESTS = Requests(Corpus(SEQUENCES), make_console(quiet=True))


@pytest.fixture(scope="module")
def predictor():
    model = mrt_tf.MrTransformer(24, num_preferences=3, hidden_size=16, max_length=5, causal=True)
    model.build()
    vectors = 0.1 * np.random.default_rng(0).normal(size=(25, 16))
    vectors[1:, :4] += np.repeat(np.eye(4), 6, axis=0)
    model.items.weights[0].assign(vectors)
    return Predictor(Scorer(model, memory=TransitionMemory(SEQUENCES, 100)), REQUESTS.corpus)


def ask(answer, history, k=10, exclude_seen=True, **filters):
    asked = REQUESTS.from_lists([history.split()], None, None)
    return answer(asked, REQUESTS.filters(k, exclude_seen, **filters))


def contents(frame):
    return [(" ".join(rows.because.iloc[0]), set(rows.item)) for _, rows in frame.groupby("shelf")]


def test_each_interest_gets_a_shelf_of_its_own_items(predictor):
    assert contents(ask(predictor.shelves, "a0 b0 a1 c0 b1")) == [
        ("b1 b0", {"b2", "b3", "b4", "b5"}),
        ("c0", {"c1", "c2", "c3", "c4", "c5"}),
        ("a1 a0", {"a2", "a3", "a4", "a5"}),
    ]


def test_one_interest_gets_one_shelf_which_is_its_recommendations(predictor):
    shelf, (plain,) = ask(predictor.shelves, "a0 a3 a1", 2), ask(predictor.recommend, "a0 a3 a1", 2)
    assert set(shelf.heading) == {"Because of a1, a3 and a0"}
    pd.testing.assert_frame_equal(shelf[["rank", "item", "score"]], plain.drop(columns="user"))


def test_what_was_seen_stays_out_even_if_no_shelf_asks_with_it(predictor):
    history = "a2 b0 b0 b0 b0 a0"  # The network reads five events.
    assert contents(ask(predictor.shelves, history))[0] == ("a0", {"a1", "a3", "a4", "a5"})
    assert "a2" in set(ask(predictor.shelves, history, exclude_seen=False).item)
    asked = REQUESTS.from_lists([["a0"]], None, None)
    disliked = Histories(asked.sequences, {0: np.array([2, 3, 4])}, 0)
    assert set(predictor.shelves(disliked, REQUESTS.filters(9, True)).item) == {"a4", "a5"}


def test_a_shelf_that_the_filters_empty_is_left_out(predictor):
    frame = ask(predictor.shelves, "a0 b0", allow=["a1", "a2", "d0"], deny=["a2"])
    assert frame[["shelf", "item"]].values.tolist() == [[1, "a1"]]
    assert ask(predictor.shelves, "a0", allow=[]).empty


@pytest.mark.parametrize("history", ["", "a0 a1 a2 a3 a4 a5"])
def test_with_no_interest_to_offer_from_there_is_one_plain_shelf(predictor, history):
    frame, (plain,) = ask(predictor.shelves, history, 2), ask(predictor.recommend, history, 2)
    assert frame.item.tolist() == plain.item.tolist()
    assert frame[["shelf", "because"]].values.tolist() == [[1, []], [1, []]]


def test_strays_are_dropped_and_alike_preferences_merged():
    kinds = np.array([0, 1, 2, 1, 0])
    groups = regroup(np.array([0, 1, 1, 1, 2]), 1.0 * (kinds[:, None] == kinds), 0.5)
    assert [group.tolist() for group in groups] == [[0, 4], [1, 3]]


def test_bestsellers_of_different_kinds_are_not_alike():
    # Some users take only bestsellers, of either kind. Others keep to rare items of one kind.
    histories = {f"hits{n}": ["ab", "ba", "AB", "BA", "aA"][n % 5] for n in range(100)}
    sequences = sequences_of(histories | dict(enumerate(["wx", "xw", "yz", "zy"] * 2)))
    traits = {"ab": (3, 1), "AB": (3, -1), "wx": (-3, 1), "yz": (-3, -1)}
    vectors = [next(v for k, v in traits.items() if item in k) for item in sequences.item_ids]
    found = Likeness(np.array([(0, 0), *vectors]) / np.sqrt(10), np.arange(9) > 0, sequences)
    a, b, other, rare = found.vectors[sequences.item_ids.get_indexer([*"abAw"]) + 1]
    assert min(a @ b, a @ rare) >= found.threshold > a @ other


def test_without_two_items_in_a_row_all_are_alike():
    found = Likeness(np.eye(3), np.arange(3) > 0, sequences_of({"u": "aa", "v": "b"}))
    assert (found.vectors @ found.vectors.T >= found.threshold).all()


def test_a_heading_names_three_items():
    assert heading(["a"]) == "Because of a"
    assert heading(list("abcde")) == "Because of a, b, c and 2 more"


def test_the_cause_is_the_item_whose_removal_costs_most(predictor, monkeypatch):
    monkeypatch.setattr("mrt_tf.serving.explanations._MAX_CELLS", 8)
    history = ["a0", "b0", "a0", "c0"]
    frame = ask(predictor.explain, " ".join(history), 24).set_index("item")
    falls = {}
    for removed in history:
        rest = " ".join(item for item in history if item != removed)
        (again,) = ask(predictor.recommend, rest, 24)
        falls[removed] = frame.score - again.set_index("item").score[frame.index]
    falls = pd.DataFrame(falls)
    np.testing.assert_allclose(frame.effect, falls.max(axis=1).clip(lower=0), atol=1e-3)
    causes = [row.idxmax() if row.max() > 0 else None for _, row in falls.iterrows()]
    assert frame.cause.tolist() == causes
    assert frame.cause[["a1", "b1", "c1"]].tolist() == ["a0", "b0", "c0"]
    assert frame.source["c1"] == "followers"
    assert ask(predictor.explain, "a0", allow=[]).empty


def test_only_an_item_of_the_history_is_put_down_to_own_items(predictor, monkeypatch):
    parts = {"network": np.ones((1, 2)), "own items": np.full((1, 2), 2.0)}
    monkeypatch.setattr(predictor.scorer, "parts", lambda *_: parts)
    frame = ask(predictor.explain, "a0", exclude_seen=False, allow=["a0", "a1"])
    assert dict(zip(frame.item, frame.source, strict=True)) == {"a0": "own items", "a1": "network"}


def test_the_commands_answer_for_a_user_of_an_old_run(capsys, monkeypatch):
    model = mrt_tf.load(STORED)
    user = model.users[np.diff(model.run.corpus.sequences.offsets).argmin()]
    monkeypatch.setattr("mrt_tf.cli.commands.load", lambda _: model)

    def mrt(*flags):
        assert main([*flags, "--model=run", f"--user={user}"]) == 0
        return capsys.readouterr().out

    rows = pd.DataFrame(json.loads(mrt("shelves", "--json")))
    own = set(model.run.corpus.of_users(pd.Index([user])).sequences.logged_items())
    assert rows.item.is_unique
    assert set() < set(rows.because.sum()) <= own - set(rows.item)
    assert f"{rows.heading[0]}:" in mrt("shelves")
    assert mrt("explain").split("\n")[0].split()[-3:] == ["source", "cause", "effect"]
    with pytest.raises(mrt_tf.InputError, match="one user at a time"):
        model.shelves(user=model.users[:2])
