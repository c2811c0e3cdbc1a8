"""`mrt serve`, on loopback."""

import asyncio
import gc
import itertools
import json
import shutil
import socket
import threading
import urllib.error
import urllib.request
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request
from playwright.sync_api import expect, sync_playwright

import mrt_tf
from mrt_tf.cli.main import main
from mrt_tf.console import make_console
from mrt_tf.runs.following import Follower
from mrt_tf.runs.run import Run
from mrt_tf.serving import batcher
from mrt_tf.serving.access import Access
from mrt_tf.serving.messages import Question
from tests.runs.store_format_3 import HISTORIES

START, DAY = 1_700_006_400, 86400
MARKUP = '<img src="x" onerror="document.title=1"> & <b>co</b>'
# The smaller its number, the better an item sells.
LOG = pd.DataFrame(
    [
        (f"user-{user}", str(10 + item), START + (user + item) * DAY, "like")
        for user in range(12)
        for item in range(3 + user // 2)
    ]
    + [("user-0", "13", START, "dislike")],
    columns=["user", "item", "time", "event"],
)
TITLES = [f"Title {number}" for number in range(10, 18)]
OLD_RUNS = Path(__file__).parent.parent / "runs" / "format-3-models.zip"


def call(server, path, body=None, **headers):
    data = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(urllib.request.Request(server.url + path, data, headers), timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    catalog = pd.DataFrame({"item": range(10, 18), "title": TITLES, "category": [*"aaaabbbb"]})
    model = mrt_tf.Recommender(
        verbose=False, architecture="pop", event_types=["like"], catalog=catalog
    )
    return model.fit(LOG, tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def server(model):
    with mrt_tf.Server(model.run.path, port=0, token="secret", verbose=False) as server:
        yield server


def test_an_answer(server):
    status, answer = call(server, "/recommend", {"history": [10, "?", "12", "?"], "k": 2})
    assert status == 200
    first, second = answer.pop("scores")
    assert first > second
    assert answer == {
        "items": ["11", "13"], "titles": ["Title 11", "Title 13"], "unknown": ["?"], "version": 1
    }  # fmt: skip
    assert call(server, "/health") == (200, {"version": 1})
    assert server.url.startswith("http://127.0.0.1:")


BODIES = [
    ({"history": ["10", "11", "12"]}, "13 14"),
    ({"history": [10, 11, 12, 13], "times": ["2023-12-01"] * 4, "now": "2024-01-01"}, "14 15"),
    ({"history": [10, 11, 12, 13, 14, 15, 16, 17]}, ""),
    ({"history": ["10", "11", "13"], "exclude_seen": False, "deny": [11, 12]}, "10 13"),
    ({"history": ["10"], "allow": ["10", "17", "16"]}, "16 17"),
    ({"history": ["10"], "allow": []}, ""),
    ({"history": [], "category": "b"}, "14 15"),
    ({"history": ["10", "11"], "max_per_category": 1}, "12 14"),
    ({"user": "user-0"}, "14 15"),  # They disliked 13.
    ({"user": "user-2", "history": []}, "14 15"),
    ({"user": "user-2", "history": ["14"]}, "15 16"),
]


def test_filters_and_stored_users(server):
    for body, items in BODIES:
        answer = call(server, "/recommend", body | {"k": 2}, Authorization="Bearer secret")[1]
        assert (answer["items"], answer["unknown"]) == (items.split(), []), body


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"history=10", "must be JSON"),
        (b"[" * 5000, "must be JSON"),
        (b'{"history": ["\\ud800"]}', "must be JSON"),
        (b'{"history": [NaN]}', "missing value"),
        ({}, "Give a `history`"),
        ({"history": "10"}, "`history`"),
        ({"history": [["10"]]}, "is not an id"),
        ({"history": [None]}, "is not an id"),
        ({"history": ["010"]}, "another spelling"),
        ({"history": ["10"] * 10_001}, "at most 10000"),
        ({"histroy": []}, "no field `histroy`"),
        *(({"history": [], "k": k}, "`k`") for k in (0, 1001, 1.5, "3", True, None)),
        ({"history": [], "category": "c"}, "no category 'c'"),
        ({"history": [], "category": {"a": 1}}, "category"),
        ({"history": [10, 11], "times": [START]}, "one time for each"),
        ({"history": [10, 11], "times": [START + 1, START]}, "out of order"),
        *(({"history": [10], "times": [t]}, "`times`") for t in ("", "soon", None, [1], 10**30)),
        *(({"history": [10], "now": now}, "now") for now in ("", 5, True, {}, 1e300)),
        ({"user": "nobody"}, "no user 'nobody'"),
        ({"user": ["user-0", "user-1"]}, "is not an id"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_named(server, body, cause):
    status, answer = call(server, "/recommend", body, Authorization="Bearer secret")
    assert status == 400
    assert cause in answer["error"]


def test_other_refusals(server):
    assert call(server, "/recommend", {"history": ["x" * 2**20]})[0] == 413
    assert call(server, "/recommend")[0] == 405
    assert call(server, "/missing")[0] == 404
    for path, token in itertools.product(("/recommend", "/explain"), ("", "Bearer é")):
        assert call(server, path, {"user": "user-0"}, Authorization=token)[0] == 401


def test_without_a_token_only_this_machine_looks_users_up():
    def check(address, **headers):
        Access(address, None).check(make_mocked_request("POST", "/recommend", headers))

    check("127.0.0.1", Host="localhost:8000")
    check("::1", Host="[::1]:8000")
    for address, headers in [
        ("0.0.0.0", {"Host": "localhost:8000"}),
        ("127.0.0.1", {"Host": "shop.example:8000"}),
        ("127.0.0.1", {"Host": "localhost", "X-Forwarded-For": "192.0.2.1"}),
    ]:
        with pytest.raises(web.HTTPForbidden):
            check(address, **headers)


def test_search(server):
    def found(words):
        return [row["item"] for row in call(server, f"/search?q={words}")[1]["found"]]

    assert found("b+TITLE") == ["14", "15", "16", "17"]
    assert found("12") == ["12"]
    assert found(".*") == []


def test_waiting_requests_form_one_batch_and_too_many_are_refused(monkeypatch):
    monkeypatch.setattr(batcher, "MAX_WAITING", 4)
    batches = []

    def work(values):
        batches.append(values)
        return [2 * value if value else ValueError() for value in values]

    async def ask():
        gatherer = batcher.Batcher(work)
        asked = [asyncio.create_task(gatherer.submit(value)) for value in range(5)]
        await asyncio.sleep(0)
        asked[2].cancel()
        working = asyncio.create_task(gatherer.run())
        results = await asyncio.gather(*asked, return_exceptions=True)
        working.cancel()
        return [result if isinstance(result, int) else type(result) for result in results]

    assert asyncio.run(ask()) == [ValueError, 2, asyncio.CancelledError, 6, asyncio.QueueFull]
    assert batches == [[0, 1, 3]]


def test_a_port_in_use_and_a_wrong_folder(model, tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", f"--model={model.run.path}", f"--port={port}"]) == 2
    assert "Cannot listen" in capsys.readouterr().err
    with pytest.raises(mrt_tf.InputError, match="not a run folder"):
        mrt_tf.Server(tmp_path, port=0).serve_forever()


def test_a_batch_answers_as_each_alone_and_only_sound_exports_are_followed(model, tmp_path):
    run = Run(shutil.copytree(model.run.path, tmp_path / "run"))
    follower = Follower(run.path, make_console(quiet=True))
    questions = [Question(**body, k=2) for body, _ in BODIES]
    answers = follower.service.recommend([Question(user="nobody"), *questions])
    assert isinstance(answers.pop(0), mrt_tf.InputError)
    assert [answer["items"] for answer in answers] == [items.split() for _, items in BODIES]

    def version():
        follower.refresh()
        return follower.service.version

    first = weakref.ref(follower.service._predictor.scorer)
    tables = "variables/variables.data-00000-of-00001"
    for number, name in enumerate(["saved_model.pb", tables, "variables/variables.index"], 2):
        path = shutil.copytree(run.export(1), run.export(number)) / name
        content = path.read_bytes()
        path.write_bytes(bytes(len(content)) if name == tables else content[:-20])
        assert version() == 1
    (run.path / "config.json").write_text("{")
    assert version() == 1
    run.amend()

    weights = run.weights(run.newest_stage())
    content = weights.read_bytes()
    weights.write_bytes(content[:100])
    shutil.copyfile(run.export(1) / tables, run.export(3) / tables)
    assert version() == 1
    weights.write_bytes(content)
    gc.disable()
    try:
        assert (version(), version(), first()) == (3, 3, None)
    finally:
        gc.enable()


def test_an_update_is_served_with_no_failed_request(model, tmp_path, monkeypatch):
    monkeypatch.setattr("mrt_tf.runs.server.POLL_SECONDS", 0.05)
    copy, stop = mrt_tf.load(shutil.copytree(model.run.path, tmp_path / "run")), threading.Event()

    def keep_asking():
        seen = []
        while not stop.wait(0.05) and (2, "Renamed") not in seen:
            answer = call(server, "/recommend", {"user": "user-2"})[1]
            seen.append((answer["version"], answer["titles"][0]))
        return seen

    with mrt_tf.Server(copy.run.path, port=0) as server, ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            copy.update(catalog=pd.DataFrame({"item": [14], "title": ["Renamed"]}))
            assert set(asking.result(timeout=60)) == {(1, "Title 14"), (2, "Renamed")}
        finally:
            stop.set()


@pytest.fixture(scope="module")
def old_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    shutil.unpack_archive(OLD_RUNS, folder)
    return folder


@pytest.fixture(scope="module")
def old_server(old_runs):
    """MrTransformer as version 0.3.1 stored it, with markup in every title."""
    path = old_runs / "mrtransformer/sequences/base/catalog.parquet"
    catalog = pd.read_parquet(path)
    catalog.assign(title=catalog.index + MARKUP).to_parquet(path)
    with mrt_tf.Server(old_runs / "mrtransformer", port=0, verbose=False) as server:
        yield server


def test_a_run_of_version_0_3_1_answers_as_it_did(old_server, old_runs):
    then = json.loads((old_runs / "answers.json").read_text())["mrtransformer"]
    answers = [call(old_server, "/recommend", {"history": h, "k": 5})[1] for h in HISTORIES]
    assert [item for answer in answers for item in answer["items"]] == then["item"]
    scores = [score for answer in answers for score in answer["scores"]]
    assert scores == pytest.approx(then["score"], abs=1e-4)


@pytest.mark.skipif(not shutil.which("chromium"), reason="There is no Chromium")
def test_the_page_in_a_browser(old_server):
    expected = call(old_server, "/recommend", {"history": ["i03", "i04"]})[1]["titles"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(old_server.url)
        for item in ("i03", "i11", "i04"):
            page.get_by_label("Catalogue").fill(item.upper())
            expect(page.locator("#found span")).to_have_text([item + MARKUP], timeout=60_000)
            page.locator("#found button").click()
        page.locator("#history button").nth(1).click()
        expect(page.locator("#recommendations span")).to_have_text(expected, timeout=60_000)
        expect(page.locator("#recommendations li").first).to_contain_text("Because of i0")
        expect(page.locator("#shelves h2").first).to_contain_text(MARKUP)
        assert (page.locator("img, b").count(), errors) == (0, [])
