import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrt_tf.config import Config, LogOptions
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part, choose_split, make_split
from mrt_tf.errors import InputError
from mrt_tf.reading.events import read_events
from tests.helpers import sequences_of

NEW_YEAR, DAY = 1_704_067_200, 86_400


def from_rows(rows):
    frame = pd.DataFrame(rows, columns=["user", "item", "time"])
    return Sequences.from_events(read_events(frame, LogOptions()))


def shop(days, users=20, lines=2):
    """Each user buys a basket of so many lines on each day."""
    return [
        (f"u{user}", f"i{(user + day + line) % 9}", NEW_YEAR + day * DAY)
        for day in days
        for user in range(users)
        for line in range(lines)
    ]


def spelled(sequences):
    items = np.split(sequences.item_ids.to_numpy()[sequences.items - 1], sequences.offsets[1:-1])
    return dict(zip(sequences.user_ids, map("".join, items), strict=True))


def parts_of_first_user(split):
    return "".join(map(str, split.parts[: split.sequences.offsets[1]]))


@pytest.mark.parametrize("start", [1_700_000_000, 1_700_000_000_000])
def test_the_latest_event_is_held_out_at_any_precision(start):
    rows = [("u", "C", start + 3), ("u", "A", start + 1), ("u", "B", start + 2)]
    split = make_split(from_rows(rows))
    assert spelled(split.sequences) == {"u": "ABC"}
    assert spelled(split.through(Part.VALID)) == {"u": "AB"}


@pytest.mark.parametrize("items", ["927", "abc", "cba"])
def test_ties_keep_file_order(items):
    split = make_split(from_rows([("u", item, 5) for item in items]))
    assert spelled(split.through(Part.TRAIN)) == {"u": items[:2]}


def test_leave_one_out_keeps_two_events_of_every_user_for_training():
    split = make_split(sequences_of({"p": "a", "q": "ab", "r": "abc", "s": "abcd", "t": "abcde"}))
    assert "".join(map(str, split.parts)) == "0" + "00" + "002" + "0012" + "00012"


def test_real_times_are_split_by_date_and_baskets_stay_whole():
    split = choose_split(from_rows(shop(range(40))), Config())
    assert parts_of_first_user(split) == "00" * 36 + "11" * 2 + "22" * 2
    assert split.describe() == (
        "Testing on the events from 2024-02-08 on (5.0%), and validating on the 5.0% before them."
    )
    cases = split.cases(Part.TEST)
    assert cases.sizes.tolist() == [2] * 40
    assert cases.history_lengths.tolist() == [76, 78] * 20
    query = cases.query()
    assert (query.times < query.now[:, None]).all()


def test_last_is_the_papers_protocol_even_with_baskets():
    split = choose_split(from_rows(shop(range(40))), Config(split="last"))
    assert parts_of_first_user(split) == "0" * 78 + "12"
    assert split.cases(Part.TEST).sizes.tolist() == [1] * 20


def test_a_given_date_hides_later_events():
    rows = [("u", item, time) for time, item in enumerate("zyxw")] + [("v", "a", 9), ("u", "y", 9)]
    split = choose_split(from_rows(rows), Config(split_date="5"))
    assert spelled(split.through(Part.TRAIN)) == {"u": "zyx", "v": ""}
    assert spelled(split.through(Part.VALID)) == {"u": "zyxw", "v": ""}
    assert list(split.sequences.item_ids[split.known()[1:]]) == ["w", "x", "y", "z"]


@pytest.mark.parametrize(
    ("rows", "parts", "words"),
    [
        (shop(range(2)), "0022", "distinct times.*last basket"),
        (shop(range(3)), "001122", "distinct times.*last basket"),
        (shop(range(4), users=3), "00001122", "too few events.*last basket"),
        (shop(range(3)) + shop([3], lines=8), "000011" + "2" * 8, "last basket"),
        (shop([0], lines=4), "0012", "order of their rows.*last event"),
        ([("u", item, time) for time, item in enumerate("abcd")], "0012", "no real times"),
    ],
    ids=["two days", "three days", "tiny", "huge last moment", "one moment", "counters"],
)
def test_a_log_that_cannot_be_split_by_date_falls_back_and_says_so(rows, parts, words):
    split = choose_split(from_rows(rows), Config())
    assert not split.by_date
    assert parts_of_first_user(split) == parts
    assert pd.Series(split.describe()).str.contains(words).all()


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 30)), max_size=400))
def test_a_recorded_split_is_made_again_and_never_cuts_a_basket(events):
    rows = shop(range(2), users=1) + [(f"v{u}", "i1", NEW_YEAR + d * DAY) for u, d in events]
    split = choose_split(from_rows(rows), Config())
    again = make_split(split.sequences, *split.facts().values())
    np.testing.assert_array_equal(again.parts, split.parts)
    frame = pd.DataFrame({"u": split.sequences.users, "t": split.sequences.times, "p": split.parts})
    assert (frame.groupby(["u", "t"]).p.nunique() == 1).all()
    assert frame.groupby("u").p.is_monotonic_increasing.all()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (shop(range(3)), {"split_date": "2031-01-01"}, "from 2024-01-01 to 2024-01-03"),
        (shop(range(3)), {"split_date": "2024-01-02", "split": "last"}, "one of the two"),
        (shop(range(3), lines=1), {"split_date": "2024-01-02"}, "two training events"),
        (shop(range(2), lines=1), {}, "three events"),
    ],
)
def test_impossible_splits_are_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        choose_split(from_rows(rows), Config(**options))


def test_chunks_bound_the_padding_that_one_long_history_causes():
    histories = {f"u{user}": "abc" for user in range(20)} | {"bot": "ab" * 100}
    cases = make_split(sequences_of(histories)).cases(Part.TEST)
    chunks = list(cases.chunks(max_rows=16, max_cells=100))
    assert [cases[rows].query().items.shape for rows in chunks] == [(16, 2), (4, 2), (1, 199)]
    assert sorted(np.concatenate(chunks)) == list(range(21))
