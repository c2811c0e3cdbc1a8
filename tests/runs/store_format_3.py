"""Writes format-3-models.zip. Run it with commit 10a9009 on the path, not with this tree.

git archive 10a9009 | tar -x -C OLD; PYTHONPATH=OLD python tests/runs/store_format_3.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mrt_tf
from mrt_tf.architectures import ARCHITECTURES
from tests.helpers import log_of, ring_histories

HISTORIES = [["i03", "i04"], ["i11", "i17", "i18", "i19"], []]
NUMBERS = np.array([[0, 1, 2], [2, 3, 4], [0, 0, 5], [3, 4, 5]])
SMALL = {"hidden_size": 8, "num_layers": 1, "max_length": 6, "batch_size": 32}
SHORT = {"pretrain_epochs": 1, "finetune_epochs": 2, "refit_epochs": 1}


def store_runs(folder):
    items = [f"i{item:02}" for item in range(20)]
    catalog = pd.DataFrame({"item": items, "category": np.arange(20) // 5})
    runs = {name: {"architecture": name} for name in ARCHITECTURES}
    runs["by-date"] = {"split_date": "5", "use_categories": True, "decoder": "dot"}
    answers = {}
    for name, options in runs.items():
        histories = ring_histories() | ({"late": [*items[:6], "z"]} if name == "by-date" else {})
        model = mrt_tf.Recommender(verbose=False, catalog=catalog, **SMALL, **SHORT, **options)
        model.fit(log_of(histories), folder / name)
        answers[name] = model.recommend(HISTORIES, k=5)[["item", "score"]].to_dict("list")
        for unread in ("export", "logs"):
            shutil.rmtree(folder / name / unread, ignore_errors=True)
        (folder / name / "report.html").unlink()
    return answers


def store_keras_files(folder):
    import keras

    network = mrt_tf.MrTransformer(6, hidden_size=8, num_layers=1, transition_memory=True)
    editing = mrt_tf.PreferenceEditingModel(network, num_partners=2)
    for name, model in {"editing": editing, "network": network}.items():
        model.compile(optimizer=keras.optimizers.AdamW(0.05))
        model.fit(NUMBERS, np.array([3, 5, 6, 6]), verbose=0)
        model.save(folder / f"{name}.keras")
        np.save(folder / f"{name}.npy", model(NUMBERS))
    inputs = keras.Input((5, 8)), keras.Input((5,), dtype="bool")
    encoded = mrt_tf.layers.MaskedEncoder(2)(*inputs)
    layers = keras.Model(inputs, mrt_tf.layers.PreferenceIdentification(2)(encoded, inputs[1])[0])
    layers.save(folder / "layers.keras")
    np.save(folder / "layers.npy", layers([np.eye(5, 8)[None], np.ones((1, 5), bool)]))


if __name__ == "__main__":
    assert mrt_tf.__version__ == "0.3.1"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "answers.json").write_text(json.dumps(store_runs(Path(scratch))))
        store_keras_files(Path(scratch))
        shutil.make_archive(str(Path(__file__).with_name("format-3-models")), "zip", scratch)
