"""The SavedModel, as a server meets it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import mrt_tf
from mrt_tf.cli.main import main
from mrt_tf.runs.results import Results
from mrt_tf.runs.run import Run
from tests.helpers import QUICK_FLAGS, log_of, ring_histories
from tests.serving.test_warmup import read_requests

ODD_IDS = ["007", "7", "7.0", "1e3", "NA", "9007199254740993", "é", "a b", "0", "1", "2", "[PAD]"]
HISTORIES = {
    user: [ODD_IDS[int(item[1:])] for item in items]
    for user, items in ring_histories(items=len(ODD_IDS)).items()
}
LOWEST = np.finfo("float32").min

SERVER = """
import json, sys
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
answers = []
for history, k in json.load(sys.stdin):
    answer = model.signatures["serving_default"](history=tf.constant(history), k=tf.constant(k))
    answers.append([[item.decode() for item in row] for row in answer["items"].numpy()])
assert "mrt_tf" not in sys.modules
print(json.dumps(answers))
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """`finetune` exports the weights that the metrics are about."""
    folder = tmp_path_factory.mktemp("served")
    log_of(HISTORIES).to_csv(folder / "log.csv", index=False)
    flags = [f"--data={folder}/log.csv", "--max_length=4", *QUICK_FLAGS]
    assert main(["pretrain", f"--out={folder}/first", *flags]) == 0
    assert main(["finetune", f"--out={folder}/run", f"--init_from={folder}/first"]) == 0
    (folder / "log.csv").unlink()
    return Run(folder / "run")


@pytest.fixture(scope="module")
def loaded(run):
    return tf.saved_model.load(str(run.export(1)))


@pytest.fixture(scope="module")
def call(loaded):
    def call(signature, **inputs):
        kinds = {"k": tf.int32, "exclude_seen": tf.bool}
        tensors = {name: tf.constant(v, kinds.get(name, tf.string)) for name, v in inputs.items()}
        outputs = {k: v.numpy() for k, v in loaded.signatures[signature](**tensors).items()}
        if "items" in outputs:
            outputs["items"] = [[item.decode() for item in row] for row in outputs["items"]]
        return outputs

    return call


def test_a_moved_export_in_a_fresh_process_agrees_with_the_evaluator(run, tmp_path):
    shutil.copytree(run.export(1), tmp_path / "moved")
    padded = [[""] * (10 - len(items)) + items[:-1] for items in HISTORIES.values()]
    requests = [(padded, 12), ([HISTORIES["u00"][:-1]], 1), (padded[:3], 5)]
    job = subprocess.run(
        [sys.executable, "-c", SERVER, tmp_path / "moved"],
        input=json.dumps(requests), capture_output=True, text=True, cwd=tmp_path,
    )  # fmt: skip
    assert job.returncode == 0, job.stderr
    everything, one, three = json.loads(job.stdout)
    ranks = [
        row.index(items[-1]) + 1 for row, items in zip(everything, HISTORIES.values(), strict=True)
    ]
    assert ranks == run.ranks("test")["full"].tolist()
    assert one == [everything[0][:1]]
    assert three == [row[:5] for row in everything[:3]]
    assert set().union(*everything) == {*ODD_IDS, ""}


def test_the_evaluator_the_library_and_the_export_give_the_same_scores(run, call):
    history, test = HISTORIES["u00"][:-1], Results(run).outcomes["test"]
    ids = run.corpus.sequences.item_ids.tolist()
    evaluated = test.scorer.rate(test.evaluator.query([0]), np.arange(1, len(ids) + 1)[None])[0]
    exported = call("score", history=[history], candidates=[[*ids, "unknown", ""]])["scores"][0]
    np.testing.assert_allclose(exported, [*evaluated, LOWEST, LOWEST], atol=1e-5)
    frame = mrt_tf.load(run.path).recommend([history, ODD_IDS], k=99, exclude_seen=False)
    np.testing.assert_allclose(
        frame[frame.user == 0].set_index("item").score[ids], evaluated, atol=1e-5
    )


def test_seen_items_are_all_left_out_and_the_rest_is_filled_with_nothing(call):
    answer = call("serving_default", history=[ODD_IDS[:-2]], k=20)
    assert sorted(answer["items"][0][:2]) == ["2", "[PAD]"]
    assert answer["items"][0][2:] == [""] * 18
    assert (answer["scores"][0, 2:] == LOWEST).all()


def test_padding_and_unknown_ids_change_nothing(call):
    history = [
        ["7", "é", "", "", "", ""],
        ["", "", "", "", "7", "é"],
        ["x", "7", "", "y", "é", "z"],
    ]
    scores = call("serving_default", history=history, k=3)["scores"]
    np.testing.assert_allclose(
        scores, call("serving_default", history=[["7", "é"]] * 3, k=3)["scores"], atol=1e-5
    )


@pytest.mark.parametrize("history", [[[]], [[""]], [["unknown"]]])
def test_an_empty_history_gets_popular_items(call, history):
    training = log_of({user: items[:-2] for user, items in HISTORIES.items()})
    shares = training.item.value_counts(normalize=True)
    answer = call("serving_default", history=history, k=4)
    np.testing.assert_allclose(answer["scores"][0], shares[:4], 1e-6)
    np.testing.assert_allclose(shares[answer["items"][0]], shares[:4])


@pytest.mark.parametrize(
    ("allow", "deny", "exclude_seen", "expected"),
    [
        (["0", "1", "2", "x"], ["2"], True, {"0"}),
        (["0", "1", "2"], [], False, {"0", "1", "2"}),
        ([], ODD_IDS[:8], True, {"0", "2", "[PAD]"}),
        (["x"], [], False, set()),
    ],
)
def test_filters(call, allow, deny, exclude_seen, expected):
    answer = call(
        "filtered", history=[["1"]], k=12, allow=allow, deny=deny, exclude_seen=exclude_seen
    )
    assert set(answer["items"][0]) - {""} == expected


def test_the_warm_up_requests_run(run, loaded):
    requests = dict(read_requests(run.export(1)))
    assert requests.keys() == loaded.signatures.keys()
    for name, inputs in requests.items():
        loaded.signatures[name](**{key: tf.constant(value) for key, value in inputs.items()})


def test_attention_lines_up_with_the_history(call):
    found = call("preferences", history=[["1", "2", "x", "7", "0", "é", ""], [""] * 7])
    assert found["preferences"].shape == (2, 3, 16)
    assert (found["attention"][0] > 0).tolist() == [
        [False, True, False, True, True, True, False]
    ] * 3
    np.testing.assert_allclose(found["attention"].sum(-1), [[1] * 3, [0] * 3], atol=1e-5)
    plain = call("preferences", history=[["2", "7", "0", "é"]])["attention"][0]
    np.testing.assert_allclose(found["attention"][0][:, [1, 3, 4, 5]], plain, atol=1e-5)
