import functools
import hashlib
import os
import socket
import subprocess
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest

from data_prep import DATASETS, prepare
from data_prep.datasets import Dataset
from data_prep.download import Source, fetch
from mrt_tf.errors import InputError

# Neither users nor items are sorted, and user 30 comes back.
LOG = b"30 7\r\n30 2\r\n4 9\r\n4 2\r\n4 7\r\n11 2\r\n30 9\r\n"
EVENTS_CSV = "user,item\n30,7\n30,2\n4,9\n4,2\n4,7\n11,2\n30,9\n"
ATTRIBUTES = b'{"9": [1, 4], "2": [1, 5], "7": [3]}'
CATALOG_CSV = "item,category\n2,5\n7,3\n9,4\n"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture
def manual_dir(tmp_path, monkeypatch):
    folder = tmp_path / "manual"
    folder.mkdir()
    monkeypatch.setenv("MRT_DATA_DIR", str(folder))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return folder


@pytest.fixture
def served(tmp_path, monkeypatch, manual_dir):
    """Points "toys" at a tiny dataset on a loopback server, and returns the server's folder."""
    folder = tmp_path / "served"
    folder.mkdir()
    (folder / "log.txt").write_bytes(LOG)
    (folder / "attributes.json").write_bytes(ATTRIBUTES)
    with HTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        dataset = Dataset(
            Source(f"{address}/log.txt", sha256(LOG)),
            Source(f"{address}/attributes.json", sha256(ATTRIBUTES)),
        )
        monkeypatch.setitem(DATASETS, "toys", dataset)
        yield folder
        server.shutdown()


def run_python(*arguments):
    checkout = Path(__file__).parents[2]
    return subprocess.run(
        [sys.executable, *arguments], cwd=checkout, capture_output=True, text=True
    )


def real_log(name):
    """The path of a dataset's log in $MRT_DATA_DIR. Skips rather than let anything download."""
    dataset, data_dir = DATASETS[name], os.environ.get("MRT_DATA_DIR")
    sources = filter(None, [dataset.events, dataset.attributes])
    if not data_dir or not all(Path(data_dir, each.filename).exists() for each in sources):
        pytest.skip(f"{name} is not in $MRT_DATA_DIR")
    return Path(data_dir, dataset.events.filename)


def test_downloads_and_keeps_the_order_of_rows(served, tmp_path):
    folder = prepare("toys", tmp_path / "data")
    assert folder == tmp_path / "data" / "toys"
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "events.csv": EVENTS_CSV,
        "catalog.csv": CATALOG_CSV,
    }


def test_a_log_of_many_users_comes_through_whole(served, manual_dir, tmp_path, monkeypatch):
    lines = [f"{1000 - user} {item}\n" for user in range(1000) for item in (user % 7, 8)]
    log = "".join(lines).encode()
    (manual_dir / "log.txt").write_bytes(log)
    monkeypatch.setitem(DATASETS, "toys", Dataset(Source(DATASETS["toys"].events.url, sha256(log))))
    events = (prepare("toys", tmp_path) / "events.csv").read_bytes()
    assert events == b"user,item\n" + log.replace(b" ", b",")


def test_a_file_is_downloaded_once(served, tmp_path):
    assert fetch(DATASETS["toys"].events, tmp_path) == LOG
    (served / "log.txt").unlink()
    assert fetch(DATASETS["toys"].events, tmp_path) == LOG


def test_the_data_dir_comes_before_the_network(served, manual_dir, tmp_path):
    (manual_dir / "log.txt").write_bytes(LOG)
    (served / "log.txt").write_bytes(b"never asked for")
    assert (prepare("toys", tmp_path) / "events.csv").read_text() == EVENTS_CSV


def test_a_damaged_download_is_refused_and_not_kept(served, tmp_path):
    (served / "log.txt").write_bytes(LOG[:-6])
    with pytest.raises(InputError, match=f"wrong checksum, {sha256(LOG[:-6])}"):
        prepare("toys", tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_offline_the_message_says_what_to_do_and_that_works(manual_dir, tmp_path, monkeypatch):
    monkeypatch.delenv("MRT_DATA_DIR")
    with socket.socket() as deaf:  # Bound but not listening, so connections are refused.
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/log.txt"
        monkeypatch.setitem(DATASETS, "beauty", Dataset(Source(url, sha256(LOG))))
        with pytest.raises(InputError) as error:
            prepare("beauty", tmp_path)
        for advice in (url, sha256(LOG), str(tmp_path / "downloads"), "make demo"):
            assert advice in str(error.value)

        (tmp_path / "downloads").mkdir(exist_ok=True)
        (tmp_path / "downloads" / "log.txt").write_bytes(LOG)
        assert (prepare("beauty", tmp_path) / "events.csv").read_text() == EVENTS_CSV


def test_missing_categories_only_warn_and_are_added_later(served, tmp_path, capsys):
    (served / "attributes.json").unlink()
    folder = prepare("toys", tmp_path)
    assert [path.name for path in folder.iterdir()] == ["events.csv"]
    assert "without item categories" in capsys.readouterr().err

    (served / "attributes.json").write_bytes(ATTRIBUTES)
    assert (prepare("toys", tmp_path) / "catalog.csv").read_text() == CATALOG_CSV


def test_a_prepared_dataset_is_left_alone_without_importing_tfds(tmp_path):
    (tmp_path / "toys").mkdir()
    for name in ("events.csv", "catalog.csv"):
        (tmp_path / "toys" / name).write_text("kept")
    result = run_python("-X", "importtime", "-m", "data_prep", f"--root={tmp_path}")
    assert (result.returncode, result.stdout) == (0, f"toys is ready in {tmp_path / 'toys'}\n")
    assert "tensorflow" not in result.stderr
    assert (tmp_path / "toys" / "events.csv").read_text() == "kept"


def test_an_unknown_dataset_gets_one_message():
    result = run_python("-m", "data_prep", "--dataset=toy")
    assert (result.returncode, result.stderr) == (
        2,
        "Unknown dataset 'toy'. Choose one of: toys, sports, yelp, beauty, ml-100k.\n",
    )


def test_a_bad_checksum_gets_one_message(manual_dir, tmp_path):
    (manual_dir / "beauty.txt").write_bytes(LOG)
    result = run_python("-m", "data_prep", "--dataset=beauty", f"--root={tmp_path}")
    assert result.returncode == 2
    assert result.stderr.startswith(f"{manual_dir / 'beauty.txt'} has the wrong checksum")


@pytest.mark.parametrize(
    ("name", "users", "items", "rows", "categories"),
    [
        ("toys", 19_412, 11_924, 167_597, 333),
        ("sports", 35_598, 18_357, 296_337, 959),
        ("yelp", 30_431, 20_033, 316_354, 942),
        ("beauty", 40_226, 54_542, 353_962, None),
        ("ml-100k", 943, 1_349, 99_287, None),
    ],
)
def test_the_real_datasets(tmp_path, name, users, items, rows, categories):
    source = real_log(name)
    prepare(name, tmp_path)
    events = pd.read_csv(tmp_path / name / "events.csv")
    assert (*events.nunique(), len(events)) == (users, items, rows)
    original = pd.read_csv(source, sep=" ", names=["user", "item"])
    pd.testing.assert_frame_equal(events, original)
    if categories:
        catalog = pd.read_csv(tmp_path / name / "catalog.csv")
        assert sorted(catalog["item"]) == sorted(set(events["item"]))
        assert catalog["category"].nunique() == categories


def test_the_command_is_quiet(tmp_path):
    real_log("ml-100k")
    result = run_python("-m", "data_prep", "--dataset=ml-100k", f"--root={tmp_path}")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == f"ml-100k is ready in {tmp_path / 'ml-100k'}\n"
