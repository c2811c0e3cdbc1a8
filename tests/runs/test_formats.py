"""Run folders of every released format must still open.

Each `format-*` is a tiny run on `tests.helpers.ring_histories()`, less its export, report and logs.
`store_format_3.py` made the archive of every model.
"""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

import mrt_tf
from mrt_tf.architectures import ARCHITECTURES
from tests.helpers import log_of
from tests.runs.store_format_3 import HISTORIES, NUMBERS

STORED = Path(__file__).with_name("format-1")


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3-cafe"])
def test_a_stored_run_gives_its_metrics_and_recommends(name):
    folder = STORED.with_name(name)
    model, stored = mrt_tf.load(folder), json.loads((folder / "metrics.json").read_text())
    assert model.evaluate()["test"]["full"] == pytest.approx(stored["test"]["full"])
    assert model.recommend([["i03", "i04"]], k=1).item[0] == "i05"


def test_format_1_is_updated_without_a_transition_memory(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    model = mrt_tf.load(tmp_path).update(log_of({"new": ["i03", "i04", "fresh"]}))
    assert not model.config.transition_memory
    assert "fresh" in set(model.recommend([["i03", "i04"]], k=30).item)


def test_cafe_keeps_its_binary_losses_from_before_format_3():
    model = mrt_tf.load(STORED.with_name("format-2-cafe"))
    top = model.recommend([["i03", "i04"]], k=2)
    assert model.config.item_loss == "binary"
    # What version 0.2.0 answered.
    assert top.item.tolist() == ["i01", "i05"]
    assert top.score.tolist() == pytest.approx([-0.555724, -0.586590], abs=1e-5)


@pytest.fixture(scope="module")
def format_3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-3")
    shutil.unpack_archive(STORED.with_name("format-3-models.zip"), folder)
    return folder


@pytest.mark.parametrize("name", [*ARCHITECTURES, "by-date"])
def test_every_model_of_format_3_answers_as_it_did_and_can_be_updated(format_3, name, monkeypatch):
    # The contract suite exports every model, and that is half of an update's time.
    monkeypatch.setattr("tensorflow.saved_model.save", lambda _, path, *rest: Path(path).mkdir())
    model = mrt_tf.load(format_3 / name, verbose=False)
    top = model.recommend(HISTORIES, k=5)
    then = json.loads((format_3 / "answers.json").read_text())[name]
    assert top.score.tolist() == pytest.approx(then["score"], abs=1e-4)
    assert top.item.tolist() == then["item"]
    model.update(log_of({"new": ["i03", "i04", "fresh"]}))
    assert "fresh" in set(model.recommend([["i03", "i04"]], k=30).item)


def test_a_split_by_date_of_format_3_keeps_its_metrics(format_3):
    stored = json.loads((format_3 / "by-date/metrics.json").read_text())
    metrics = mrt_tf.load(format_3 / "by-date").evaluate()
    for split in ("test", "test_refit"):
        assert metrics[split]["full"] == pytest.approx(stored[split]["full"])


@pytest.mark.parametrize("name", ["network", "editing", "layers"])
def test_keras_files_of_version_0_3_1_open(format_3, name):
    assert mrt_tf.MrTransformer  # Importing registers the classes.
    model = keras.saving.load_model(format_3 / f"{name}.keras")
    inputs = [np.eye(5, 8)[None], np.ones((1, 5), bool)] if name == "layers" else NUMBERS
    np.testing.assert_allclose(model(inputs), np.load(format_3 / f"{name}.npy"), atol=1e-4)
    if name != "layers":
        assert int(model.optimizer.iterations) == 1
        assert np.isfinite(model.train_on_batch(NUMBERS, np.array([3, 5, 6, 6]))).all()


def test_a_newer_format_is_refused(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    record = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(mrt_tf.InputError, match="newer"):
        mrt_tf.load(tmp_path)
