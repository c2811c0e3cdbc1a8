import json
import subprocess
import sys

import pytest

from mrt_tf.cli.main import main
from tests.helpers import log_of, ring_histories

# Runs commands, and fails if any of them imported TensorFlow.
WITHOUT_TENSORFLOW = """
import json, sys
from mrt_tf.cli.main import main
print(json.dumps([main(arguments) for arguments in json.load(sys.stdin)]))
assert "tensorflow" not in sys.modules
"""

MISTAKES = {
    "fly": "no command 'fly'",
    "train --data=demo": "needs --out",
    "train --data=demo --out=new --dropout=2": "--dropout must be from 0 to 0.95",
    "train --data=demo --out=new --seed=x": "--seed",
    "train --data=demo --out=new --hidden_size=63": "multiple of --num_heads",
    "train --data=demo --out=new --architecture=gru": "one of mrtransformer, pop",
    "train --data=demo --out=new --sed=1": "Unknown command line flag",
    "train --data=demo --out=new --flagfile=none.flags": "none.flags",
    "train --data=demo --out=new --split_date=2031-01-01": "inside the log",
    "train --data=missing.csv --out=new": "missing.csv",
    "train --data=log.csv --out=new --architecture=cafe": "needs item categories",
    "train --data=log.csv --out=new --catalog=demo": "none of the log's items",
    "train --data=log.csv --out=run --architecture=itemknn": "finished run",
    "train --data=log.csv --out=log.csv": "not a run folder",
    "finetune --out=new": "Nothing is pre-trained",
    "finetune --out=run": "finished run",
    "finetune --out=run --num_preferences=5": "cannot change",
    "evaluate --model=new": "not a run folder",
    "recommend --model=run": "either --history or --data",
    "recommend --model=run --history=i01 --deny=blocked.txt": "neither an item",
    "explain --model=run --history=i01": "no preferences",
    "shelves --model=run --user=u01": "no preferences",
    "shelves --model=run --history=i01 --user=u01": "either --history or --user",
    "similar --model=run --item=x": "does not know",
    "update --model=run --data=log.csv": "no event",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    log_of(ring_histories()).to_csv(folder / "log.csv", index=False)
    (folder / "knn.flags").write_text("--architecture=ItemKNN\n")
    flags = [f"--data={folder}/log.csv", f"--out={folder}/run", f"--flagfile={folder}/knn.flags"]
    assert main(["train", *flags]) == 0
    return folder


@pytest.fixture
def mrt(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def mrt(line):
        capsys.readouterr()
        return main(line.split()), *capsys.readouterr()

    return mrt


@pytest.mark.parametrize(("line", "message"), MISTAKES.items())
def test_a_mistake_gets_one_message_and_changes_nothing(mrt, folder, line, message):
    status, _, error = mrt(line)
    assert (status, error.count("\n")) == (2, 1)
    assert message in error
    assert not (folder / "new").exists()
    assert (folder / "run/export/1/saved_model.pb").exists()


def test_help_inspect_and_mistakes_come_before_tensorflow(folder):
    lines = [line.split() for line in ("--help", "train -h", "inspect --data=log.csv", *MISTAKES)]
    job = subprocess.run(
        [sys.executable, "-c", WITHOUT_TENSORFLOW],
        input=json.dumps(lines), capture_output=True, text=True, cwd=folder,
    )  # fmt: skip
    assert job.returncode == 0, job.stderr
    assert json.loads(job.stdout.splitlines()[-1]) == [0] * 3 + [2] * len(MISTAKES)


def test_help_shows_one_commands_flags(mrt):
    text = mrt("similar --help")[1]
    assert "--item" in text
    assert "--learning_rate" not in text


def test_evaluate_prints_json_alone_and_changes_nothing(folder):
    def files():
        return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}

    before, command = files(), [sys.executable, "-m", "mrt_tf", "evaluate", "--model=run", "--json"]
    job = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    assert json.loads(job.stdout) == json.loads((folder / "run/metrics.json").read_text())
    assert job.stderr == ""
    assert files() == before


def test_inspect_counts_rows_before_filters(mrt):
    record = json.loads(mrt("inspect --data=log.csv --json --min_user_events=6")[1])
    assert (record["users"], record["items"]) == (30, 20)
    assert record["events"] == len(log_of(ring_histories())) > record["kept_events"]


def test_recommend_takes_lists_or_files_and_names_unknown_ids(mrt, folder):
    (folder / "allowed.csv").write_text(
        "\ufeffi02,Two\r\n\r\ni03,Three\r\ni04,Four\r\n", encoding="utf-8"
    )
    _, output, error = mrt(
        "recommend --model=run --history=x,i01 --allow=allowed.csv --deny=i03 --json"
    )
    assert {row["item"] for row in json.loads(output)} == {"i02", "i04"}
    assert "'x'" in error


def test_recommend_for_a_log_prints_csv(mrt):
    lines = mrt("recommend --model=run --data=log.csv --k=2")[1].splitlines()
    assert (lines[0], len(lines)) == ("user,rank,item,score", 61)


def test_finetuning_again_with_other_settings_keeps_the_pretraining(mrt, folder):
    assert mrt("pretrain --data=log.csv --out=again --architecture=pop")[0] == 0
    assert mrt("finetune --out=again")[0] == 0
    pretrained = (folder / "again/weights/pretrain.npz").stat().st_mtime_ns
    assert "other settings" in mrt("finetune --out=again --seed=1")[2]
    assert mrt("finetune --out=again --seed=1 --overwrite")[0] == 0
    assert json.loads((folder / "again/metrics.json").read_text())["protocol"]["seed"] == 1
    assert (folder / "again/weights/pretrain.npz").stat().st_mtime_ns == pretrained
