"""Gathers what the report shows of a run."""

from typing import Any

import numpy as np
import pandas as pd

from mrt_tf.data.corpus import Corpus
from mrt_tf.evaluation.report import Example, Ranked, Report
from mrt_tf.evaluation.scorecard import MODEL, Scorecard
from mrt_tf.ranking.scorer import as_tensors
from mrt_tf.runs.results import NETWORK, POPULARITY, Outcome, Results

TOP = 10
NUM_EXAMPLES = 4
EXAMPLE_LENGTH, MAX_EXAMPLE_LENGTH = 8, 20
_GROUP_QUANTILES = (0.2, 0.4, 0.6, 0.8)


def gather_report(results: Results) -> Report:
    run, metrics = results.run, results.metrics()
    sequences, config = run.corpus.sequences, run.config
    test = results.outcomes[metrics["headline"]["split"]]
    evaluator, scorecard = test.evaluator, test.scorecard
    headings = {MODEL: config.architecture, NETWORK: "network alone", POPULARITY: "popularity"}
    if test.ranks[NETWORK] is test.ranks[MODEL]:
        del headings[NETWORK]
    return Report(
        architecture=config.architecture,
        metrics=metrics,
        data={
            "Users": f"{sequences.num_users:,}",
            "Items": f"{sequences.num_items:,}",
            "Events": f"{len(sequences):,}",
            "Median history": f"{np.median(np.diff(sequences.offsets)):g}",
            "Repeats": f"{sequences.repeat_share():.1%}",
            "Test events": f"{test.held_out:,}",
        },
        notes=run.describe(),
        settings=config.values(),
        curves={
            stage: [{k: v for k, v in epoch.items() if k != "seconds"} for epoch in curve]
            for stage, curve in run.curves().items()
            if curve
        },
        splits={
            name: Ranked(
                outcome.evaluator.cases.users,
                outcome.evaluator.rows,
                {heading: outcome.ranks[key] for key, heading in headings.items()},
            )
            for name, outcome in results.outcomes.items()
        },
        breakdowns={
            "By the events in the user's history": _breakdown(
                scorecard, evaluator.cases.history_lengths[evaluator.rows]
            ),
            "By the training events of the wanted item": _breakdown(
                scorecard, scorecard.past.counts()[evaluator.targets]
            ),
        },
        coverage={
            heading: np.count_nonzero(np.unique(test.lists[key].items[:, :TOP]))
            / evaluator.num_items
            for key, heading in headings.items()
        },
        examples=_examples(test, run.corpus),
    )


def _breakdown(scorecard: Scorecard, counts: np.ndarray) -> dict[str, dict[str, Any]]:
    """Up to five groups of similar size, by each wanted item's count. Equal counts share one."""
    groups = np.searchsorted(np.quantile(counts, _GROUP_QUANTILES, method="lower"), counts)
    contests = {}
    for group in np.unique(groups):
        low, high = counts[groups == group].min(), counts[groups == group].max()
        label = f"{low:,}" if low == high else f"{low:,}–{high:,}"
        contests[label] = scorecard.contest(groups == group)
    return contests


def _examples(test: Outcome, corpus: Corpus) -> list[Example]:
    def labels(items: np.ndarray) -> list[str]:
        rows = corpus.describe(
            pd.DataFrame({"item": corpus.sequences.item_ids[items[items > 0] - 1]})
        )
        return [row.get("title") or row["item"] for row in rows.to_dict("records")]

    examples, model, cases = [], test.scorer.model, test.evaluator.cases
    typical = np.argsort(abs(cases.history_lengths - EXAMPLE_LENGTH), kind="stable")
    for row in typical[~pd.Index(cases.users[typical]).duplicated()][:NUM_EXAMPLES]:
        query = test.evaluator.query(np.array([row]))
        if length := min(int(np.count_nonzero(query.items)), model.max_length):
            query, attention = query.newest(length), None
            if model.has_preferences:
                attention = model.preferences(as_tensors(query))[1].numpy()
                attention = attention[0, :, -MAX_EXAMPLE_LENGTH:]
            history, top = query.items[0, -MAX_EXAMPLE_LENGTH:], test.lists[MODEL].items[row, :TOP]
            examples.append(Example(labels(history), labels(top), attention))
    return examples
