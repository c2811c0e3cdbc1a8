"""`mrt tune`."""

import dataclasses
import json
from types import SimpleNamespace

import pytest

import mrt_tf
from mrt_tf import defaults
from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.cli.flags import parse_flags
from mrt_tf.cli.main import main
from mrt_tf.config import Config
from mrt_tf.config.flag_files import flag_file
from mrt_tf.console import make_console
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.run import Run
from mrt_tf.runs.stages import Trainer
from mrt_tf.runs.tuning import tune
from mrt_tf.training.distribution import Devices
from mrt_tf.training.search import Search, Trial
from tests.helpers import log_of, ring_histories

LOG = log_of(ring_histories())


def trials_in(folder):
    return [Trial(**trial) for trial in json.loads((folder / "trials.json").read_text())["trials"]]


@pytest.fixture
def toy_training(monkeypatch):
    """An epoch takes a minute, and the score is best at a dropout of 0.1."""
    state = SimpleNamespace(now=0.0, epochs_left=10**6)

    def train(config, corpus, split, folder, after_epoch):
        if config.num_layers == 3:
            raise mrt_tf.InputError("The loss stopped being finite.")
        folder.mkdir(exist_ok=True)
        score = 1 - abs(config.dropout - 0.1)
        for epoch in range(len(list(folder.iterdir())), config.finetune_epochs):
            if not state.epochs_left:
                raise KeyboardInterrupt
            state.now, state.epochs_left = state.now + 60, state.epochs_left - 1
            (folder / str(epoch)).touch()
            after_epoch([score] * (epoch + 1))
        return [score] * config.finetune_epochs

    monkeypatch.setattr("mrt_tf.runs.trials.train_trial", train)
    monkeypatch.setattr("mrt_tf.runs.tuning.time", SimpleNamespace(monotonic=lambda: state.now))
    return state


def test_a_search_prunes_keeps_its_budget_and_resumes_exactly(toy_training, tmp_path):
    options = {"architecture": "sasrec", "finetune_epochs": 4}
    best = tune(LOG, tmp_path / "whole", 41, verbose=False, **options)
    trials, default = trials_in(tmp_path / "whole"), Plan.read(LOG, options).config
    assert toy_training.now == 41 * 60
    assert trials[0].options.items() <= default.values().items()
    assert {"finished", "pruned", "failed"} <= {trial.state for trial in trials}
    assert {len(trial.scores) for trial in trials if trial.state == "pruned"} == {2}
    dropouts = [trial.options["dropout"] for trial in trials if trial.state == "finished"]
    assert best["dropout"] == min(dropouts, key=lambda value: abs(value - 0.1)) != default.dropout
    assert options.items() <= best.items()

    toy_training.epochs_left = 6
    with pytest.raises(KeyboardInterrupt):
        tune(LOG, tmp_path / "broken", 41, verbose=False, **options)
    toy_training.epochs_left = 10**6
    for minutes in (19, 41, 41):
        tune(LOG, tmp_path / "broken", minutes, verbose=False, **options)
    assert trials_in(tmp_path / "broken") == trials
    assert toy_training.now == 2 * 41 * 60


def test_a_paused_trial_goes_on_to_the_scores_of_the_same_run(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    flags = [f"--data={tmp_path}/log.csv", f"--out={tmp_path}/search", "--architecture=bprmf"]
    for epochs in (1, 2):  # Each call has time for one more epoch.
        spent = trials_in(tmp_path / "search")[0].seconds if epochs > 1 else 0
        assert (
            main(["tune", *flags, "--finetune_epochs=2", f"--minutes={(spent + 1e-6) / 60}"]) == 0
        )
        [trial] = trials_in(tmp_path / "search")
        assert len(trial.scores) == epochs
    assert trial.state == "finished"
    assert "--learning_rate=0.003\n" in (tmp_path / "search/best.flags").read_text()
    flags = [f"--flagfile={tmp_path}/search/best.flags", f"--out={tmp_path}/run"]
    assert main(["pretrain", *flags]) == 0
    trainer = Trainer(Run(tmp_path / "run"), Devices(None), make_console(quiet=True))
    trainer.finetune()
    curve = trainer.run.curves()["finetune"]
    assert trial.scores == pytest.approx([epoch["valid_ndcg@10"] for epoch in curve])


def test_the_test_events_make_no_difference(tmp_path):
    histories = ring_histories()
    altered = {user: [*items[:-1], "i00"] for user, items in histories.items()}
    for name, log in {"real": histories, "altered": altered}.items():
        assert tune(log_of(log), tmp_path / name, architecture="pop") == {"architecture": "pop"}
    [real], [other] = trials_in(tmp_path / "real"), trials_in(tmp_path / "altered")
    assert real.score == other.score > 0


def test_other_folders_are_kept(toy_training, tmp_path):
    tune(LOG, tmp_path / "search", 2)
    with pytest.raises(mrt_tf.InputError, match="other data or flags"):
        tune(LOG, tmp_path / "search", 2, seed=1)
    with pytest.raises(mrt_tf.InputError, match="other files"):
        tune(LOG, tmp_path, 2, overwrite=True)
    assert len(trials_in(tmp_path / "search")[0].scores) == 2
    tune(LOG, tmp_path / "search", 1, overwrite=True, seed=1)
    assert len(trials_in(tmp_path / "search")[0].scores) == 1


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_architecture_gets_valid_options_that_it_reads(name):
    config, trials = defaults.check({"architecture": name}), []
    search = Search(config, fixed=["dropout"])
    for _ in range(3):
        trials.append(dataclasses.replace(search.propose(trials), state="finished"))
        dataclasses.replace(config, **trials[-1].options)
    assert "dropout" not in search.space
    assert ("learning_rate" in search.space) == (name not in ("pop", "itemknn"))
    assert ("num_preferences" in search.space) == (name == "mrtransformer")


def test_a_flag_file_reads_back(tmp_path):
    options = {"where": ("a,b>1", "c<2"), "event_types": ('x,"y', "é z"), "ranker": False}
    options |= {"use_titles": True, "learning_rate": 1e-5, "item_column": "# id"}
    (tmp_path / "flags").write_text(flag_file(options | {"catalog": None}), encoding="utf-8")
    read = parse_flags(dataclasses.fields(Config), [f"--flagfile={tmp_path}/flags"])
    assert Config(**read) == Config(**options)
    with pytest.raises(mrt_tf.InputError, match="line break"):
        flag_file({"item_column": "id\n--overwrite"})
