"""Metrics as a terminal table."""

from typing import Any

from rich.console import Console

from mrt_tf.console import make_table
from mrt_tf.evaluation.metrics import METRICS

SPLITS = ("valid", "test", "test_refit")


def print_metrics(metrics: dict[str, Any], console: Console) -> None:
    """Prints a table for each kind of candidates, with popularity beside the model."""
    protocol = metrics["protocol"]
    splits = [split for split in SPLITS if split in metrics]
    for kind in ("sampled", "full") if splits else ():
        columns = {split: metrics[split][kind] for split in splits}
        columns[f"popularity ({splits[-1]})"] = metrics["popularity"][splits[-1]][kind]
        rows = ([name, *(column[name] for column in columns.values())] for name in METRICS)
        console.print(f"\nRanked {protocol[kind]} ({protocol['split']}):")
        console.print(make_table([kind, *columns], rows))
    for split in splits:
        ranked, held_out = protocol["ranked_events"][split], protocol["held_out_events"][split]
        if ranked < held_out:
            console.print(f"{split} is a fixed sample of {ranked:,} of {held_out:,} events.")
