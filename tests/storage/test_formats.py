"""Run folders of every released format must still open.

`format-1` is a tiny run on `tests.helpers.ring_histories()`, less its export, report and logs.
"""

import json
import shutil
from pathlib import Path

import pytest

import mrt_tf

STORED = Path(__file__).with_name("format-1")


def test_format_1_gives_its_stored_metrics_and_recommends():
    model, stored = mrt_tf.load(STORED), json.loads((STORED / "metrics.json").read_text())
    assert model.evaluate()["test"]["full"] == pytest.approx(stored["test"]["full"])
    assert model.recommend([["i03", "i04"]], k=1).item[0] == "i05"


def test_a_newer_format_is_refused(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    record = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(mrt_tf.InputError, match="newer"):
        mrt_tf.load(tmp_path)
