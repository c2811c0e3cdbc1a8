"""Gathers what the report shows of a run."""

from typing import Any

import numpy as np
import pandas as pd

from mrt_tf.data.corpus import Corpus
from mrt_tf.evaluation.report import Example, Ranked, Report
from mrt_tf.evaluation.scorecard import MODEL, Scorecard
from mrt_tf.ranking.scorer import as_tensors
from mrt_tf.runs.results import NETWORK, POPULARITY, Outcome, Results
from mrt_tf.serving.explanations import find_reasons
from mrt_tf.serving.predictor import names
from mrt_tf.serving.shelves import Shelver, heading

TOP = 10
NUM_EXAMPLES, SHELF_LENGTH = 4, 4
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
                {label: outcome.ranks[key] for key, label in headings.items()},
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
            label: np.count_nonzero(np.unique(test.lists[key].items[:, :TOP])) / evaluator.num_items
            for key, label in headings.items()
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
        return names(corpus, items[items > 0])

    scorer, cases, exclude_seen = test.scorer, test.evaluator.cases, test.scorecard.exclude_seen
    examples, model = [], scorer.model
    shelver = Shelver(scorer, test.scorecard.past) if model.has_preferences else None
    typical = np.argsort(abs(cases.history_lengths - EXAMPLE_LENGTH), kind="stable")
    for row in typical[~pd.Index(cases.users[typical]).duplicated()][:NUM_EXAMPLES]:
        query, top = test.evaluator.query(np.array([row])), test.lists[MODEL].items[row, :TOP]
        if not (length := min(int(np.count_nonzero(query.items)), model.max_length)):
            continue
        attention, shelves = None, []
        if shelver:
            attention = model.preferences(as_tensors(query.newest(length)))[1].numpy()
            attention = attention[0, :, -MAX_EXAMPLE_LENGTH:]
            for shelf in shelver.shelves(query, exclude_seen, scorer.known):
                items = scorer.best(shelf.query, SHELF_LENGTH, exclude_seen, shelf.allowed)[0]
                shelves.append((heading(labels(shelf.because)), labels(items)))
        found = find_reasons(scorer, query, top[top > 0])
        reasons = [
            "; ".join([source, *(f"after {name}" for name in labels(cause))])
            for source, cause in zip(found.sources, found.causes[:, None], strict=True)
        ]
        history = query.newest(min(length, MAX_EXAMPLE_LENGTH)).items
        examples.append(Example(labels(history), labels(top), attention, reasons, shelves))
    return examples
