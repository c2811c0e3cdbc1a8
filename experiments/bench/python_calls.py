"""Times a loaded model's methods: python -m experiments.bench.python_calls RUN LOG"""

import json
import sys
import timeit
from collections.abc import Callable

import mrt_tf


def main(run: str, log: str) -> dict[str, float]:
    model = mrt_tf.load(run, verbose=False)
    history = model.items[:5].tolist()
    calls: dict[str, Callable[[], object]] = {
        "recommend one": lambda: model.recommend([history]),
        "recommend all": lambda: model.recommend(log),
        "explain": lambda: model.explain(history),
        "similar": lambda: model.similar(history[0]),
    }
    seconds = {name: min(timeit.repeat(call, number=1, repeat=2)) for name, call in calls.items()}
    return seconds | {"evaluate": timeit.timeit(model.evaluate, number=1)}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
