"""An id means the same everywhere, and a filter does what it says."""

import copy
import json
import multiprocessing
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf

import mrt_tf
from mrt_tf import InputError
from mrt_tf.cli.main import main
from tests.runs.conftest import DAY, START

NEWEST = START + 30 * DAY


@pytest.fixture(scope="module")
def shop(shop_folder):
    return mrt_tf.load(shop_folder)


@pytest.fixture
def mrt(shop, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mrt_tf.cli.commands.load", lambda _: shop)

    def mrt(*flags):
        capsys.readouterr()
        status = main(["recommend", "--model=shop", "--json", *flags])
        output, error = capsys.readouterr()
        return error if status else [row["item"] for row in json.loads(output)]

    return mrt


def top(shop, *args, **options):
    return shop.recommend(*args, **options)["item"].tolist()


CONTAINERS = [
    lambda ids: [str(id).encode() for id in ids],
    lambda ids: np.array(ids, np.float32),
    lambda ids: tf.constant([str(id) for id in ids]),
    lambda ids: pd.DataFrame({"item": ids}),
    pa.array,
    iter,
]


@pytest.mark.parametrize("hold", CONTAINERS)
def test_ids_may_come_in_any_container(shop, hold):
    assert top(shop, [[10, 11]], k=2, deny=hold([13, 14])) == ["12", "15"]
    assert top(shop, [[10]], allow=hold([16, 13])) == ["13", "16"]
    assert top(shop, {"ann": hold([10, 11, 12])}, k=1) == ["13"]


@pytest.mark.parametrize(
    "hold", [pa.table, lambda columns: pd.DataFrame(columns).to_dict("records")]
)
def test_a_table_of_any_kind_is_a_log(shop, hold):
    columns = {"user": ["a", "a", "b"], "item": [10, 11, 11], "event": ["like"] * 3}
    frame = shop.recommend(hold(columns), k=1)
    assert frame[["user", "item"]].values.tolist() == [["a", "12"], ["b", "10"]]


@pytest.mark.parametrize(
    "ask",
    [
        lambda shop: shop.recommend([[10]], deny=[770828]),
        lambda shop: shop.recommend([[10]], allow=["11 ", "12"]),
        lambda shop: shop.recommend([["10.0", "11.0"]]),
        lambda shop: shop.recommend([{"user": "a", "item": "10.0", "event": "like"}]),
        lambda shop: shop.recommend(user="USER-01"),
        lambda shop: shop.similar(770828),
    ],
)
def test_a_known_id_in_another_spelling_is_refused(shop, ask):
    with pytest.raises(InputError, match="another spelling"):
        ask(shop)


def test_an_empty_allow_list_allows_nothing(shop, mrt, tmp_path):
    (tmp_path / "none.csv").write_text("item_id\n")
    assert top(shop, [[10]], allow=[]) == top(shop, [[10]], allow=["unknown"]) == []
    assert mrt("--history=10", "--allow=none.csv") == mrt("--history=10", "--allow=") == []


@pytest.mark.parametrize(
    ("flags", "files"),
    [
        ("--deny=13 --deny=14,15", {}),
        ("--deny=a.txt,b.txt", {"a.txt": "13\n", "b.txt": "14\n15"}),
        ("--deny=a.txt --deny=15,unknown", {"a.txt": "13 \n14  \n"}),
        ("--deny=a.txt", {"a.txt": "14,13,15"}),
        ("--deny=a.txt", {"a.txt": "14;13;15\n"}),
        ("--deny=a.tsv", {"a.tsv": "item\ttitle\n13\tx\n14\ty\n15\tz\n"}),
        ("--deny=a.csv,b.csv,13,14,15", {"a.csv": "item_id\n", "b.csv": "soon\nlater\n"}),
    ],
)
def test_everything_that_is_denied_on_the_command_line_is_denied(mrt, tmp_path, flags, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert mrt("--history=10,11", "--k=2", *flags.split()) == ["12", "16"]


def test_a_mistyped_file_is_no_unknown_id(mrt):
    assert "neither an item" in mrt("--history=10", "--deny=13,sold-out.txt")
    assert "another spelling" in mrt("--history=10", "--deny=770828")


def test_a_log_is_told_of_its_unknown_items(shop, capsys):
    log = pd.DataFrame({"user": "a", "item": ["10", "x", "y"], "event": "like"})
    assert top(shop, log, k=1) == ["11"]
    assert "does not know 2 of the log's 3 items" in capsys.readouterr().err
    with pytest.raises(InputError, match="knows no item of this log"):
        shop.recommend(log[1:])


def test_events_of_other_types_count_as_seen_and_their_users_are_answered(shop, shop_log):
    def best(*args, **options):
        frame = shop.recommend(*args, k=1, **options)
        return dict(zip(frame["user"], frame["item"], strict=True))

    expected = {"collector": "11", "grump": "12"}
    assert best(shop_log[-4:]) == best(user=["grump", "collector"]) == expected
    assert best(shop_log[-2:]) == {"grump": "12"}
    assert best(shop_log[-2:], exclude_seen=False) == {"grump": "10"}
    dislikes = pd.DataFrame({"user": "a", "item": range(10, 16), "event": "dislike"})
    assert best(dislikes) == {"a": "16"}


def test_a_stored_user_is_answered_from_their_history(shop, mrt):
    assert top(shop, user="user-05", k=2) == mrt("--user=user-05", "--k=2") == ["14", "15"]
    assert "no user 'nobody'" in mrt("--user=nobody")


def test_an_item_is_in_all_of_its_categories(shop, mrt):
    assert top(shop, [[]], category="b") == ["12", "15"]
    assert mrt("--history=12", "--category=b", "--category=c") == ["15", "16", "18"]
    assert "no category 'd'" in mrt("--history=12", "--category=d")


def test_a_cap_counts_every_category_and_still_fills_the_list(shop, mrt, monkeypatch):
    assert top(shop, [[]], k=4, max_per_category=2) == ["10", "11", "15", "16"]
    monkeypatch.setattr("mrt_tf.serving.predictor._SURPLUS", 1)
    # 12 fills both a and b. 17 and 0770828 have no category.
    assert mrt("--history=10,11", "--k=5", "--max_per_category=1") == ["12", "16", "17", "0770828"]


def test_requests_carry_their_times(shop, mrt, monkeypatch):
    scorer, asked = shop._predictor.scorer, []
    best = scorer.best

    def spy(query, *rest):
        asked.append((query.times[query.items > 0].tolist(), query.now.tolist()))
        return best(query, *rest)

    monkeypatch.setattr(scorer, "best", spy)
    later = NEWEST + DAY
    shop.recommend([[10, 11]])
    shop.recommend({"a": [10, "x", 11]}, times={"a": [START, START + 1, START + 2]})
    shop.recommend([[10]], times=[[pd.Timestamp(START, unit="s")]], now=later * 1000)
    shop.recommend([{"user": "a", "item": 10, "time": later, "event": "like"}])
    mrt("--user=collector", "--now=2024-01-01")
    assert asked == [
        ([0, 0], [0]),
        ([START, START + 2], [NEWEST + 1]),
        ([START], [later]),
        ([later], [later + 1]),
        ([START], [1_704_067_200]),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": [[START + 1, START]]}, "out of order"),
        ({"times": [[START]]}, "one time for each"),
        ({"times": [START, START]}, "a list for each"),
        ({"times": [[1, 2]]}, "dates or Unix times"),
        ({"times": [[START, START + 9]], "now": START}, "before the newest event"),
        ({"now": "soon"}, "--now"),
        ({"user": "user-01"}, "either"),
        ({"max_per_category": 0}, "max_per_category"),
    ],
)
def test_mistakes(shop, options, message):
    with pytest.raises(InputError, match=message):
        shop.recommend([[10, 11]], **options)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_users_keys_may_be_of_mixed_types(shop, tmp_path, suffix):
    shop.recommend_to(path := tmp_path / f"out.{suffix}", {1: [10], "ann": [11]}, k=1)
    assert getattr(pd, f"read_{suffix}")(path)["user"].tolist() == ["1", "ann"]


def test_a_pickle_or_a_copy_stands_alone(shop):
    twin = pickle.loads(pickle.dumps(shop))
    assert top(twin, [[10]], k=2) == ["11", "12"]
    assert len({shop.run.path, twin.run.path, copy.copy(shop).run.path}) == 3
    assert copy.deepcopy(mrt_tf.Recommender(seed=3))._options == {"seed": 3}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_after_a_request_is_told_why_it_cannot_ask(shop):
    def child():
        with pytest.raises(InputError, match="spawn"):
            shop.recommend([[10]])

    shop.recommend([[10]])
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    assert process.exitcode == 0
