"""Run folders of every released format must still open.

Each `format-N` is a tiny run on `tests.helpers.ring_histories()`, less its export, report and logs.
"""

import json
import shutil
from pathlib import Path

import pytest

import mrt_tf
from tests.helpers import log_of

STORED = Path(__file__).with_name("format-1")


@pytest.mark.parametrize("folder", [STORED, STORED.with_name("format-2")])
def test_a_stored_run_gives_its_metrics_and_recommends(folder):
    model, stored = mrt_tf.load(folder), json.loads((folder / "metrics.json").read_text())
    assert model.evaluate()["test"]["full"] == pytest.approx(stored["test"]["full"])
    assert model.recommend([["i03", "i04"]], k=1).item[0] == "i05"


def test_format_1_is_updated_without_a_transition_memory(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    model = mrt_tf.load(tmp_path).update(log_of({"new": ["i03", "i04", "fresh"]}))
    assert not model.config.transition_memory
    assert "fresh" in set(model.recommend([["i03", "i04"]], k=30).item)


def test_a_newer_format_is_refused(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    record = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(mrt_tf.InputError, match="newer"):
        mrt_tf.load(tmp_path)
