"""Which rows count, in which order, and what a later log takes from an earlier one."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

from mrt_tf.config import LogOptions
from mrt_tf.errors import InputError
from mrt_tf.reading.events import LogSummary, read_events

COPY = "an exact copy of an earlier row"


@pytest.fixture
def read(tmp_path):
    def read(lines, earlier=None, **options):
        """A space in `lines` ends a line, and _ is a space."""
        (tmp_path / "log.csv").write_text(lines.replace(" ", "\n").replace("_", " ") + "\n")
        events = read_events(tmp_path / "log.csv", LogOptions(**options), earlier)
        summary = events.summary
        assert summary.kept_events + sum(summary.dropped.values()) == summary.events
        return events

    return read


def history(events, user="u"):
    order = np.argsort(events.times, kind="stable")
    return "".join(events.items[order][events.users[order] == user])


def test_a_log_appended_to_itself_counts_once(tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers(50, size=(60_000, 3)), columns=["user", "item", "price"])
    log["time"] = rng.permutation(len(log))
    pd.concat([log, log], ignore_index=True).to_csv(tmp_path / "log.csv")
    for source in (tmp_path / "log.csv", pd.concat([log, log])):
        events = read_events(source, LogOptions())
        assert events.summary.dropped == {COPY: len(log)}
        assert (events.times // 10**9).tolist() == log.time.tolist()


def test_only_exact_copies_of_timed_rows_are_dropped(read):
    events = read("user,item,time,event u,a,1,view ,,, ,,,view u,a,1,buy u,a,2,buy u,a,1,view")
    assert (history(events), events.summary.dropped[COPY]) == ("aaa", 1)
    assert len(read("user,item u,a u,a").items) == 2


@pytest.mark.parametrize("word", [r"\N", "NULL", "null", "None", "nan", "#N/A", "<NA>", "_"])
def test_words_for_nothing_are_not_ids(read, word):
    events = read(f"user,item,time u,A1,1 {word},A2,2 u,{word},3")
    assert history(events) == "A1"
    assert events.summary.dropped == {"no user in column 'user'": 1, "no item in column 'item'": 1}
    assert (events.summary.users, events.summary.items) == (1, 2)


def test_a_word_is_an_id_among_words(read):
    assert history(read("user,item,time u,Some,1 u,None,2 u,NA,3")) == "SomeNoneNA"
    assert list(read("user,item NA,a AB,a").users) == ["NA", "AB"]
    assert list(read("user,item NA,a 12,a").users) == ["12"]


@pytest.mark.parametrize(
    "log",
    [
        "user,item u,a Total,1",
        "user,item u,a Total",
        "user,item,time u,a,2024-01-31 Grand_Total:,1,1",
        "time,user,item 2024-01-31,u,a TOTAL,1,1",
    ],
)
def test_a_total_is_not_an_event(read, log):
    events = read(log)
    assert (list(events.items), events.summary.dropped) == (["a"], {"a total": 1})


def test_an_item_may_be_called_total(read):
    assert not read("user,item u,Total v,Total").summary.dropped
    assert not read("user,item u,a v,Total_Recall").summary.dropped


@pytest.mark.parametrize("zero", ["0000-00-00", "0000-00-00_00:00:00", "0001-01-01T00:00:00"])
def test_a_zero_date_is_missing(read, zero):
    events = read(f"user,item,date u,a,{zero} u,b,2024-01-31")
    assert events.summary.dropped == {"no time in column 'date'": 1}


@pytest.mark.parametrize(
    "log",
    [
        "user,item,date u,c,2024-01-02 u,b,2024-01-01 u,a,2024-01-01",
        "user,item,date u,c,2024-01-02 v,x,2024-01-02 u,b,2024-01-01 u,a,2024-01-01",
        "user,item,date u,c,2024-01-02 u,b,2024-01-01 u,a,2024-01-01 v,x,2024-01-05",
        "user,item,time x,x,9 y,x,8 z,x,7 u,c,6 u,b,6 u,a,6",
        "user,item,date u,a,2024-01-01 u,b,2024-01-01 u,c,2024-01-02",
        "user,item,time u,a,5 u,b,5 u,c,5 v,x,1",
        "user,item,date,hour u,b,2024-01-01,10 u,a,2024-01-01,9 u,c,2024-01-01,23",
        "user,item,date,hour,minute u,b,20240101,9,10 u,a,20240101,9,5 u,c,20240101,10,0",
        "user,item,date,Hour u,b,31/1/2024,1:00_PM u,a,31/1/2024,9:00_AM u,c,31/1/2024,2:00_PM",
        "user,item,date,hour u,b,20240101,0930 u,a,20240101,800 u,c,20240101,1000",
        "user,item,date,hour u,b,20240101,1_PM u,a,20240101,10am u,c,20240101,2pm",
        "user,item,date,time u,b,20240101,09:00 u,a,20240101,NULL u,c,20240101,10:00",
        "user,item,date,hour u,b,45316,10 u,a,45316,9 u,c,45317,0",
        "user,item,ts,hour u,b,1700000002,1 u,a,1700000001,23 u,c,1700000003,2",
    ],
)
def test_the_true_order_within_a_day(read, log):
    assert history(read(log)) == "abc"


def test_an_hour_that_cannot_be_read_is_not_ignored(read):
    with pytest.raises(InputError, match="noon"):
        read("user,item,date,hour u,a,2024-01-01,noon")


def test_returns_are_dropped_unless_a_comparison_decides(read):
    log = "user,item,time,Qty u,a,1,2 u,b,2,-2 u,c,3,-0.5 u,d,4, u,e,5,-0"
    events = read(log)
    assert history(events) == "ade"
    assert events.summary.dropped == {"a return, with 'Qty' below 0": 2}
    assert history(read(log, where="qty<0")) == "bc"


def test_an_ignored_rating_is_named(read):
    log = "user,item,stars u,a,1 u,b,5"
    assert '--where="stars>=4"' in read(log).summary.describe()
    assert "is ignored" not in read(log, where="stars>=4").summary.describe()


SHOP = (
    "user,item,date,Unit_Price,country "
    'u,a,2024-01-30,2.0,France u,b,2024-01-31T10:00,10,"Korea,_South" u,c,2024-02-01,,FRANCE'
)


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("unit_price>9", "b"),
        ("Unit Price <= 2,5", "a"),
        ("4==2", "a"),
        ("unit_price!=2", "bc"),
        ("country=france", "ac"),
        ("country==Korea, South", "b"),
        ("country <> 'Korea, South'", "ac"),
        ("date<=2024-01-31", "ab"),
        ("date>31 Jan 2024 09:00", "bc"),
        (("country==France", "date>=2024-01-31"), "c"),
    ],
)
def test_where(read, where, items):
    events = read(SHOP, where=where)
    assert history(events) == items
    assert sorted([*events.items, *events.filtered.items]) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("country", "not one comparison"),
        ("unit_price>1 and unit_price<5", "not one comparison"),
        ("__import__('os').getpid()>0", "needs one column"),
        ("country>5", "'France', which is not a number"),
        ("date>soon", "soon"),
        ("unit_price>2024-01-01", "does not hold dates"),
        ("unit_price>1,000", "1,000"),
        ("country==Frnace", "Every row.*Frnace"),
    ],
)
def test_a_wrong_comparison_is_named(read, where, message):
    with pytest.raises(InputError, match=message):
        read(SHOP, where=where)


def test_filtered_and_rare_rows_are_handed_on(read):
    log = "user,item,time,event u,a,1,like u,b,2,like v,a,3,like w,z,4,hate ,y,5,hate w,x,,hate"
    events = read(log, event_types="like", min_user_events=2)
    assert list(events.before_minimums.users) == ["u", "u", "v"]
    assert list(events.filtered.items) == ["z", "x"]
    assert events.filtered.times.tolist() == [4 * 10**9, 0]
    assert read(log).before_minimums is None


def test_a_later_log_may_lack_an_event_type_or_all_of_them(read):
    options = {"event_types": "buy,cart"}
    earlier = read("user,item,time,event u,a,1,buy u,b,2,cart", **options).summary
    assert history(read("user,item,time,event u,c,3,buy", earlier, **options)) == "c"
    events = read("user,item,time,event u,c,1700000000,view", earlier, **options)
    assert (len(events.users), len(events.times), list(events.filtered.items)) == (0, 0, ["c"])


def test_a_later_log_follows_the_order_of_the_first(read):
    earlier = read("user,item,date u,b,31/01/2024 u,a,30/01/2024").summary
    assert (earlier.date_order, earlier.has_dates, earlier.newest_first) == ("dmy", True, True)
    events = read("user,item,date u,d,01/02/2024 u,c,01/02/2024", earlier)
    assert (history(events), events.summary.first_time) == ("cd", "2024-02-01 00:00:00")
    assert read("user,item,date u,c,02/13/2024", earlier).summary.date_order == "mdy"


def test_a_summary_from_an_earlier_release_loads(read):
    stored = dataclasses.asdict(read("user,item,date u,a,31/01/2024").summary)
    del stored["newest_first"]
    events = read("user,item,date,hour u,c,01/02/2024,5", LogSummary(**stored))
    assert events.summary.first_time == "2024-02-01 00:00:00"


def test_serial_numbers_are_dates_where_something_says_so(read):
    dated = read("user,item,order_date u,a,45322.7708333333").summary
    counted = read("user,item,time u,a,45322.5").summary
    assert (dated.first_time, counted.has_dates) == ("2024-01-31 18:30:00", False)
    assert read("user,item,time u,a,45322.5", dated).summary.first_time == "2024-01-31 12:00:00"
    assert not read("user,item,date u,a,45322.5", counted).summary.has_dates
    assert not read("user,item,date u,a,5").summary.has_dates
    assert not read("user,item u,a").summary.has_dates
