"""The ranker in whole runs. The network is `pop`, so only the sources are personal."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import mrt_tf
from mrt_tf.data.queries import Query
from mrt_tf.data.splits import Part
from mrt_tf.ranking.filters import LOWEST
from mrt_tf.ranking.ranked import STABLE_K, RankedScorer
from mrt_tf.ranking.scorer import as_tensors
from mrt_tf.runs import scorers
from mrt_tf.runs.arrays import read_arrays
from mrt_tf.runs.run import STAGES, Run
from mrt_tf.runs.weights import load_model

OPTIONS = {"architecture": "pop", "ranker": True, "verbose": False}
START, DAY, DAYS, KINDS, SIZES = 1_700_000_000, 86_400, 100, 100, 5
END = START + DAYS * DAY


def shop():
    """Every order has the user's staple, another size of it, and that week's special offer."""
    rng, rows = np.random.default_rng(0), []
    for time in np.sort(rng.integers(START, END, size=2500)):
        user = rng.integers(300)
        kind, week = user % KINDS, min(12, (time - START) // (7 * DAY))
        special = "classic" if 4 <= week < 9 else f"special-{week}"  # The all-time bestseller.
        basket = [f"{kind}-0", f"{kind}-{rng.integers(1, SIZES)}", special]
        rows += [(f"u{user}", item, time) for item in basket]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


LOG = shop()
SPECIAL = LOG.item.iloc[-1]
CATALOG = pd.DataFrame(
    [(f"{kind}-{size}", f"kind{kind} size{size}") for kind in range(KINDS) for size in range(6)],
    columns=["item", "title"],
)


@pytest.fixture(scope="module")
def model():
    return mrt_tf.Recommender(**OPTIONS, catalog=CATALOG).fit(LOG)


@pytest.fixture(scope="module")
def scorer(model):
    return scorers.load_scorer(model.run, "final")


@pytest.fixture(scope="module")
def ask(model):
    signatures = tf.saved_model.load(str(model.run.export(1))).signatures

    def ask(history, times=None, now=0, k=3, allow=(), exclude_seen=False):
        answer = signatures["timed"](
            history=tf.constant([history], tf.string),
            times=tf.constant([times or [0] * len(history)], tf.int64),
            now=tf.constant([now], tf.int64),
            k=tf.constant(k),
            allow=tf.constant(allow, tf.string),
            deny=tf.constant([], tf.string),
            exclude_seen=tf.constant(exclude_seen),
        )
        return [item.decode() for item in answer["items"].numpy()[0]]

    return ask


@pytest.fixture(scope="module")
def query(model):
    return model.run.split.cases(Part.TEST)[:6].query()


@pytest.mark.parametrize("now", [0, END, END + 1000 * DAY])
def test_a_newcomer_gets_what_is_selling_now_however_late(ask, now):
    assert ask([], now=now)[0] == SPECIAL


def test_an_earlier_now_gets_what_was_selling_then(ask):
    assert ask([], now=START + 26 * DAY)[0] == "special-3"


@pytest.mark.parametrize("now", [0, END, END + 1000 * DAY])
def test_the_next_visit_has_the_staple_and_the_special_offer(ask, now):
    history = ["7-0", "7-2", "special-9", "7-0", "7-3", "special-11"]
    times = [END - 30 * DAY] * 3 + [END - 20 * DAY] * 3
    assert set(ask(history, times, now, k=2)) == {"7-0", SPECIAL}


def test_what_is_in_the_basket_is_not_offered_again(ask):
    found = ask(["7-0", "7-2", "7-0", SPECIAL], [END - 9 * DAY] * 2 + [END] * 2, END, k=700)
    assert set(found[:4]) == {"7-1", "7-2", "7-3", "7-4"}
    assert {"7-0", SPECIAL}.isdisjoint(found)
    assert len(set(found) - {""}) == len({*LOG.item, *CATALOG.item}) - 2


def test_items_with_no_event_are_ranked_by_their_titles(ask):
    assert ask(["7-0", "7-2"], allow=[f"{kind}-5" for kind in range(KINDS)], k=1) == ["7-5"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"times": [END * 1000], "now": END}, "not milliseconds"),
        ({"times": [END], "now": END * 1000}, "not milliseconds"),
        ({"times": [END, END]}, "shape of history"),
        ({"k": 10**8}, "k must be from 0 to 100000"),
        ({"k": -1}, "k must be from 0 to 100000"),
    ],
)
def test_a_bad_request_is_refused(ask, inputs, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        ask(["7-0"], **inputs)


def test_lists_agree_with_each_other_and_with_the_scores_of_candidates(scorer, query):
    items, scores = scorer.best(query, STABLE_K, False)
    np.testing.assert_array_equal(scorer.best(query, 3, False)[0], items[:, :3])
    np.testing.assert_allclose(scorer.rate(query, items), scores, atol=1e-4)
    everything = scorer.rate(query, np.tile(np.arange(scorer.size), (6, 1)))
    whole = scorer.best(query, scorer.size, False)[1]
    np.testing.assert_allclose(whole, -np.sort(-everything), atol=1e-4)
    assert (whole[:, -1] == LOWEST).all()


def test_a_row_is_scored_alike_alone_and_in_a_batch_of_several_chunks(scorer, query):
    many = Query(*(np.concatenate([values] * 50) for values in query))
    alone = scorer.best(Query(*(values[-1:] for values in query)), 5, True)[1]
    np.testing.assert_allclose(scorer.best(many, 5, True)[1][5::6], alone.repeat(50, 0), atol=1e-4)
    assert scorer.best(Query(*(values[:0] for values in query)), 5, True)[0].shape == (0, 5)


def test_the_special_offer_is_owed_to_the_trends(model, scorer):
    special = model.items.get_loc(SPECIAL) + 1
    newcomer = Query(np.zeros((1, 1), int), np.zeros((1, 1), int), np.array([END]))
    parts = scorer.parts(newcomer, np.array([[special]]))
    assert max(parts, key=lambda name: parts[name][0, 0]) == "trends"
    lists = scorer.best_without_each(newcomer, 1, False)
    assert [name for name, items in lists.items() if items[0, 0] != special] == ["trends"]


@pytest.mark.parametrize(("stage", "part"), [("finetune", Part.VALID), ("final", Part.TEST)])
def test_no_feature_sees_the_events_that_it_predicts(model, monkeypatch, stage, part):
    """Other held-out events give the same features when the ranker learns, and other weights."""
    run, seen, make_examples = Run(model.run.path), [], scorers.make_examples
    split, network = run.split, load_model(run, stage)
    query = as_tensors(split.cases(part)[:4].query())

    def spy(scorer, cases, *others):
        seen.append(scorer.features(query, tf.tile(tf.range(scorer.size)[None], [4, 1])).numpy())
        return make_examples(scorer, cases, *others)

    monkeypatch.setattr(scorers, "make_examples", spy)
    monkeypatch.setattr(run, "finished_stages", lambda: list(STAGES[: STAGES.index(stage)]))
    stored = read_arrays(run.weights(stage), "ranking")
    held_out = split.parts >= part
    items = split.sequences.items.copy()
    items[held_out] = np.random.default_rng(0).permutation(items[held_out]) // 2 + 1
    changed = dataclasses.replace(split.sequences, items=items)
    learned = [scorers.learn_ranking(run, stage, network, held_out)]
    run.corpus = dataclasses.replace(run.corpus, sequences=changed)
    run.split = dataclasses.replace(split, sequences=changed)
    learned.append(scorers.learn_ranking(run, stage, network, held_out))

    np.testing.assert_array_equal(*seen)
    np.testing.assert_allclose(learned[0]["linear"], stored["linear"], atol=1e-4)
    assert not np.allclose(learned[1]["linear"], stored["linear"], atol=1e-2)


def test_the_ranker_that_is_tested_has_not_learned_from_the_test(model):
    finetune, refit, final = (read_arrays(model.run.weights(s), "ranking") for s in STAGES[1:])
    np.testing.assert_array_equal(refit["kernel"], finetune["kernel"])
    assert not np.allclose(final["kernel"], refit["kernel"])


def test_too_few_events_fall_back_on_the_network_and_followers_until_an_update_brings_more(
    monkeypatch,
):
    early = LOG.time < START + 20 * DAY
    model = mrt_tf.Recommender(**OPTIONS).fit(LOG[early])
    assert not isinstance(scorers.load_scorer(model.run, "final"), RankedScorer)
    assert model.recommend([[]], k=1).item[0] == "special-2"
    assert model.recommend([["7-0"]], k=30, exclude_seen=True).item.str.startswith("7-").any()
    taught, make_examples = [], scorers.make_examples

    def spy(scorer, cases, *others):
        taught.append(cases.sequences.seconds[cases.starts].max())
        return make_examples(scorer, cases, *others)

    monkeypatch.setattr(scorers, "make_examples", spy)
    model.update(LOG[~early])
    # The newest tenth of the baskets judge the update, so they must not teach its ranker.
    baskets = LOG.time[~early].to_numpy()[::3]
    assert taught == [baskets[-1 - len(baskets) // 10]]
    assert "features" in read_arrays(model.run.weights(model.run.newest_stage()), "ranking")
    assert model.recommend([[]], k=1).item[0] == SPECIAL
