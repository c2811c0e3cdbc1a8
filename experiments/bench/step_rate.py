"""Times the training step: python -m experiments.bench.step_rate LOG STAGE OPTIONS_JSON

STAGE is pretrain, finetune, or plain-pretrain or plain-finetune: the same losses on batches padded
to the full length with a full softmax, and with both sequences encoded afresh for every pair.
"""

import itertools
import json
import sys
import time
from typing import Any

import numpy as np

from mrt_tf.data.splits import Part, make_split
from mrt_tf.runs.plan import Plan
from mrt_tf.runtime import start_tensorflow

WARM_UP, SECONDS = 3, 4


def plain_editing_terms(editing: Any, batch: Any, **_: Any) -> dict[str, Any]:
    """Pairs each row with the next."""
    import tensorflow as tf

    from mrt_tf.models.losses import softmax_loss

    network = editing.network
    sides = batch, type(batch)(*(tf.roll(values, 1, axis=0) for values in batch))
    (x, attention), (y, _) = (network.preferences(side.histories, True) for side in sides)
    *edited, regularization = editing.edit(x, y)
    prediction = sum(
        softmax_loss(network, network.pool(preferences), side.targets[:, :1], side.histories, 0)
        for preferences, side in zip(edited, sides, strict=True)
    )
    terms = {"prediction": prediction, "regularization": regularization}
    return terms | network.recommendation_terms(x, attention, batch)


def main(log: str, stage: str, given: dict[str, Any]) -> dict[str, float]:
    start_tensorflow()
    from mrt_tf.models.factory import create_model, model_sizes
    from mrt_tf.runs.stages import make_batches
    from mrt_tf.training.distribution import Devices
    from mrt_tf.training.optimizer import RowwiseAdamW
    from mrt_tf.training.stage import prepare_step

    plain = stage.startswith("plain")
    plan = Plan.read(log, given | ({"num_negatives": 0} if plain else {}))
    config, devices = plan.config, Devices()
    sequences = make_split(plan.corpus.sequences).through(Part.TRAIN)
    model = create_model(config, model_sizes(plan.corpus))
    model.adapt(sequences)
    objective: Any = model
    per_row = 1
    if stage.endswith("pretrain"):
        objective = model.pretraining(config)
        objective.build()
        per_row = 1 if plain else config.num_partners // 2
        if plain:
            objective.loss_terms = lambda batch, **_: plain_editing_terms(objective, batch)
    batches = make_batches(objective, sequences, config, devices)
    if plain:
        batches.widths[:] = config.max_length
    step = prepare_step(objective, batches, lambda: RowwiseAdamW(config, 10_000), devices)
    epoch = batches.epoch(np.random.default_rng(0))
    for batch in itertools.islice(epoch, WARM_UP):
        step(batch)
    start, rows = time.perf_counter(), 0
    for batch in itertools.takewhile(lambda _: time.perf_counter() - start < SECONDS, epoch):
        float(step(batch)["loss"])
        rows += len(batch.users)
    return {"rate": rows * per_row / (time.perf_counter() - start)}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))))
