"""A run in service: updated, judged, undone, replaced and made to forget."""

import itertools
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mrt_tf
from mrt_tf import InputError
from mrt_tf.cli.main import main
from mrt_tf.runs.atomic import atomically
from mrt_tf.runs.run import Run
from tests.runs.conftest import DAY, START

pytestmark = pytest.mark.usefixtures("quick_exports")


def likes(day, *rows):
    """`rows` are (user, item), a second apart."""
    log = pd.DataFrame(rows, columns=["user", "item"]).assign(event="like")
    return log.assign(time=START + day * DAY + log.index)


def exports(model):
    return sorted(int(path.name) for path in (model.run.path / "export").iterdir())


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture
def kills(monkeypatch, tmp_path):
    """Does some work, and returns a copy of the folder as a kill before each rename leaves it."""

    places = (tmp_path / f"kill-{number}" for number in itertools.count())

    def kills(folder, work):
        copies, replace = [], Path.replace

        def copying(source, target):
            copies.append(shutil.copytree(folder, next(places)))
            return replace(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", copying)
            work()
        assert all(list(copy.glob("export/[1-9]*")) for copy in copies)
        return copies

    return kills


def test_an_update_says_what_is_new_and_how_the_served_model_did(shop_copy, capsys):
    log = likes(40, ("user-00", "13"), ("user-01", "14"), ("newcomer", "novel"))
    # Bestsellers less seen items put 13 first and 14 second, and "novel" is unknown.
    expected = (1 + 1 / np.log2(3)) / 3
    before = contents(shop_copy.run.path)
    assert shop_copy.evaluate(log)["model"] == pytest.approx(expected)
    assert contents(shop_copy.run.path) == before
    shop_copy.update(log)
    assert "3 new events, 1 new users and 1 new items" in capsys.readouterr().err
    (entry,) = shop_copy.run.record["history"]
    assert entry["ndcg@10"]["model"] == pytest.approx(expected)
    assert (entry["until"], entry["cases"], exports(shop_copy)) == ("2023-12-25", 3, [1, 2])
    assert (shop_copy.run.path / "report.html").read_bytes() != before[Path("report.html")]


def test_a_model_that_has_not_answered_yet_follows_its_folder(shop_copy):
    assert "novel" not in shop_copy.items
    mrt_tf.load(shop_copy.run.path).update(likes(40, ("newcomer", "novel")))
    assert shop_copy.recommend([[]], allow=["novel"])["item"].tolist() == ["novel"]


def test_a_refused_update_changes_nothing(shop_copy, shop_log):
    before = contents(shop_copy.run.path)
    for log, cause in [
        (shop_log, "no event"),
        (shop_log.assign(time=shop_log.time + 3600), "zone"),
    ]:
        with pytest.raises(InputError, match=cause):
            shop_copy.update(log)
    assert contents(shop_copy.run.path) == before


def test_an_update_may_bring_only_a_catalogue_or_only_dropped_events(shop_copy, tmp_path):
    (tmp_path / "items.csv").write_text("item,title\n10,Renamed\n19,Coming soon\n")
    assert main(["update", f"--model={shop_copy.run.path}", f"--catalog={tmp_path}/items.csv"]) == 0
    shop_copy.update(likes(40, ("user-00", "13")).assign(event="dislike"))
    frame = shop_copy.recommend(user=["user-00", "collector"], allow=[11, 13, 19])
    assert frame[frame.user == "user-00"].title.tolist() == ["Coming soon"]
    assert shop_copy.recommend([[]], k=1)[["title", "category"]].values.tolist() == [
        ["Renamed", "a"]
    ]


def test_the_runs_log_settles_day_and_month(shop_log, tmp_path):
    days = pd.to_datetime(shop_log.time, unit="s").dt.strftime("%d/%m/%Y")
    model = mrt_tf.Recommender(verbose=False, architecture="pop", event_types=["like", "dislike"])
    model.fit(shop_log.assign(time=days))
    today = likes(0, ("user-00", "13")).assign(time="01/02/2024")
    assert len(model.recommend(today, k=1, now="02/02/2024")) == 1
    assert model.update(today).run.record["history"][0]["until"] == "2024-02-01"


def test_an_update_that_is_clearly_worse_is_not_published(shop_copy):
    # The served model has 10 in a tie of three for first place. The flood takes the first twelve.
    flood = [(f"bot-{n}", f"junk-{n % 12}") for n in range(540)]
    log = likes(40, *flood, *((f"visitor-{n}", "10") for n in range(60)))
    before = contents(shop_copy.run.path)
    with pytest.raises(InputError, match=r"clearly worse.* 0\.0000 and the served model 0\.5000"):
        shop_copy.update(log)
    assert contents(shop_copy.run.path) == before
    # The 60 events that judged it are learned as well.
    assert shop_copy.update(log, force=True).recommend([[]], k=1)["item"][0] == "10"
    assert exports(shop_copy) == [1, 2]


def test_undo_serves_the_earlier_model_under_a_higher_number(shop_copy, kills):
    folder, log = shop_copy.run.path, likes(40, ("newcomer", "novel"))
    for killed in kills(folder, lambda: shop_copy.update(log))[-2:]:
        assert "novel" not in mrt_tf.load(killed).items
        assert "novel" in mrt_tf.load(killed).update(log).items
    killed = next(c for c in kills(folder, shop_copy.undo) if (c / "export/3").exists())
    assert main(["update", f"--model={killed}", "--undo"]) == 0
    assert "novel" not in mrt_tf.load(killed).items
    assert exports(shop_copy) == [1, 2, 3]
    assert (folder / "export/3/items").read_text().split() == shop_copy.items.tolist()
    assert ("novel" in shop_copy.items, shop_copy.run.record["history"]) == (False, [])
    with pytest.raises(InputError, match="no update to undo"):
        shop_copy.undo()
    assert "novel" in shop_copy.update(log).items


def test_many_updates_keep_two_states_and_the_newest_exports(shop_copy, monkeypatch):
    monkeypatch.setattr("mrt_tf.runs.exports.KEPT_EXPORTS", 2)
    folder = shop_copy.run.path
    shutil.copytree(folder / "export/1", folder / "export/7")  # The user's own.
    for number in range(3):
        shop_copy.update(catalog=pd.DataFrame({"item": [f"new-{number}"], "title": "New"}))
    assert exports(shop_copy) == [7, 9, 10]
    assert {path.name for path in folder.glob("*/update-*")} == {
        *("update-2", "update-2.npz", "update-3", "update-3.npz")
    }
    assert shop_copy.undo().items[-1] == "new-1"


def test_replacing_a_run_keeps_an_export_and_raises_its_number(
    shop_copy, shop_folder, shop_log, kills
):
    folder = shop_copy.run.path

    def replace_three_times():
        assert exports(shop_copy.fit(shop_log[1:], folder, overwrite=True)) == [2]
        assert main(["finetune", f"--out={folder}", "--overwrite"]) == 0
        assert exports(shop_copy) == [3]
        mrt_tf.load(shop_folder).save(folder, overwrite=True)

    kills(folder, replace_three_times)
    assert exports(shop_copy) == [4]
    shutil.rmtree(folder / "export")
    assert Run(folder).last_export() == 4


def test_forgetting_leaves_no_trace_and_lasts(shop_copy, shop_log, kills, tmp_path):
    folder, gone = shop_copy.run.path, ["collector", "grump", "user-23"]
    (tmp_path / "users.txt").write_text("\n".join(gone))
    shop_copy.update(likes(40, ("collector", "17"), ("newcomer", "17")))
    killed = kills(folder, lambda: shop_copy.forget(gone))
    half_replaced = next(copy for copy in killed if not (copy / "sequences").exists())
    for copy in (killed[3], half_replaced, folder):
        assert main(["forget", f"--model={copy}", f"--users={tmp_path}/users.txt"]) == 0
        model = mrt_tf.load(copy)
        assert (exports(model), len(model.users)) == ([3], 24)
        stored = [pd.read_parquet(path).to_csv().encode() for path in copy.rglob("*.parquet")]
        everything = b"".join([*stored, *contents(copy).values()])
        # Only the collector had the item 0770828.
        assert not any(word.encode() in everything for word in (*gone, "0770828"))

    # Three users and the newcomer are left of those who had 17, among 132 - 8 + 1 events.
    assert shop_copy.recommend([[]], allow=[17])["score"][0] == pytest.approx(4 / 125)
    shop_copy.update(pd.concat([shop_log, likes(41, ("grump", "13"), ("user-00", "13"))]))
    assert shop_copy.run.record["history"][0]["events"] == 1
    assert not shop_copy.users.isin(gone).any()
    for users, cause in [(["nobody"], "none of these"), (["USER-01"], "another spelling")]:
        with pytest.raises(InputError, match=cause):
            shop_copy.forget(users)


def test_a_loaded_model_derives_its_defaults_anew(shop_copy, shop_log, monkeypatch):
    plans = []
    monkeypatch.setattr("mrt_tf.recommender.Workflow.train", lambda _, plan: plans.append(plan))
    assert shop_copy.config.exclude_seen
    shop_copy.fit(shop_log.assign(item=shop_log.index % 2), shop_copy.run.path)
    assert (plans[0].config.exclude_seen, plans[0].config.architecture) == (False, "pop")


def test_finetuning_derives_its_defaults_anew(shop_copy):
    folder = shop_copy.run.path
    assert main(["finetune", f"--out={folder}", "--overwrite", "--finetune_epochs=40"]) == 0
    record = json.loads((folder / "config.json").read_text())
    assert set(record["given"]) == {
        "architecture",
        "use_titles",
        "event_types",
        "catalog",
        "finetune_epochs",
    }
    assert shop_copy.config.refit_epochs == 1 < record["config"]["refit_epochs"]


def test_a_folder_is_never_renamed_onto_an_empty_one(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "replace", lambda old, new: new.exists() or old.rename(new))
    (tmp_path / "empty").mkdir()
    with atomically(tmp_path / "empty") as partial:
        (partial / "variables").mkdir(parents=True)
    assert (tmp_path / "empty/variables").exists()
