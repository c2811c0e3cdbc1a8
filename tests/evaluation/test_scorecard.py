import io
import json

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from mrt_tf.data.cases import Cases
from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.evaluation.rules import Rule, simple_rules
from mrt_tf.evaluation.scorecard import judge
from mrt_tf.evaluation.tables import print_scorecard

LETTERS = "abcdefz"
SECOND, THIRD = 1 / np.log2(3), 1 / 2


def log(*rows):
    """Each row is (user number, day, the items of a basket)."""
    users, days, items = zip(*((u, d, i) for u, d, basket in rows for i in basket), strict=True)
    times = (20_000 + np.array(days)) * 86_400 * 10**9
    numbers = np.array([LETTERS.index(item) + 1 for item in items])
    return Sequences.from_rows(
        np.array(users), numbers, times, pd.RangeIndex(9), pd.Index(list(LETTERS))
    )


# All-time counts: a 5, b 4, c 3, d 2, e 1. The last week has d twice and e once; f and z have none.
PAST = [(0, 0, "abc"), (1, 0, "abc"), (2, 0, "ac"), (3, 0, "ab"), (4, 0, "ba")]
PAST += [(5, 96, "d"), (6, 96, "d"), (6, 100, "e")]


@pytest.mark.parametrize(
    ("name", "history", "with_seen", "without"),
    [
        ("all-time bestsellers", "b", "abcde", "acde"),
        ("bestsellers of 7 days", "", "deabc", "deabc"),
        ("bestsellers of the last day", "ea", "edabc", "dbc"),
        ("own items, most frequent", "bbbaaz" + "c", "bacde", "de"),
        ("own items, most recent", "bbaaaac", "acbde", "de"),
        # b came right after a 3 times; c once right after it and twice two places on, worth 2.
        ("followers", "az", "bcdea", "bcde"),
        ("followers", "ad", "ebcda", "ebc"),
        ("own last three, then followers", "ca", "acbde", "bde"),
    ],
)
def test_the_rules_worked_by_hand(name, history, with_seen, without):
    items = np.array([[0] + [LETTERS.index(item) + 1 for item in history]])
    rule = simple_rules(log(*PAST), items)[name]
    for exclude_seen, expected in ((False, with_seen), (True, without)):
        top, _ = rule.best(Query(items, 0 * items, np.zeros(1)), 7, exclude_seen)
        assert "".join(LETTERS[item - 1] for item in top[0] if item) == expected


def test_without_a_clock_there_are_no_recent_bestsellers():
    names = simple_rules(Sequences.from_histories({"u": ["a", "b"]}), np.arange(3))
    assert [name for name in names if "bestsellers" in name] == ["all-time bestsellers"]


@pytest.fixture
def scorecard():
    """User 0 reorders c and takes the new f; 7 is a newcomer, who takes d. The model says c f d."""
    sequences = log(*PAST, (0, 101, "cf"), (7, 101, "d"))
    later = sequences.times == sequences.times.max()
    model = Rule(np.array([0, 0, 0, 0.9, 0.7, 0, 0.8, 0]))
    return judge(model, sequences.select(~later), Cases.of(sequences, later, True), False)


def test_the_scorecard_breaks_the_score_down(scorecard):
    summary = json.loads(json.dumps(scorecard.summary(), allow_nan=False))
    assert scorecard.scores["model"] == pytest.approx([1, THIRD])
    assert summary["model"] == pytest.approx(0.75)
    # The user's own newest item is c, and a newcomer gets the week's bestseller, d.
    assert summary["rule"] == pytest.approx((1 / (1 + SECOND) + 1) / 2)
    assert summary["rule_name"].startswith("own items")
    found = {name: (g["cases"], g["model"], g["rule"]) for name, g in summary["groups"].items()}
    assert found == {
        "repeats": (1, 1, 1),
        "new_to_user": (2, (1 + THIRD) / 2, 1 / 2),  # Asked without seen items, f comes first.
        "new_items": (1, pytest.approx(SECOND), 0),
        "newcomers": (1, THIRD, 1),
    }


def test_the_console_begins_with_a_rule_that_wins(scorecard):
    console = Console(file=io.StringIO(), width=200)
    print_scorecard(scorecard.summary(), console)
    assert console.file.getvalue().strip().startswith("A simple rule wins: NDCG@10 0.8066 for own")
