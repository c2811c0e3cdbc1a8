"""Times single requests with TensorFlow alone: python -m experiments.bench.latency EXPORT LOG"""

import json
import sys
import time

import numpy as np
import pandas as pd
import tensorflow as tf


def main(export: str, log: str) -> dict[str, float]:
    model = tf.saved_model.load(export)
    serve, k = model.signatures["serving_default"], tf.constant(10)
    events = pd.read_csv(log, dtype=str, nrows=50_000)
    seconds = []
    for history in events.groupby("user")["item"].agg(list)[:600]:
        start = time.perf_counter()
        serve(history=tf.constant([history]), k=k)["items"].numpy()
        seconds.append(time.perf_counter() - start)
    median, p99 = np.percentile(seconds[100:], [50, 99]) * 1000
    return {"median_ms": median, "p99_ms": p99}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
