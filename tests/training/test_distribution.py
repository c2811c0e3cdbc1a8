import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

from mrt_tf.runs.arrays import read_arrays
from mrt_tf.runs.run import Run
from mrt_tf.training.distribution import Devices
from tests.training.distributed_run import OPTIONS, train

SCRIPT = [sys.executable, "-m", "tests.training.distributed_run"]


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    train(folder, OPTIONS)
    return Run(folder)


def assert_matches(folder, single):
    run = Run(folder / "exact")
    ours, theirs = (read_arrays(r.weights("finetune"), "network") for r in (run, single))
    assert ours
    for name, weight in ours.items():
        np.testing.assert_allclose(weight, theirs[name], atol=2e-4)
    losses = ([epoch["loss"] for epoch in r.curves()["finetune"]] for r in (run, single))
    np.testing.assert_allclose(*losses, rtol=1e-4)
    assert 0 < Run(folder / "sampled").curves()["pretrain"][0]["prediction"] < 20


def test_mirrored_devices_match_one(single, tmp_path):
    job = subprocess.run([*SCRIPT, tmp_path, "2"], capture_output=True, text=True, timeout=300)
    assert "2 replicas (MirroredStrategy)" in job.stdout, job.stderr
    assert_matches(tmp_path, single)


def test_two_workers_match_one_and_only_the_chief_writes(single, tmp_path):
    # TensorFlow's workers listen on every interface, so they get a network with only loopback.
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "ip link set lo up"]).returncode:
        pytest.skip("needs a network namespace (unshare and ip)")
    cluster = {"worker": ["127.0.0.1:23451", "127.0.0.1:23452"]}
    chief, other = (
        "TF_CONFIG="
        + shlex.quote(json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}))
        + f" timeout 240 {shlex.join([*SCRIPT, str(tmp_path / name), '1'])}"
        for index, name in enumerate(["chief", "other"])
    )
    script = f"ip link set lo up; {other} & {chief}; wait"
    job = subprocess.run([*isolated, script], capture_output=True, text=True)
    assert job.stdout.count("2 replicas (CollectiveAllReduceStrategy)") == 4, job.stderr
    assert_matches(tmp_path / "chief", single)
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize("present", [False, True])
def test_a_gpu_that_is_present_and_unused_is_reported(present, monkeypatch):
    monkeypatch.setattr("mrt_tf.training.distribution._has_nvidia_card", lambda: present)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices = Devices()
    devices.gpus = []
    assert ("cannot use" in devices.describe()) == present


@pytest.mark.parametrize(
    ("cores", "batch_size", "lanes"), [(1, 1024, 1), (8, 1024, 8), (8, 200, 2)]
)
def test_lanes_follow_the_usable_cores(cores, batch_size, lanes, monkeypatch):
    monkeypatch.setattr("mrt_tf.training.distribution.usable_cores", lambda: cores)
    devices = Devices()
    devices.gpus = []
    assert devices.lanes(batch_size) == lanes
