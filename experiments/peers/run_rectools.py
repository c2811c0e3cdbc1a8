"""RecTools' SASRec: python run_rectools.py LOG EPOCHS [tune]. Prints JSON.

With `tune` it validates after every epoch. Without, it trains once, notes the time, reads the
test metric and times `recommend`.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from pytorch_lightning import seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel


def ndcg(top: pd.DataFrame, targets: pd.DataFrame) -> float:
    hits = top.merge(targets, on=["user_id", "item_id"])
    return float((1 / np.log2(hits["rank"] + 1)).sum() / len(targets))


def main(path: str, epochs: int, tune: bool) -> dict:
    log = pd.read_csv(path).set_axis(["user_id", "item_id"], axis=1)
    log = log.assign(weight=1, datetime=pd.to_datetime(log.index, unit="s"))
    after = log.groupby("user_id").cumcount(ascending=False)
    training, users = Dataset.construct(log[after >= 2]), log.user_id.unique()
    seed_everything(0)
    model = SASRecModel(
        n_factors=64, n_blocks=2, n_heads=2, session_max_len=20, dropout_rate=0.3,
        loss="softmax", lr=3e-3, batch_size=128, epochs=epochs,
    )  # fmt: skip
    if tune:
        curve = []
        for _ in range(epochs):
            model.fit_partial(training, min_epochs=1, max_epochs=1)
            curve.append(ndcg(model.recommend(users, training, 10, True), log[after == 1]))
        return {"valid_curve": curve}
    model.fit(training)
    trained_at, histories, seconds = time.time(), Dataset.construct(log[after >= 1]), []
    for _ in range(3):
        start = time.perf_counter()
        top = model.recommend(users, histories, k=10, filter_viewed=True)
        seconds.append(time.perf_counter() - start)
    test = ndcg(top, log[after == 0])
    return {"trained_at": trained_at, "test": test, "recommend_seconds": min(seconds)}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], int(sys.argv[2]), tune=len(sys.argv) > 3)))
