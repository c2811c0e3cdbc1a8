"""Run folders of every released format must still open.

Each `format-*` is a tiny run on `tests.helpers.ring_histories()`, less its export, report and logs.
"""

import json
import shutil
from pathlib import Path

import pytest

import mrt_tf
from tests.helpers import log_of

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


def test_a_newer_format_is_refused(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    record = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(mrt_tf.InputError, match="newer"):
        mrt_tf.load(tmp_path)
