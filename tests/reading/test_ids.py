import collections
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from mrt_tf.errors import InputError
from mrt_tf.reading.ids import is_log, refuse_respelled, respelled, to_histories, to_id, to_ids

CONTAINERS = {
    "text": ["13", "14"],
    "bytes": [b"13", b"14", b""],
    "numbers": (13, 14.0),
    "decimals": [decimal.Decimal("13.000000000"), decimal.Decimal("1.4E+1")],
    "float32": np.float32([13, 14]),
    "byte array": np.array([b"13", b"14"]),
    "text array": np.array(["13", "14"]),
    "one row": np.array([[13, 14]]),
    "dict keys": {13: 0, 14: 0}.keys(),
    "range": range(13, 15),
    "series": pd.Series([13, 14], index=[5, 6]),
    "categorical": pd.Categorical(["13", "14"]),
    "index": pd.Index([13.0, 14.0]),
    "frame": pd.DataFrame({"item": [13, 14]}),
    "polars series": pl.Series([13, 14]),
    "polars frame": pl.DataFrame({"item": ["13", "14"]}),
    "arrow array": pa.chunked_array([[13], [14]]),
    "arrow scalars": list(pa.array(["13", "14"])),
    "arrow table": pa.table({"item": [13, 14]}),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_same_ids(name):
    ids = to_ids(CONTAINERS[name])
    assert ids == ["13", "14"]
    assert {type(id) for id in ids} == {str}


def test_sets_and_generators():
    assert to_ids({13}) == to_ids(id for id in [13]) == [to_id(np.array(13))] == ["13"]


def test_tensors():
    import tensorflow as tf

    assert to_ids(tf.constant(["é", "14"])) == to_ids(list(tf.constant(["é", "14"]))) == ["é", "14"]
    assert to_histories(tf.constant([["", "1"], ["2", "3"]])) == {0: ["1"], 1: ["2", "3"]}
    assert to_histories(tf.ragged.constant([[1], [2, 3]])) == {0: ["1"], 1: ["2", "3"]}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("13", "Expected a list"),
        (13, "Expected a list"),
        ({"13": True}, "Expected a list"),
        ([None], "not an id"),
        ([["13"]], "not an id"),
        (np.array([True, False]), "not an id"),
        ([float("nan")], "missing value"),
        (np.float32([2**24 + 1]), "lost their last digits"),
        ([2.0**60], "lost their last digits"),
        (pd.DataFrame({"a": [1, 2], "b": [3, 4]}), "one column"),
        (pd.DataFrame({"item": [1], "price": [3]}), "one column"),
    ],
)
def test_what_is_not_understood_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        to_ids(values)


def test_histories_keep_their_keys():
    assert to_histories(pd.Series({"ann": [1, 2], 7: []})) == {"ann": ["1", "2"], 7: []}
    assert to_histories(pl.Series([[1, 2], [3]])) == {0: ["1", "2"], 1: ["3"]}
    for flat in (["13", "14"], np.array([13, 14]), 13):
        with pytest.raises(InputError, match="Expected"):
            to_histories(flat)


def test_logs_are_told_from_histories():
    columns = {"user": [1], "item": [2]}
    row = collections.namedtuple("Row", columns)(1, 2)
    tables = [make(columns) for make in (pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table)]
    assert all(map(is_log, ["log.csv", Path("log.csv"), columns, [row], [row._asdict()], *tables]))
    assert not any(map(is_log, [[], [[]], [("a",)], {"user": ["a"]}, np.eye(2), pd.Series([[1]])]))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *[("770828", "0770828"), ("10.0", "10"), ("0.0", "0"), ("1e3", "1000"), ("1.50", "1.5")],
        *[("1.2E+07", "12000000"), ("tea\xa0", "tea"), ("SKU-a", "sku-A"), ("cafe\u0301", "café")],
    ],
)
def test_another_spelling_is_found_in_both_directions(one, other):
    for given, known in ((one, other), (other, one)):
        assert respelled(["new", given, "5"], pd.Index(["5", known])) == {given: known}
        with pytest.raises(InputError, match="another spelling"):
            refuse_respelled([given], [known], "history")


def test_different_ids_are_not_spellings():
    assert (
        respelled(["100", "1.01", "cafe", "07", "0a"], ["1", "1.1", "café", "7", "07", "a"]) == {}
    )
