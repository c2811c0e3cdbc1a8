import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import mrt_tf
from mrt_tf import InputError
from mrt_tf.runs.arrays import read_arrays
from mrt_tf.runs.plan import Plan
from tests.helpers import QUICK, log_of, ring_histories

HISTORIES = ring_histories(users=80)
# "late" is only ever a held-out item, and always follows i05.
HISTORIES |= {f"late{n}": ["i02", "i03", "i04", "i05", "late"] for n in range(40)}
CATALOG = pd.DataFrame(
    {
        "item": ["i00", "i01", "i02", "novel"],
        "title": ["=1+1", "<b>Bold</b>", "-2+cmd|x", "Novel"],
        "category": ["a", "b", "a", "c"],
    }
)


@pytest.fixture(scope="module")
def model():
    options = {
        **QUICK,
        "finetune_epochs": 8,
        "refit_epochs": 8,
        "learning_rate": 0.02,
        "dropout": 0.1,
        "transition_memory": False,  # It would know the answers without any training.
    }
    recommender = mrt_tf.Recommender(
        verbose=False, catalog=CATALOG, refit_on_validation=True, **options
    )
    return recommender.fit(log_of(HISTORIES))


def test_recommends_the_next_item_with_its_title(model):
    frame = model.recommend({"ann": ["i18", "i19"], "bob": ["i10", "i11"]}, k=2)
    assert list(frame) == ["user", "rank", "item", "score", "title", "category"]
    best = frame[frame["rank"] == 1][["user", "item", "title"]]
    assert best.values.tolist() == [["ann", "i00", "=1+1"], ["bob", "i12", ""]]


def test_the_export_has_learned_the_newest_events_and_the_metrics_have_not(model):
    assert model.recommend([["i02", "i03", "i04", "i05"]], k=1).item[0] == "late"
    ranks = model.run.ranks("test_refit")
    assert (ranks["full"][ranks["targets"] == model.items.get_loc("late") + 1] > 3).all()


def test_a_saved_run_reloads_and_reproduces_its_metrics(model, tmp_path):
    model.save(tmp_path / "run")
    loaded = mrt_tf.load(tmp_path / "run")
    assert loaded.evaluate() == json.loads((tmp_path / "run/metrics.json").read_text())
    assert set(loaded.evaluate()) >= {"valid", "test", "test_refit", "popularity", "protocol"}
    pd.testing.assert_frame_equal(loaded.recommend([["i01"]]), model.recommend([["i01"]]))
    assert "<b>Bold" not in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    model.save(tmp_path / "other")
    with pytest.raises(InputError, match="overwrite"):
        model.save(tmp_path / "run")
    model.save(tmp_path / "run", overwrite=True)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_streams_every_user_of_a_log_to_a_file(model, tmp_path, suffix, monkeypatch):
    expected = model.recommend(dict(sorted(HISTORIES.items())), k=3)
    monkeypatch.setattr("mrt_tf.serving.predictor._ROWS_PER_FRAME", 100)
    model.recommend_to(path := tmp_path / f"out{suffix}", log_of(HISTORIES), k=3)
    read = {
        ".csv": lambda: pd.read_csv(path, keep_default_na=False),
        ".jsonl": lambda: pd.read_json(path, lines=True),
        ".parquet": lambda: pd.read_parquet(path),
    }[suffix]()
    assert (
        read[["user", "rank", "item"]].values.tolist()
        == expected[["user", "rank", "item"]].values.tolist()
    )
    np.testing.assert_allclose(read.score, expected.score, atol=1e-4)
    quote = "'" if suffix == ".csv" else ""
    assert set(read.title) == {"", f"{quote}=1+1", "<b>Bold</b>", f"{quote}-2+cmd|x"}


def test_allow_and_deny(model):
    frame = model.recommend([["i01"]], allow=["i01", "i02", "i03", "i09"], deny=["i02"])
    assert frame.item.tolist() == ["i03", "i09"]


def test_similar_items_are_neighbours_on_the_ring(model):
    assert set(model.similar("i12", k=2).item) <= {"i10", "i11", "i13", "i14"}


def test_explanations_are_the_largest_share_of_the_score(model):
    history = ["i10", "unknown", "i11", "i12"]
    frame = model.explain(history, k=4)
    assert frame.item.tolist() == model.recommend([history], k=4).item.tolist()
    loaded = tf.saved_model.load(str(model.run.export(model.run.last_export())))
    found = loaded.signatures["preferences"](history=tf.constant([history]))
    table = model._predictor.model.embed(model.items.get_indexer(frame.item) + 1).numpy()
    for row, vector in zip(frame.itertuples(), table, strict=True):
        assert row.preference == np.argmax(found["preferences"].numpy()[0] @ vector) + 1
        weights = found["attention"].numpy()[0, row.preference - 1]
        assert row.because == [
            history[i] for i in np.argsort(-weights) if weights[i] >= weights.max() / 20
        ]


def test_an_explanation_parts_the_score_into_the_networks_and_the_memorys():
    history = ["i10", "unknown", "i11", "i12"]
    model = mrt_tf.load(Path(__file__).parent / "runs" / "format-2")  # It has a memory.
    network = model._predictor.model
    frame = model.explain(history, k=4)
    known, items = (model.items.get_indexer(ids) + 1 for ids in (["i10", "i11", "i12"], frame.item))
    query = network.encode(known[None].astype("int32")).numpy()[0]
    own = network.item_vectors(items).numpy() @ query
    assert frame.memory[0] > 0
    np.testing.assert_allclose(frame.score - frame.memory, own, atol=1e-4)


def test_updates_learn_new_items_and_leave_the_metrics_and_old_exports(model, tmp_path):
    model.run.copy_to(tmp_path)
    exported = model.run.last_export()
    updated, before = mrt_tf.load(tmp_path, verbose=False), (tmp_path / "metrics.json").read_text()
    for number, (first, new) in enumerate([("i15", "novel"), ("novel", "sequel")], exported + 1):
        log = log_of({f"{new}{n}": ["i14", first, new] for n in range(60)})
        updated.update(log, catalog=pd.DataFrame({"item": [new], "title": "Novel"}))
        loaded = tf.saved_model.load(str(tmp_path / f"export/{number}"))
        answer = loaded.signatures["serving_default"](
            history=tf.constant([["i14", first]]), k=tf.constant(1)
        )
        assert answer["items"].numpy().tolist() == [[new.encode()]]
    assert updated.recommend([["i08", "i09"]], k=1).item[0] == "i10"
    assert updated.recommend([[]], allow=["novel"]).title[0] == "Novel"
    # The network has read the new item's title, which it shares with another.
    titles = read_arrays(updated.run.weights("update-2"), "network")["items/titles"][1:]
    novel, sequel = titles[updated.items.get_indexer(["novel", "sequel"])]
    assert novel @ sequel > 0.5
    assert len(list((tmp_path / "export").iterdir())) == 3
    assert updated.evaluate() == json.loads(before)


def test_a_date_split_counts_items_from_the_future_as_misses():
    log = log_of({f"u{n}": ["a", "b", "c", "d", "new" if n < 3 else "e", "e"] for n in range(4)})
    log["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(log.time, unit="D")
    log.loc[len(log)] = "early", "e", pd.Timestamp("2024-01-01")
    model = mrt_tf.Recommender(verbose=False, architecture="pop", split_date="2024-01-05").fit(log)
    # Three events are of the new item, one repeats "e", and four are the only unseen known item.
    assert model.evaluate()["test_refit"]["full"]["recall@5"] == 4 / 8
    assert "new" in model.items


def test_a_log_of_repeats_may_recommend_what_was_seen():
    assert not Plan.read(log_of({"u": "ababababab"}), {}).config.exclude_seen
    assert Plan.read(log_of({"u": "abcdefghaj"}), {}).config.exclude_seen


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: m.recommend(["i01", "i02"]), "list of ids"),
        (lambda m: m.recommend([["i01"]], k=0), "--k"),
        (lambda m: m.similar("nothing"), "does not know"),
        (lambda m: m.explain(["nothing"]), "knows no item"),
        (lambda m: m.export(m.run.path), "already exists"),
        (lambda m: m.recommend_to("out.xlsx", [["i01"]]), "must end in"),
        (lambda m: m.recommend_to("log.csv", "log.csv"), "over the log"),
        (lambda m: mrt_tf.Recommender(num_preference=3), "Did you mean num_preferences"),
        (lambda m: mrt_tf.Recommender(dropout="high"), "type float"),
        (lambda m: mrt_tf.Recommender().recommend([["a"]]), "not trained"),
    ],
)
def test_mistakes(model, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(model)
