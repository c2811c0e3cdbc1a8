import pandas as pd
import pytest
from scipy import stats

import mrt_tf
from mrt_tf.evaluation.metrics import gains
from mrt_tf.runs.run import Run
from tests.helpers import log_of, ring_histories


def test_a_failure_loses_no_other_model_and_is_made_up_for_later(tmp_path, monkeypatch):
    def run():
        names = ["pop", "bprmf", "itemknn"]
        return mrt_tf.compare(
            log_of(ring_histories()), tmp_path, names, verbose=False, finetune_epochs=1
        )

    with monkeypatch.context() as patch:
        patch.setattr("mrt_tf.models.baselines.bprmf.BPRMF.encode", lambda *_: 1 / 0)
        broken = run().set_index("architecture")
    assert broken.error.to_dict() == {"itemknn": "", "pop": "", "bprmf": "division by zero"}

    finished = (tmp_path / "pop/metrics.json").stat().st_mtime_ns
    table = run().set_index("architecture")
    assert (tmp_path / "pop/metrics.json").stat().st_mtime_ns == finished
    assert table["full_ndcg@10"].is_monotonic_decreasing
    best, pop = (
        gains(Run(tmp_path / n).ranks("test")["full"], "ndcg@10") for n in (table.index[0], "pop")
    )
    assert table.p_value["pop"] == pytest.approx(stats.ttest_rel(best, pop).pvalue)
    assert [Run(tmp_path / name).config.ranker for name in ("pop", "bprmf")] == [False, True]
    assert table["network_ndcg@10"]["pop"] == table["full_ndcg@10"]["pop"]
    assert len(pd.read_csv(tmp_path / "comparison.csv")) == 3
    assert "<svg" in (tmp_path / "comparison.svg").read_text(encoding="utf-8")
