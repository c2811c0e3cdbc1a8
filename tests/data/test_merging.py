"""A newer log joins a run's events: none is lost, and none counts twice."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrt_tf import InputError
from mrt_tf.config import LogOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.merging import merge
from mrt_tf.reading.events import read_events

START, HOUR, DAY = 1_700_006_400, 3600, 86400
COLUMNS = ["user", "item", "time", "event"]


def table(rows):
    return pd.DataFrame(rows, columns=COLUMNS[: len(rows[0])])


def trained(log, **options):
    return Corpus.from_events(read_events(log, LogOptions(**options)))


def merged(old, log, force=False, **options):
    options = LogOptions(**options)
    earlier = read_events(table([("u", "a", START)]), LogOptions()).summary
    new = Corpus.from_events(read_events(log, options.without_minimums(), earlier))
    return merge(old, new, options, force)


def spelled(sequences):
    items = np.split(sequences.item_ids.to_numpy()[sequences.items - 1], sequences.offsets[1:-1])
    return dict(zip(sequences.user_ids, map("".join, items), strict=True))


def shop(items, seed=0, events=600, start=START):
    """Thirty days of 40 users. With few items nearly every event is a repeat."""
    rng = np.random.default_rng(seed)
    times = start + np.sort(rng.choice(30 * DAY, events, replace=False))
    users, items = rng.integers(100, 140, events), rng.integers(10, 10 + items, events)
    return pd.DataFrame({"user": users.astype(str), "item": items.astype(str), "time": times})


@pytest.mark.parametrize("repeats_the_old_log", [True, False])
@pytest.mark.parametrize("width", [2, 3])
def test_a_newer_log_may_be_whole_or_only_the_new_part(repeats_the_old_log, width):
    old = [row[:width] for row in [("u", "m", 1), ("u", "n", 2), ("v", "n", 1)]]
    new = [row[:width] for row in [("u", "a", 3), ("u", "m", 4), ("k", "m", 5)]]
    result = merged(trained(table(old)), table(old * repeats_the_old_log + new))
    assert spelled(result.corpus.sequences) == {"u": "mnam", "v": "n", "k": "m"}
    assert list(result.corpus.sequences.item_ids) == ["m", "n", "a"]
    assert result.fresh.tolist() == [False, False, True, True, False, True]
    assert result.known == 3 * repeats_the_old_log
    for again in (new, old + new):
        assert merged(result.corpus, table(again)).corpus.same_as(result.corpus)


EVENT = st.tuples(
    st.sampled_from("uvwx"), st.sampled_from("abcde"), st.sampled_from(["buy", "see"])
)


@given(
    st.lists(st.lists(EVENT, min_size=1, max_size=5), min_size=1, max_size=4),
    st.integers(1, 3),
    st.integers(1, 3),
    st.booleans(),
)
def test_daily_updates_end_like_one_large_update(days, min_user_events, min_item_events, windows):
    options = {"min_user_events": min_user_events, "min_item_events": min_item_events}
    options |= {"event_types": ("buy",)}
    first = [(user, item, START + n, "buy") for user in "stu" for n, item in enumerate("abz")]
    first += [("x", "e", START, "buy"), ("x", "d", START, "see")]
    days = [
        [
            (user, item, START + day * DAY + n // 2, kind)
            for n, (user, item, kind) in enumerate(rows)
        ]
        for day, rows in enumerate(days, 1)
    ]
    everything = table([row for rows in (first, *days) for row in rows])
    daily = start = trained(table(first), **options)
    learned = len(start.sequences)
    for yesterday, today in zip([first, *days], days, strict=False):
        result = merged(daily, table(yesterday * windows + today), **options)
        daily, learned = result.corpus, learned + result.fresh.sum()
    afresh = trained(everything, **options)
    for corpus in (daily, merged(start, everything, **options).corpus):
        assert spelled(corpus.sequences) == spelled(afresh.sequences)
        assert spelled(corpus.log) == spelled(afresh.log)
        assert sorted(corpus.ignored.values.tolist()) == sorted(afresh.ignored.values.tolist())
        assert corpus.sequences.item_ids[: start.sequences.num_items].equals(
            start.sequences.item_ids
        )
    assert learned == len(afresh.sequences)


def test_a_newcomers_daily_events_add_up_to_the_minimum():
    corpus, fresh = trained(table([("u", item, START) for item in "abc"]), min_user_events=3), []
    for day, item in enumerate("cab", 1):
        result = merged(corpus, table([("new", item, START + day * DAY)]), min_user_events=3)
        corpus, fresh = result.corpus, [*fresh, result.fresh.sum()]
    assert fresh == [0, 0, 3]
    assert spelled(corpus.sequences) == {"u": "abc", "new": "cab"}


def renumbered(ids):
    return ids.map(dict(zip(ids.unique(), np.roll(ids.unique(), 1), strict=True)))


DISGUISES = {
    "no seconds": (lambda log: log.assign(time=log.time // 60 * 60), "rounded"),
    "nearest hour": (lambda log: log.assign(time=(log.time + 1800) // HOUR * HOUR), "rounded"),
    "dates only": (lambda log: log.assign(time=log.time // DAY * DAY), "rounded"),
    "later zone": (lambda log: log.assign(time=log.time + 2 * HOUR), "time zone"),
    "earlier zone": (lambda log: log.assign(time=log.time - 8 * HOUR), "time zone"),
    "a window, rounded": (lambda log: log[-80:].assign(time=log.time // 60 * 60), "rounded"),
    "a year later": (lambda log: log.assign(time=log.time + 365 * DAY), "shifted"),
    "row numbers": (lambda log: log.assign(time=log.index), "plain numbers"),
    "no times": (lambda log: log.drop(columns="time"), "no time column"),
    "decimal items": (lambda log: log.assign(item=log.item + ".0"), "'10.0' for '10'"),
    "padded users": (lambda log: log.assign(user="00" + log.user), "'00100' for '100'"),
    "one item respelled": (lambda log: log[-1:].assign(item="011"), "'011' for '11'"),
    "hashed users": (lambda log: log.assign(user="h" + log.user), "user ids differ"),
    "users numbered anew": (lambda log: log.assign(user=renumbered(log.user)), "user ids differ"),
    "a window of other items": (lambda log: log[-80:].assign(item="p" + log.item), "item ids"),
    "all ids": (lambda log: log.assign(user="h" + log.user, item="p" + log.item), "both their"),
}


@pytest.mark.parametrize("items", [4, 300])
@pytest.mark.parametrize(("disguise", "cause"), DISGUISES.values(), ids=DISGUISES)
def test_the_old_log_in_disguise_is_refused(items, disguise, cause):
    log = shop(items)
    log.loc[len(log)] = "100", "11", START + 31 * DAY
    log.loc[0, "item"] = "10"
    with pytest.raises(InputError, match=cause):
        merged(trained(log[:-1].replace({"item": {"12": "11"}})), disguise(log.replace("12", "11")))


def test_a_window_of_baskets_under_other_item_ids_is_refused():
    log = shop(300).assign(time=lambda log: log.time // (10 * DAY) * 10 * DAY).drop_duplicates()
    with pytest.raises(InputError, match="item ids differ"):
        merged(trained(log), log[log.time > log.time.min()].assign(item="p" + log.item))


def test_a_spreadsheets_serial_times_are_the_same_dates():
    log = shop(300)
    result = merged(trained(log[:-1]), log.assign(time=log.time / DAY + 25569))
    assert result.corpus.sequences.seconds[result.fresh].tolist() == [log.time.max()]


def test_force_takes_a_disguised_log():
    log = shop(300)
    assert merged(trained(log), log.assign(user="h" + log.user), force=True).fresh.sum() == 600


@pytest.mark.parametrize("items", [2, 8, 300])
@pytest.mark.parametrize("unit", [1, DAY])
def test_events_that_are_really_new_pass(items, unit):
    log = shop(items, events=2000)
    log = log.assign(time=log.time // unit * unit).drop_duplicates()
    newest_of_user = log.groupby("user").cumcount(ascending=False) == 0
    late = np.random.default_rng(0).random(len(log)) < 0.3
    ways = [log.time > START + 15 * DAY, newest_of_user, late, log.user < "115", log.item == "10"]
    for new in ways:
        assert merged(trained(log[~new]), log[new]).fresh.sum() == new.sum()


def test_a_few_items_that_differ_only_in_case_pass():
    old = trained(table([("u", "85123A", START), ("u", "b", START + 1)]))
    new = table([("u", item, START + DAY) for item in ("85123a", "b", "c", "d")])
    assert merged(old, new).fresh.sum() == 4


def test_stored_copies_of_an_event_stay_and_bring_no_more():
    log = shop(300)
    single = trained(log).sequences
    double = dataclasses.replace(
        single,
        items=single.items.repeat(2),
        times=single.times.repeat(2),
        offsets=2 * single.offsets,
    )
    assert merged(Corpus(double), log).corpus.same_as(Corpus(double))
    with pytest.raises(InputError, match="rounded"):
        merged(Corpus(double), log.assign(time=log.time // 60 * 60))


@pytest.mark.parametrize("items", [4, 300])
def test_without_times_an_increment_or_a_window_counts_once(items):
    log = shop(items).drop(columns="time")
    corpus = trained(log[:300])
    for rows, new in [((300, 400), 100), ((300, 400), 0), ((350, 401), 1), ((401, 600), 199)]:
        result = merged(corpus, log[slice(*rows)])
        assert result.fresh.sum() == new
        corpus = result.corpus
    assert not merged(corpus, log[300:400]).fresh.any()
    assert spelled(corpus.sequences) == spelled(trained(log).sequences)


@pytest.mark.parametrize(
    ("disguise", "cause"),
    [
        (lambda log: log[::-1], "reordered"),
        (lambda log: log.assign(user="h" + log.user), "user ids differ"),
        (lambda log: log.assign(item="p" + log.item), "item ids differ"),
    ],
)
def test_without_times_disguises_are_refused_too(disguise, cause):
    log = shop(3000).drop(columns="time")
    with pytest.raises(InputError, match=cause):
        merged(trained(log), disguise(log))
