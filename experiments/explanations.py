"""Do explanations find the demo's planted interests? python -m experiments.explanations RUN"""

import sys

import numpy as np
import pandas as pd

import mrt_tf
from experiments.documents import RESULTS
from mrt_tf.data import demo
from mrt_tf.runs.atomic import write_json

USERS = 200


def main(run: str) -> dict[str, float]:
    model, category = mrt_tf.load(run), demo.catalog().set_index("item").category
    histories = demo.events().sort_values("time").groupby("user").item.agg(list)[:USERS]
    interests, rows = demo.interests(), []
    for user, history in histories.items():
        for row in model.explain(history, k=10).itertuples():
            same = category[history] == row.category
            rows.append(
                {
                    "recommendation_in_a_planted_interest": row.category in interests[user],
                    "first_reason_in_its_category": category[row.because[0]] == row.category,
                    "any_reason_in_its_category": row.category in set(category[row.because]),
                    "a_random_history_item_in_its_category": same.mean(),
                    "the_newest_item_in_its_category": same.iloc[-1],
                    "three_random_items_reach_its_category": 1
                    - np.prod([max(0, (~same).sum() - n) / (len(same) - n) for n in range(3)]),
                }
            )
    return pd.DataFrame(rows).mean().to_dict()


if __name__ == "__main__":
    write_json(RESULTS / "explanations.json", figures := main(sys.argv[1]))
    print(pd.Series(figures).to_string())
