import csv
import dataclasses
import decimal
import gzip
import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrt_tf.config import LogOptions
from mrt_tf.errors import InputError
from mrt_tf.reading import files, sources
from mrt_tf.reading.events import frequent_rows, read_events

SECOND = 10**9
CLEAN = "user,item,time\n1,30,1700000003\n2,10,1700000001\n1,20,1700000002\n"
ROWS = [("1", "30", 1700000003), ("2", "10", 1700000001), ("1", "20", 1700000002)]
PAIRS = [row[:2] for row in ROWS]
ODD_IDS = ["007", "7", "7.0", "1e3", "NA", "9007199254740993"]


def lines(template, header=""):
    return header + "".join(template.format(*row) + "\n" for row in ROWS)


def rows(events):
    times = [] if events.times is None else [(events.times / SECOND).round().tolist()]
    return list(zip(events.users, events.items, *times, strict=True))


@pytest.fixture
def read(tmp_path):
    def read(content, name="log.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_events(path, LogOptions(**options))

    return read


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(content := io.BytesIO()) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=1)
    return content.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(FRAME.to_dict("list") | columns), content := io.BytesIO())
    return content.getvalue()


FRAME = pd.DataFrame(ROWS, columns=["user", "item", "time"])
SAME_LOG = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": lines("{};{};4,5;{}", "user;item;rating;time\n"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "   "),
    "typed": lines('{}, "{}", {}', "user, item, time\n"),
    "typed but for quotes": lines('{}, {}, {},"a, b"', "user, item, time, title\n"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "worded header": lines("{2},{1},{0},x", "Event Time ,PRODUCT-ID,Customer ID,Product\n"),
    "title": ("Sales by user, 2023\n\nsep=,\n" + CLEAN).replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,\n,\n",
    "repeated header": CLEAN.replace("\n2", "\nuser,item,time\n2"),
    "line break in a cell": lines('{},{},{},"a\nb"', "user,item,time,review\n"),
    "long cell": lines("{},{},{}," + "x" * 200_000, "user,item,time,review\n"),
    "date and clock": "user,item,Date,Time\n"
    "1,30,14/11/2023,22:13:23\n2,10,14/11/2023,22:13:21\n1,20,14/11/2023,22:13:22\n",
    "u.data": lines("{}\t{}\t5\t{}"),
    "trailing separator": lines("{}\t{}\t5\t{}\t"),
    "ratings.dat": lines("{}::{}::5::{}"),
    "recbole": lines("{}\t{}\t{}.0", "user_id:token\titem_id:token\ttimestamp:float\n"),
    "amazon 2014": lines(
        '{{"reviewerID": "{}", "asin": "{}", "unixReviewTime": {}, "reviewTime": "11 14, 2023"}}'
    ),
    "amazon 2023": lines('{{"user_id": {}, "asin": "x", "parent_asin": {}, "timestamp": {}000}}'),
    "yelp": lines('{{"review_id": "r", "user_id": "{}", "business_id": "{}", "date": "{}"}}'),
    "json array": json.dumps(
        [{"user": user, "item": item, "ts": time} for user, item, time in ROWS], indent=2
    ),
    "parquet": parquet(),
    "decimal ids": parquet(item=pa.array(map(decimal.Decimal, FRAME.item), pa.decimal128(38, 9))),
    "far date": parquet(valid_to=pa.array([253_402_300_799_999_999] * 3, pa.timestamp("us"))),
    "farther date": parquet(valid_to=pa.array([2**62] * 3, pa.timestamp("us"))),
    "picture": parquet(picture=[b"\xff"] * 3, tags=[[1], [], None]),
    "utf-16": CLEAN.encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + CLEAN.replace(",", "\t")).encode("utf-16-be"),
    "joined with marks": "\ufeff" + CLEAN.replace("\n2", "\n\ufeffuser,item,time\n2"),
    "gzip by another name": gzip.compress(CLEAN.encode()),
    "zip": zipped({"a/log.csv": CLEAN, "__MACOSX/a/._log.csv": CLEAN, "README": "Our sales"}),
    "zipped parquet": zipped({"log.parquet": parquet()}),
    "workbook": workbook(
        Notes=pd.DataFrame({"From": ["Sales"]}),
        Log=FRAME.astype(int).assign(time=pd.to_datetime(FRAME.time, unit="s")),
    ),
    "ratings to 10": lines("{}::{}::10::{}"),
    "spark": lines(r'{},{},"12\", \"a\" b",{}', "user,item,title,time\n"),
    "spark with line breaks": lines('{},{},"\\"a\\" b\nc",{}', "user,item,title,time\n"),
}


@pytest.mark.parametrize("spelling", SAME_LOG)
def test_every_spelling_gives_the_same_events(read, spelling):
    events = read(SAME_LOG[spelling])
    assert rows(events) == ROWS
    assert (events.summary.events, events.summary.dropped) == (3, {})


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (gzip.compress(CLEAN.encode()), {"name": "LOG.CSV.GZ"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (lines("{1},{0},5.0,{2}"), {"format": "amazon-2018"}),
        (lines("{},{},5.0,{}"), {"format": "amazon-2014"}),
        (lines("{1},{0},5.0,{2}"), {"user_column": "2", "item_column": "1"}),
        (
            lines("{},{},{}", "Wer,Was,Wann\n"),
            {"user_column": "wer", "item_column": "Was", "time_column": "3"},
        ),
    ],
    ids=["gzip", "utf-16", "amazon-2018", "amazon-2014", "numbers", "names"],
)
def test_options_say_how_to_read(read, content, options):
    assert rows(read(content, **options)) == ROWS


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (lines("{},{}", "user,item\n"), {}),
        (lines("{} {}\r"), {}),
        (lines("{},{},5,gift", "user,item,rating,note\n"), {}),
        (CLEAN, {"time_column": "none"}),
    ],
)
def test_file_order_stands_for_time(read, content, options):
    assert rows(read(content, **options)) == PAIRS


@pytest.mark.parametrize(
    "make",
    [
        *(pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch, dict),
        lambda columns: pl.DataFrame(columns).cast({"item": pl.Categorical}),
        lambda columns: pa.table(columns).to_reader(),
        lambda columns: pa.table(columns).to_pylist(),
        lambda columns: list(pd.DataFrame(columns).itertuples()),
        lambda columns: pd.DataFrame(columns).to_records(index=False),
    ],
)
def test_tables_in_memory(make):
    assert rows(read_events(make(FRAME.to_dict("list")), LogOptions())) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("stored", ["utf-8", "cp1252"])
def test_a_late_accent_shows_the_encoding(read, monkeypatch, encoding, stored):
    monkeypatch.setattr(files, "BLOCK_SIZE", 5_000)
    events = read((MANY_ROWS + "u,café €,1700000000\n").encode(encoding), encoding=stored)
    assert (len(events.items), events.items[-1]) == (3_004, "café €")


@pytest.mark.parametrize("mark", ",\t;")
@pytest.mark.parametrize("gap", [0, 1, 300])
@pytest.mark.parametrize("column", ["item", "title"])
def test_a_stray_quote_swallows_no_row(read, mark, gap, column):
    cells = ['"Weird Al', *["x"] * gap, '12"', '"Heroes" live']
    frame = pd.DataFrame({"user": "u", "item": "i", "title": "t"} | {column: cells})
    text = "".join(mark.join(row) + "\n" for row in [frame.columns, *frame.to_numpy()])
    assert list(read(text).items) == list(frame.item)


def test_stray_quotes_beside_proper_ones(read):
    events = read('user,item\nu,"Weird Al\nu,12"\nu,"a,""b"""\nu,"7\\" c"\nu,\\N\n')
    assert list(events.items) == ['"Weird Al', '12"', 'a,"b"', '7" c']


def test_folder_names_are_columns(tmp_path):
    for event, date, item in [("buy", "02", "b"), ("view", "01", "a"), ("x%20y", "03", "c")]:
        (folder := tmp_path / f"event_type={event}" / f"date=2024-01-{date}").mkdir(parents=True)
        (folder / "part-0.csv").write_text(f"user,item\nu,{item}\n")
    events = read_events(tmp_path, LogOptions(event_types="buy,view"))
    assert sorted(rows(events)) == [("u", "a", 1704067200), ("u", "b", 1704153600)]
    assert list(read_events(tmp_path, LogOptions(event_types="x y")).items) == ["c"]


def test_a_file_s_own_time_wins_over_its_folder_s(tmp_path):
    for day in ("date=2023-11-14/hour=22", "date=2023-11-15/hour=1"):
        (tmp_path / day).mkdir(parents=True)
        (tmp_path / day / "part-0.csv").write_text(CLEAN)
    assert rows(read_events(tmp_path, LogOptions())) == ROWS


@pytest.mark.parametrize("mark", ["_delta_log/0.json", ".hoodie/0", "metadata/v1.metadata.json"])
def test_tables_that_keep_old_files_are_refused(tmp_path, mark):
    for name in (mark, "day=1/part-0.csv"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(CLEAN)
    for folder in (tmp_path, tmp_path / "day=1"):
        with pytest.raises(InputError, match="old and current files"):
            read_events(folder, LogOptions())


def test_one_line_a_user(read):
    assert rows(read("1 5 6 7\n2 6 5\n")) == list(zip("11122", "56765", strict=True))
    assert rows(read("a x y\nb y x\n", format="sequences")) == list(
        zip("aabb", "xyyx", strict=True)
    )


def test_parts_are_read_in_natural_order(tmp_path):
    (tmp_path / "part-10.csv").write_text("item,user,time\n20,1,1700000002\n")
    (tmp_path / "part-3.csv").write_text("user,item,time\n")
    pd.DataFrame(ROWS[:2], columns=["user", "item", "time"]).to_parquet(tmp_path / "part-2.parquet")
    (tmp_path / "_SUCCESS").write_text("done")
    assert rows(read_events(tmp_path, LogOptions())) == ROWS

    (tmp_path / "part-11.csv").write_text("user,item\n1,2\n")
    with pytest.raises(InputError, match="not parts of one table"):
        read_events(tmp_path, LogOptions())


@pytest.mark.parametrize("stem", ["170000000", "170000000000", "170000000000000000"])
def test_close_times_keep_their_order(read, stem):
    events = read(f"user,item,time\nu,C,{stem}3\nu,A,{stem}1\nu,B,{stem}2\n")
    assert len(set(events.times)) == 3
    assert list(events.items[np.argsort(events.times)]) == ["A", "B", "C"]


def test_ties_keep_file_order(read):
    events = read("user,item,time\nu,9,5\nu,2,5\nu,7,5\n")
    assert rows(events) == [("u", "9", 5), ("u", "2", 5), ("u", "7", 5)]


def test_ids_stay_as_written(read):
    frame = pd.DataFrame({"user": "u", "item": ODD_IDS})
    literals = ['"007"', "7", "7.0", "1e3", '"NA"', "9007199254740993"]
    for events in (
        read(frame.to_csv(index=False)),
        read("".join(f"u {item}\n" for item in ODD_IDS)),
        read("".join(f'{{"user": "u", "item": {item}}}\n' for item in literals)),
        read(frame.to_parquet()),
        read_events(frame, LogOptions()),
    ):
        assert list(events.items) == ODD_IDS
        assert list(events.items.categories) == sorted(ODD_IDS)


def test_ids_that_differ_invisibly_are_one(read):
    events = read("user,item\nu,tea \nu,tea\nu,cafe\u0301\nu,café\nu,pot \nu, pot\nu,Tea\n")
    assert list(events.items) == ["tea", "tea", "café", "café", "pot ", "pot ", "Tea"]
    assert events.summary.items == 4
    assert "Some item ids (4, such as 'tea ')" in events.summary.describe()
    assert "such as 'tea' and 'Tea'" in events.summary.describe()


@pytest.mark.parametrize("dtype", ["float64", "float32", "Int64", "object", "category"])
def test_a_missing_value_does_not_respell_integer_ids(read, dtype):
    frame = pd.DataFrame({"user": "u", "item": pd.Series([7, None, 8]).astype(dtype)})
    for events in (read_events(frame, LogOptions()), read(frame.to_parquet())):
        assert list(events.items) == ["7", "8"]
        assert events.summary.dropped == {"no item in column 'item'": 1}


def test_frames_with_mixed_ids_an_index_and_zoned_times():
    times = pd.to_datetime(["2024-01-31 01:00:00.000000001"] * 3 + [None]).tz_localize("Etc/GMT-1")
    items = pd.Series([9007199254740993, 1.5, b"x", "y"], dtype=object)
    frame = pd.DataFrame({"user": 1, "item": items, "time": times}).set_index("user")
    events = read_events(frame, LogOptions())
    assert list(events.items) == ["9007199254740993", "1.5", "x"]
    assert events.times.tolist() == [1_706_659_200 * SECOND + 1] * 3


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item": [2.0**60]}, "lost their last digits"),
        ({"item": [1], "time": np.float32([1.7e9])}, "lost their last digits"),
        ({"item": [[1, 2]]}, "one item a row"),
        ({"item": []}, "no rows"),
    ],
)
def test_unusable_frames_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_events(pd.DataFrame({"user": "u", **columns}), LogOptions())


def test_summary_counts_each_dropped_row_once(read):
    log = (
        "user,item,time,event\n"
        "a,x,1,buy\na,y,2,Buy\n,x,3,view\nb,,4,buy\nb,x,5,view\nb,z,NULL,buy\nc,w,7,buy\n"
    )
    events = read(log, event_types=("buy",), min_user_events=2)
    assert rows(events) == [("a", "x", 1), ("a", "y", 2)]
    assert list(events.items.categories) == ["x", "y"]
    summary = json.loads(json.dumps(dataclasses.asdict(events.summary)))
    assert [summary[key] for key in ("users", "items", "events")] == [3, 4, 7]
    assert [summary[f"kept_{key}"] for key in ("users", "items", "events")] == [1, 2, 2]
    assert list(summary["dropped"].values()) == [1] * 5
    assert "Dropped 1 row: not of --event_types=buy." in events.summary.describe()


MANY_ROWS = CLEAN + "".join(f"{number},{number},1700000000\n" for number in range(3000))
MISTAKES = {
    "empty": ("", {}, "no rows"),
    "header only": ("user,item", {}, "no rows"),
    "prose": ("Dear all,\nhere is the file that you asked for.\nBest wishes\n", {}, "--format"),
    "cut workbook": (SAME_LOG["workbook"][:-99], {}, "cut short"),
    "two sheets": (workbook(A=FRAME, B=FRAME), {}, "Several tables.*sheet 'B'"),
    "two files": (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), {}, "Several tables.*b.csv"),
    "long number in a sheet": (workbook(A=FRAME.assign(item=10**15 + 1)), {}, "last digits"),
    "barcodes": ("user,item\nu,4.00638E+12\nu,7\n", {}, r"4.00638E\+12.*spreadsheet"),
    "phone numbers": ("user;item\n4,4771E+11;1\n", {}, "spreadsheet"),
    "cyrillic": ("user,item\nu,чайник\n".encode("cp1251"), {}, "--encoding"),
    "two encodings": ("user,item\nu,café\n".encode() + b"v,caf\xe9\n", {}, "mixes encodings"),
    "utf-16": (CLEAN.encode("utf-16-le"), {}, "--encoding"),
    "unknown encoding": (CLEAN, {"encoding": "klingon"}, "--encoding=klingon"),
    "unknown format": (CLEAN, {"format": "xml"}, "--format=xml"),
    "wrong format": (lines("{},{},{}"), {"format": "pairs"}, "--format"),
    "cut gzip": (gzip.compress(MANY_ROWS.encode())[:-99], {"name": "a.gz"}, "cut short"),
    "cut parquet": (SAME_LOG["parquet"][:-9], {}, "cut short"),
    "cut json": ('{"user": 1, "item": 2}\n{"user": 1, "it', {}, "Line 2"),
    "short row": (CLEAN + "3,4\n", {}, "'3,4' has 2"),
    "long pair": ("1 1\n1 2\n2 1 3\n", {}, "'2 1 3' has 3"),
    "unclosed quote": ('user,item\n1,"a\nb\n2,c\n', {}, "quote"),
    "stray quotes and a short row": ('user,item,time\nu,"W,1\nu,b\nu,12",3\n', {}, "swallow"),
    "stray quotes and a line break": (
        'user,item,title\n1,1,"Weird Al\n1,2,12"\n1,3,"a\nb"\n',
        {},
        "swallow",
    ),
    "stray quotes in pairs": ('1 1\n1 "2\n1 3"\n2 4\n', {"format": "pairs"}, "swallow"),
    "unclosed quote in pairs": ('1 1\n1 2\n1 "3\n2 4\n', {"format": "pairs"}, "quote"),
    "headerless amazon": (lines("{},{},5.0,{}"), {}, "--user_column"),
    "lists without a header": ("1\t5 6 7\n2\t6 5\n", {}, "--format"),
    "two items": ("user,sku,product_id\n1,2,3\n", {}, "--item_column"),
    "possible time": ("user,item,wann\n1,2,3\n", {}, "--time_column=none"),
    "absent column": (CLEAN, {"user_column": "who"}, "no column 'who'"),
    "number too high": (CLEAN, {"user_column": "4"}, "no column '4'"),
    "one column twice": (CLEAN, {"user_column": "item"}, "both the user and the item"),
    "ambiguous date": ("user,item,date\n1,2,01/02/2024\n", {}, "--date_order"),
    "no event column": (CLEAN, {"event_types": ("buy",)}, "--event_column"),
    "misspelt event": ("user,item,event\n1,2,buy\n", {"event_types": ("by",)}, "It has: 'buy'"),
    "nothing left": (CLEAN, {"min_item_events": 2}, "--min_item_events=2"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistakes_name_their_cause(read, mistake):
    content, options, message = MISTAKES[mistake]
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_missing_sources(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_events(tmp_path / "absent.csv", LogOptions())
    with pytest.raises(InputError, match="no data files"):
        read_events(tmp_path, LogOptions())


@pytest.mark.parametrize("content", [CLEAN, SAME_LOG["parquet"], "1 5 6\n2 7\n"], ids=range(3))
def test_row_limit(read, monkeypatch, content):
    monkeypatch.setattr(sources, "MAX_ROWS", 3)
    assert read(content).summary.events == 3
    monkeypatch.setattr(sources, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="more than 2 rows"):
        read(content)


def test_demo_is_called_synthetic():
    assert "synthetic" in read_events("demo", LogOptions()).summary.describe()


def test_tensorflow_datasets(tmp_path, monkeypatch, capsys):
    tfds = pytest.importorskip("tensorflow_datasets")

    class TinyRatings(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {"user_id": np.str_, "movie_id": np.str_, "timestamp": np.int64}
            features["genres"] = tfds.features.Sequence(np.int64)
            features["tags"] = tfds.features.Sequence({"count": np.int64})
            features["device"] = {"name": np.str_}
            return self.dataset_info_from_configs(features=tfds.features.FeaturesDict(features))

        def _split_generators(self, dl_manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            for key, (user, item, time) in enumerate(ROWS):
                row = {"user_id": user, "movie_id": item, "timestamp": time, "genres": [0] * key}
                yield key, row | {"tags": {"count": [1] * key}, "device": {"name": "phone"}}

    builders = {"tiny_ratings": TinyRatings(data_dir=tmp_path)}
    monkeypatch.setattr(tfds, "builder", builders.__getitem__)
    assert sorted(rows(read_events("tfds:tiny_ratings", LogOptions()))) == sorted(ROWS)
    assert not capsys.readouterr().out
    with pytest.raises(InputError, match="shuffled"):
        read_events("tfds:tiny_ratings", LogOptions(time_column="none"))
    with pytest.raises(InputError, match="cannot provide 'absent'"):
        read_events("tfds:absent", LogOptions())


def test_a_tensorflow_dataset_leaves_the_runtime_free_for_a_cluster(tmp_path):
    program = """
import numpy as np, sys, tensorflow as tf, tensorflow_datasets as tfds
from mrt_tf.reading.frames import tfds_table

class Tiny(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    def _info(self):
        features = tfds.features.FeaturesDict({"a": np.int64})
        return tfds.core.DatasetInfo(builder=self, features=features)
    def _split_generators(self, manager):
        return {"train": iter([(0, {"a": 7})])}
    _generate_examples = None

tfds.builder = lambda name: Tiny(data_dir=sys.argv[1])
print(tfds_table("tiny").head)
tf.config.threading.set_inter_op_parallelism_threads(3)  # Fails once the runtime has started.
"""
    (script := tmp_path / "tiny.py").write_text(program)
    command = [sys.executable, script, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (0, "[['7']]\n"), result.stderr


def test_dropping_an_item_can_drop_a_user_and_then_another_item():
    users = np.array([0, 0, 1, 1, 2, 2, 3, 3])
    items = np.array([0, 1, 0, 1, 1, 2, 2, 3])
    assert frequent_rows(users, items, 2, 2).tolist() == [True] * 4 + [False] * 4


IDS = st.text('ab07.é ,;|"\n', min_size=1, max_size=5).filter(
    # With both, each line of a cell could pass for a whole row with a stray quote.
    lambda id: id == id.strip() and not ("\n" in id and set(id) & set(",;|"))
)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    log=st.lists(st.tuples(IDS, IDS, st.integers(0, 10**6)), min_size=1, max_size=8, unique=True),
    separator=st.sampled_from(",;\t|"),
)
def test_any_log_written_as_csv_reads_back(tmp_path_factory, log, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("user", "item", "time"), *log])
    assert rows(read_events(path, LogOptions())) in (log, log[::-1])


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("toys_pro.txt", {}, (19_412, 11_924, 167_597)),
        ("samples/u.data", {}, (943, 1_682, 100_000)),
        ("samples/u.data", {"min_user_events": 5, "min_item_events": 5}, (943, 1_349, 99_287)),
        ("samples/online-retail.csv", {}, (234, 1_475, 7_419 - 2_290 - 84 - 102)),
        ("samples/ml-100k.inter", {}, (943, 1_682, 100_000)),
        ("samples/ratings.csv", {}, (610, 9_724, 100_836)),
        ("samples/Magazine_Subscriptions.csv", {"format": "amazon-2018"}, (535, 22, 546)),
    ],
)
def test_published_counts(name, options, counts):
    path = Path(os.environ.get("MRT_DATA_DIR", ""), name)
    if not path.exists():
        pytest.skip(f"needs {name} in $MRT_DATA_DIR")
    summary = read_events(path, LogOptions(**options)).summary
    assert (summary.kept_users, summary.kept_items, summary.kept_events) == counts
