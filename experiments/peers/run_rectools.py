"""RecTools' SASRec, trained until validation stops rising: python run_rectools.py LOG

Prints JSON. Each epoch's seconds are those of training alone, without its evaluation.
"""

import json
import sys
import time

import numpy as np
import pandas as pd
from pytorch_lightning import seed_everything
from rectools.dataset import Dataset
from rectools.models import SASRecModel

PATIENCE, MAX_EPOCHS = 3, 40


def ndcg(top: pd.DataFrame, targets: pd.DataFrame) -> float:
    hits = top.merge(targets, on=["user_id", "item_id"])
    return float((1 / np.log2(hits["rank"] + 1)).sum() / len(targets))


def main(path: str) -> dict:
    log = pd.read_csv(path).set_axis(["user_id", "item_id"], axis=1)
    log = log.assign(weight=1, datetime=pd.to_datetime(log.index, unit="s"))
    after = log.groupby("user_id").cumcount(ascending=False)
    training, users = Dataset.construct(log[after >= 2]), log.user_id.unique()
    seed_everything(0)
    model = SASRecModel(
        n_factors=64, n_blocks=2, n_heads=2, session_max_len=20, dropout_rate=0.3,
        loss="softmax", lr=3e-3, batch_size=128, epochs=MAX_EPOCHS,
    )  # fmt: skip
    ready_at, histories = time.time(), Dataset.construct(log[after >= 1])
    curve: list[dict] = []
    seconds = []
    while len(curve) < MAX_EPOCHS and not converged([epoch["valid"] for epoch in curve]):
        start = time.perf_counter()
        model.fit_partial(training, min_epochs=1, max_epochs=1)
        trained = time.perf_counter()
        top = model.recommend(users, histories, k=10, filter_viewed=True)
        seconds.append(time.perf_counter() - trained)
        valid = ndcg(model.recommend(users, training, 10, True), log[after == 1])
        test = ndcg(top, log[after == 0])
        curve.append({"seconds": trained - start, "valid": valid, "test": test})
        print(curve[-1], file=sys.stderr)
    return {"ready_at": ready_at, "curve": curve, "recommend_seconds": min(seconds)}


def converged(scores: list[float]) -> bool:
    return len(scores) > PATIENCE and max(scores[-PATIENCE:]) <= max(scores[:-PATIENCE])


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1])))
