"""Gathers what the report shows of a run."""

import numpy as np
import pandas as pd
import tensorflow as tf

from mrt_tf.data.corpus import Corpus
from mrt_tf.data.splits import Part
from mrt_tf.evaluation.ranks import Evaluator, ScoreFunction
from mrt_tf.evaluation.report import Example, Report
from mrt_tf.ranking.scorer import best_items
from mrt_tf.runs.results import Outcome, Results
from mrt_tf.runtime import in_lanes

TOP = 10
NUM_EXAMPLES = 4
EXAMPLE_LENGTH = 8


def gather_report(results: Results) -> Report:
    run, outcomes, test = results.run, results.outcomes, results.outcomes["test"]
    sequences, config = run.corpus.sequences, run.config
    counts = np.pad(run.split.through(Part.TRAIN).counts(), (0, sequences.num_items))
    scorers: dict[str, ScoreFunction] = {
        config.architecture: test.scorer,
        "popularity": test.popularity(),
    }
    tops = {name: _top_items(test.evaluator, score) for name, score in scorers.items()}
    return Report(
        architecture=config.architecture,
        data={
            "Users": f"{sequences.num_users:,}",
            "Items": f"{sequences.num_items:,}",
            "Events": f"{len(sequences):,}",
            "Median history": f"{np.median(np.diff(sequences.offsets)):g}",
            "Repeats": f"{sequences.repeat_share():.1%}",
            "Test events": f"{len(test.evaluator):,}",
        },
        notes=run.describe(),
        settings=config.values(),
        curves={
            stage: [{k: v for k, v in epoch.items() if k != "seconds"} for epoch in curve]
            for stage, curve in run.curves().items()
            if curve
        },
        ranks={name: outcome.ranks for name, outcome in outcomes.items()},
        popularity_ranks={name: outcome.popularity_ranks for name, outcome in outcomes.items()},
        users={name: outcome.evaluator.users for name, outcome in outcomes.items()},
        history_lengths=test.evaluator.history_lengths,
        target_counts=counts[test.evaluator.targets],
        coverage={
            name: np.count_nonzero(np.unique(top)) / test.evaluator.num_items
            for name, top in tops.items()
        },
        examples=_examples(test, tops[config.architecture], run.corpus),
    )


def _top_items(evaluator: Evaluator, score: ScoreFunction) -> np.ndarray:
    top = np.zeros((len(evaluator), min(TOP, evaluator.num_items)), np.int32)

    def fill(chunk: tuple[np.ndarray, np.ndarray]) -> None:
        rows, histories = chunk
        banned = [np.column_stack([np.arange(len(rows)), np.zeros_like(rows)])]
        if evaluator.exclude_seen:
            banned.append(np.column_stack(evaluator.seen(rows)))
        top[rows] = best_items(score(histories), np.concatenate(banned), top.shape[1])[0]

    list(in_lanes(fill, evaluator.chunks()))
    return top


def _examples(test: Outcome, top: np.ndarray, corpus: Corpus) -> list[Example]:
    def labels(items: np.ndarray) -> list[str]:
        rows = corpus.describe(
            pd.DataFrame({"item": corpus.sequences.item_ids[items[items > 0] - 1]})
        )
        return [row.get("title") or row["item"] for row in rows.to_dict("records")]

    examples, lengths = [], test.evaluator.history_lengths
    for row in np.argsort(abs(lengths - EXAMPLE_LENGTH), kind="stable")[:NUM_EXAMPLES]:
        if lengths[row]:
            history = test.evaluator.histories(np.array([row]))
            model, attention = test.scorer.model, None
            if model.has_preferences:
                attention = model.preferences(tf.constant(history))[1].numpy()[0, :, -20:]
            examples.append(Example(labels(history[0, -20:]), labels(top[row]), attention))
    return examples
