import pandas as pd
import pytest

from mrt_tf.data import demo


@pytest.fixture(scope="module")
def log():
    return demo.events().merge(demo.catalog(), on="item", how="left")


@pytest.fixture(scope="module")
def firsts(log):
    return log.drop_duplicates(["user", "item"])


def test_the_shop_is_the_same_every_time():
    pd.testing.assert_frame_equal(demo.events(), demo.events())
    assert demo.interests() == demo.interests()


def test_the_catalog_has_twelve_shelves_of_readable_items():
    catalog = demo.catalog()
    assert list(catalog.columns) == ["item", "title", "category"]
    assert catalog["item"].is_unique
    assert catalog["item"].str.fullmatch(r"[a-z]+(-[a-z]+)*").all()
    assert catalog["category"].value_counts().tolist() == [21] * 3 + [20] * 9
    rows = catalog.set_index("item")
    assert rows.loc["sleeping-bag"].tolist() == ["Sleeping Bag", "camping"]
    assert rows.loc["vr-headset"].tolist() == ["VR Headset", "gaming"]
    assert {"tent", "espresso-machine", "coffee-grinder", "yoga-mat"} <= set(rows.index)


def test_the_log_has_the_advertised_size(log):
    assert list(demo.events().columns) == ["user", "item", "time"]
    assert 17_000 < len(log) < 21_000
    assert log["user"].nunique() == 1500
    assert set(demo.catalog()["item"]) - set(log["item"]) == {"espresso-glasses"}
    assert log["user"].value_counts().min() == 5


def test_times_run_through_2024_in_order(log):
    assert log["time"].is_monotonic_increasing
    assert set(log["time"].dt.year) == {2024}
    assert log["time"].dt.month.nunique() == 12


def test_shoppers_mostly_buy_what_interests_them(log):
    interests = demo.interests()
    assert {len(liked) for liked in interests.values()} == {2, 3}
    on_topic = [row.category in interests[row.user] for row in log.itertuples()]
    assert 0.92 < sum(on_topic) / len(on_topic) < 0.99


def test_interests_are_interleaved_but_sticky(firsts):
    previous = firsts.groupby("user")["category"].shift().dropna()
    stayed = previous == firsts["category"][previous.index]
    # Drawing among two or three interests afresh each time would stay about 42% of the time.
    assert 0.55 < stayed.mean() < 0.8


@pytest.mark.parametrize(
    ("item", "sequel"), [("tent", "sleeping-bag"), ("espresso-machine", "coffee-grinder")]
)
def test_items_have_a_natural_order(log, item, sequel):
    following = log.groupby("user")["item"].shift(-1)
    assert following[log["item"] == item].mode().tolist() == [sequel]


def test_popularity_is_skewed(log):
    counts = log["item"].value_counts()
    assert counts["tent"] > 3 * counts["trail-map"]


def test_shelves_have_seasons_and_december_has_gifts(firsts):
    shares = pd.crosstab(firsts["time"].dt.month, firsts["category"], normalize="index")
    assert shares["camping"][7] > 2 * shares["camping"][1]
    assert shares["gardening"][4] > 2 * shares["gardening"][10]
    december = firsts["item"][firsts["time"].dt.month == 12].value_counts()
    november = firsts["item"][firsts["time"].dt.month == 11].value_counts()
    for gift in ("cookie-cutters", "puzzle-game", "photo-album"):
        assert gift in december.index[:5]
        assert gift not in november.index[:5]


def test_supplies_are_reordered_in_baskets_about_monthly(log):
    reorders = log[log.duplicated(["user", "item"])]
    assert len(reorders) > 0.22 * len(log)
    assert "diapers" in set(reorders["item"]) and "crib" not in set(reorders["item"])
    assert (reorders.groupby(["user", "time"]).size() > 1).mean() > 0.15
    assert 21 <= reorders.groupby(["user", "item"])["time"].diff().median().days <= 35


@pytest.mark.parametrize(
    ("item", "shares"), [("dog-sweater", [0.9025, 0.95]), ("camp-heater", [0.95, 1])]
)
def test_an_item_is_launched_during_validation_and_another_during_the_test(log, item, shares):
    sales = log["time"][log["item"] == item]
    begin, end = log["time"].quantile(shares)
    assert len(sales) > 20
    assert begin < sales.min() < end
