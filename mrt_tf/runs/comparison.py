"""Several models on the same split and the same negatives."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.console import make_console
from mrt_tf.errors import InputError
from mrt_tf.evaluation.metrics import gains, margin, paired_p_value
from mrt_tf.reading.sources import Source
from mrt_tf.runs.atomic import write_text
from mrt_tf.runs.plan import Plan
from mrt_tf.runs.run import Run, locked
from mrt_tf.runs.workflows import Workflow

_DECIDING = "full_ndcg@10"
_COLUMNS = [(kind, name) for kind in ("full", "sampled") for name in ("ndcg@10", "recall@10")]


def compare(
    events: Source,
    out: str | Path,
    architectures: Sequence[str],
    overwrite: bool = False,
    verbose: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Trains each architecture into `out/NAME`, and writes comparison.csv and comparison.svg.

    Finished models are reused and broken ones resumed. `options` apply to every model. Unless
    they say otherwise, every model that is trained gets the ranker.

    Returns:
        One row a model, best first: test metrics, each with the margin of its 95% interval; the
        paired `p_value` against the best in full NDCG@10; that metric for the network alone;
        `seconds` of training; and the `error` that stopped it, if any.
    """
    if not architectures or isinstance(architectures, str):
        raise InputError("--architectures must list the models to compare.")
    # Every model's input is checked before the first begins.
    givens = {name: _given(name, options) for name in map(str.lower, architectures)}
    first = Plan.read(events, next(iter(givens.values())))
    plans = {name: first.with_options(given) for name, given in givens.items()}
    out = Path(out)
    console = make_console(stderr=True, quiet=not verbose)
    runs, errors = {}, {}
    with locked(out):
        for name, plan in plans.items():
            try:
                Workflow(out / name, console, overwrite).measure(plan)
                runs[name] = Run(out / name)
            except Exception as error:
                errors[name] = str(error) or type(error).__name__
                console.print(f"{name} failed: {errors[name]}")
        if not runs:
            raise InputError(" ".join(f"{name}: {error}" for name, error in errors.items()))
        table = _table(runs)
        write_text(out / "comparison.svg", _chart(table))
        failures = pd.DataFrame({"architecture": list(errors), "error": list(errors.values())})
        table = pd.concat([table, failures], ignore_index=True) if errors else table
        write_text(out / "comparison.csv", table.to_csv(index=False))
    return table


def _given(name: str, options: dict[str, Any]) -> dict[str, Any]:
    only_counts = name in ARCHITECTURES and not ARCHITECTURES[name].reads
    return ({} if only_counts else {"ranker": True}) | options | {"architecture": name}


def _table(runs: dict[str, Run]) -> pd.DataFrame:
    rows, deciding = [], {}
    for name, run in runs.items():
        split = "test_refit" if run.config.refit_on_validation else "test"
        ranks = run.ranks(split)
        row: dict[str, Any] = {"architecture": name, "split": split}
        for kind, metric in _COLUMNS:
            values = gains(ranks[kind], metric, ranks.get("cases"))
            row[f"{kind}_{metric}"] = values.mean()
            row[f"{kind}_{metric}_margin"] = margin(values, ranks["users"])
        deciding[name] = gains(ranks["full"], "ndcg@10", ranks.get("cases"))
        alone = gains(ranks.get("network", ranks["full"]), "ndcg@10", ranks.get("cases")).mean()
        rows.append(row | {"seconds": run.training_seconds(), "network_ndcg@10": alone})
    table = pd.DataFrame(rows).sort_values(_DECIDING, ascending=False, ignore_index=True)
    best, *others = (deciding[name] for name in table["architecture"])
    p_values = [paired_p_value(values, best, ranks["users"]) for values in others]
    return table.assign(p_value=[np.nan, *p_values], error="")


def _chart(table: pd.DataFrame) -> str:
    from mrt_tf.evaluation.charts import comparison_chart

    columns = table[["architecture", _DECIDING, f"{_DECIDING}_margin", "seconds"]]
    return comparison_chart(list(columns.itertuples(index=False, name=None)), "full NDCG@10")
