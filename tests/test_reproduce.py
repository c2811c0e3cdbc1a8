"""The runner's tables, from result files that are worked by hand."""

import json

import numpy as np
import pytest
from scipy import stats

from experiments.reproduce import results, tables
from experiments.reproduce.variants import CONTROLS
from mrt_tf.config import Config

RANKS = {
    "no-editing": [[1, 11, 11, 3], [3, 11, 11, 3]],
    "both-ways": [[1, 1, 11, 3], [1, 3, 11, 1], [11, 11, 11, 11]],
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "RESULTS", tmp_path)
    folder = tmp_path / "accuracy" / "toys"
    folder.mkdir(parents=True)
    for variant, seeds in RANKS.items():
        for seed, ranks in enumerate(seeds):
            record = {"metrics": {"test": {"full": {"ndcg@10": seed / 10}}}, "seconds": 7}
            (folder / f"{variant}.seed{seed}.json").write_text(json.dumps(record))
            np.savez(folder / f"{variant}.seed{seed}.npz", ranks=ranks)


def test_runs_are_compared_by_user_on_the_seeds_that_both_have():
    # Ranks 1, 3 and 11 gain 1, 0.5 and 0.
    ours, theirs = [1, 0.75, 0, 0.75], [0.75, 0, 0, 0.5]
    gain, p_value = results.Result("toys", "both-ways").against(
        results.Result("toys", "no-editing")
    )
    assert gain == pytest.approx(1.0)
    assert p_value == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)


def test_a_table_gives_means_and_names_what_was_not_run():
    header, _, _, default, _, missing = tables.sections()["editing"].splitlines()
    row = dict(zip(header.split(" | "), default.split(" | "), strict=True))
    assert (row["`test` full"], row["Spread"], row["Seeds"]) == ("0.1000", "0.1000", "3")
    assert "Cosine" not in row
    assert missing.startswith("Not run: toys (editing-throughout); sports;")


def test_the_controls_of_editing_get_the_defaults_time():
    default = Config(pretrain_epochs=2, finetune_epochs=16)
    assert CONTROLS["no-editing"].equal_time(default) == {"finetune_epochs": 21}
    assert CONTROLS["editing-throughout"].equal_time(default) == {"pretrain_epochs": 8}
