"""A stage's network, stored weight by weight under each one's name."""

from collections.abc import Mapping, Sequence

import numpy as np

from mrt_tf.models import NextItemModel
from mrt_tf.models.factory import create_model, model_sizes, seeded
from mrt_tf.models.naming import assign_weights, named_weights
from mrt_tf.runs import migrations
from mrt_tf.runs.arrays import read_arrays, write_arrays
from mrt_tf.runs.run import Run


def save_model(
    model: NextItemModel,
    run: Run,
    stage: str,
    curve: Sequence[Mapping[str, float]],
    ranking: Mapping[str, np.ndarray],
) -> None:
    notes = {"sizes": model.sizes(), "curve": curve}
    write_arrays(run.weights(stage), notes, network=named_weights(model), ranking=ranking)


def stored_weights(model: NextItemModel, run: Run, stage: str) -> dict[str, np.ndarray]:
    path = run.weights(stage)
    return read_arrays(path, "network") or migrations.name_weights(path, list(named_weights(model)))


def load_model(run: Run, stage: str) -> NextItemModel:
    with seeded(stage):
        model = create_model(run.config, model_sizes(run.corpus_of(stage)))
    assign_weights(model, stored_weights(model, run, stage))
    return model
