"""Promises about training: no leak, the same result however it is interrupted, safe folders."""

import errno
import json
import shutil
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from mrt_tf import InputError
from mrt_tf.config import TrainingOptions
from mrt_tf.console import make_console
from mrt_tf.runs.arrays import read_arrays, read_notes
from mrt_tf.runs.checkpoints import StageFiles
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.run import Run, locked
from mrt_tf.runs.workflows import Workflow
from mrt_tf.training import stage
from mrt_tf.training.optimizer import RowwiseAdamW
from tests.helpers import QUICK, log_of, ring_histories

HISTORIES = ring_histories()
OPTIONS = {**QUICK, "finetune_epochs": 4, "patience": 2}


def workflow(folder, **kwargs):
    return Workflow(folder, make_console(quiet=True), **kwargs)


def measure(folder, histories=HISTORIES, **options):
    workflow(folder).measure(Plan.read(log_of(histories), OPTIONS | options))
    return Run(folder)


def assert_same_training(run, other):
    for name in ("pretrain", "finetune"):
        ours, theirs = (read_arrays(r.weights(name), "network") for r in (run, other))
        assert ours
        np.testing.assert_equal(ours, theirs)
        curves = ([{**epoch, "seconds": 0} for epoch in r.curves()[name]] for r in (run, other))
        assert next(curves) == next(curves)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return measure(tmp_path_factory.mktemp("unbroken"))


def test_swapping_test_items_between_users_changes_no_weight(unbroken, tmp_path):
    lasts = np.roll([items[-1] for items in HISTORIES.values()], 1)
    swapped = {
        user: [*items[:-1], last]
        for (user, items), last in zip(HISTORIES.items(), lasts, strict=True)
    }
    run = measure(tmp_path, swapped)
    assert run.record["fingerprint"] != unbroken.record["fingerprint"]
    assert_same_training(run, unbroken)


def test_the_best_epoch_is_kept_and_patience_ends_the_stage(tmp_path, monkeypatch):
    scores, weights = iter([0.1, 0.5, 0.3, 0.4, 0.9]), []

    def validate(scorer):
        weights.append(scorer.model.items.embeddings.numpy())
        return next(scores)

    monkeypatch.setattr("mrt_tf.runs.stages.validation", lambda *_: validate)
    run = measure(tmp_path, architecture="bprmf", finetune_epochs=9)
    assert len(run.curves()["finetune"]) == 4
    kept = read_arrays(run.weights("finetune"), "network")["items/embeddings"]
    np.testing.assert_array_equal(kept, weights[1])
    assert not np.array_equal(weights[1], weights[3])
    assert list(run.logs("finetune").glob("events.out.tfevents.*"))


def test_a_killed_run_resumes_in_a_new_process_and_ends_the_same(unbroken, tmp_path):
    log_of(HISTORIES).to_csv(tmp_path / "log.csv", index=False)
    flags = [f"--{name}={value}" for name, value in OPTIONS.items()]
    command = ["train", f"--data={tmp_path}/log.csv", f"--out={tmp_path}/run", *flags]
    with subprocess.Popen(
        [sys.executable, "-m", "mrt_tf", *command], stdout=subprocess.PIPE
    ) as job:
        next(line for line in job.stdout if line.startswith(b"finetune 1/4"))
        job.kill()
    assert not (tmp_path / "run/export").exists()
    assert_same_training(measure(tmp_path / "run"), unbroken)


def test_a_full_disk_loses_one_epoch(unbroken, tmp_path, monkeypatch):
    savez = np.savez

    def failing(path, **arrays):
        if "finetune" in path.name and len(json.loads(arrays["notes"])["curve"]) == 3:
            path.write_bytes(b"half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        savez(path, **arrays)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(np, "savez", failing)
        measure(tmp_path)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == ["finetune.npz"]
    assert len(read_notes(Run(tmp_path).checkpoint("finetune"))["curve"]) == 2
    pretrained = Run(tmp_path).weights("pretrain").stat().st_mtime_ns
    workflow(tmp_path, overwrite=True).measure(Plan.read(log_of(HISTORIES), OPTIONS))
    assert Run(tmp_path).weights("pretrain").stat().st_mtime_ns == pretrained
    assert_same_training(Run(tmp_path), unbroken)


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_good_weights(tmp_path, monkeypatch):
    log = stage.Stage._print

    def poison(self, curve):
        log(self, curve)
        table = self.step.objective.items.embeddings
        table.assign(table * np.nan)

    monkeypatch.setattr(stage.Stage, "_print", poison)
    with pytest.raises(InputError, match="finite in epoch 2"):
        measure(tmp_path, architecture="bprmf")
    assert np.isfinite(StageFiles(Run(tmp_path), "finetune").load().best["items/embeddings"]).all()


def test_changed_data_or_settings_are_never_resumed(unbroken):
    with pytest.raises(InputError, match="--seed was 0, now 1"):
        measure(unbroken.path, seed=1)
    with pytest.raises(InputError, match="data has changed"):
        measure(unbroken.path, ring_histories(seed=1))


def test_two_runs_cannot_share_a_folder(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="Another run"):
        measure(tmp_path)


def test_overwriting_spares_folders_and_files_that_are_not_ours(unbroken, tmp_path):
    plan = Plan.read(log_of(HISTORIES), {"architecture": "pop"})
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(InputError, match="not a run folder"):
        workflow(tmp_path, overwrite=True).measure(plan)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]
    shutil.copytree(unbroken.path, tmp_path, dirs_exist_ok=True)
    workflow(tmp_path, overwrite=True).measure(plan)
    assert Run(tmp_path).config.architecture == "pop"
    assert (tmp_path / "thesis.tex").read_text() == "mine"


def test_a_rare_mask_in_batches_of_one_gives_finite_weights(tmp_path):
    histories = dict.fromkeys("pqrs", "abcd")
    options = {"architecture": "bert4rec", "mask_rate": 0.01, "batch_size": 1, "ignore_seen": False}
    run = measure(tmp_path, histories, **options)
    assert all(
        np.isfinite(w).all() for w in read_arrays(run.weights("finetune"), "network").values()
    )
    assert all(epoch["loss"] > 0 for epoch in run.curves()["finetune"])


def test_a_catalogue_of_three_items_needs_no_hundred_negatives(tmp_path):
    run = measure(tmp_path, {"u": "ABCAB"}, architecture="sasrec", item_loss="binary")
    assert run.ranks("test")["sampled"].tolist() == [1]


@pytest.mark.parametrize("row_updates", [False, True])
def test_the_optimiser_is_adamw(row_updates):
    options = TrainingOptions(
        learning_rate=0.1, weight_decay=0.5, warmup_share=0, clip_value=5, row_updates=row_updates
    )
    table = keras.Variable(np.ones((3, 2), "float32"))
    optimizer = RowwiseAdamW(options)
    optimizer.restart(options.learning_rate, steps=2)
    expected, mean, square = np.ones(2), 0, 0
    for step, (rate, values) in enumerate(
        [(0.1, [[1.0, 4], [2, 4]]), (0.05, [[-1.0, 0], [0, 1]])], 1
    ):
        gradient = tf.IndexedSlices(tf.constant(values), tf.constant([1, 1]), tf.constant([3, 2]))
        optimizer.apply([gradient], [table])
        total = np.clip(np.sum(values, axis=0), -5, 5)
        mean, square = 0.9 * mean + 0.1 * total, 0.999 * square + 0.001 * total**2
        move = mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
        expected = expected * (1 - rate * 0.5) - rate * move
    np.testing.assert_allclose(table.numpy()[1], expected, 1e-4)
    np.testing.assert_allclose(table.numpy()[[0, 2]], 1 if row_updates else 0.95 * 0.975, 1e-6)


def test_item_biases_do_not_decay():
    biases, optimizer = keras.Variable(np.ones((3, 1), "float32")), RowwiseAdamW(TrainingOptions())
    optimizer.restart(0.1, steps=2)
    optimizer.apply([tf.zeros((3, 1))], [biases])
    np.testing.assert_array_equal(biases, 1)
