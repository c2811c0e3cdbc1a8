"""RecBole's SASRec: python run_recbole.py LOG. Prints JSON with its training rate."""

import itertools
import json
import sys
import time
from pathlib import Path

import pandas as pd
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.model.sequential_recommender import SASRec

WARM_UP, STEPS = 3, 30


def main(path: str) -> dict:
    log = pd.read_csv(path).set_axis(["user_id:token", "item_id:token"], axis=1)
    Path("dataset/log").mkdir(parents=True)
    log.to_csv("dataset/log/log.inter", sep="\t", index_label="timestamp:float")
    settings = {
        "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
        "train_batch_size": 512,
        "train_neg_sample_args": None,
        "use_gpu": False,
    }
    config = Config(model="SASRec", dataset="log", config_dict=settings)
    training = data_preparation(config, create_dataset(config))[0]
    model = SASRec(config, training.dataset).train()
    optimizer = torch.optim.Adam(model.parameters())
    ends = []
    for batch in itertools.islice(training, WARM_UP + STEPS):
        optimizer.zero_grad()
        model.calculate_loss(batch).backward()
        optimizer.step()
        ends.append(time.perf_counter())
    return {"examples_per_second": 512 * STEPS / (ends[-1] - ends[WARM_UP - 1])}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv.pop())))
