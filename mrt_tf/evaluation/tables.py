"""Metrics in words and in a terminal's tables."""

from typing import Any

from rich.console import Console

from mrt_tf.console import make_table
from mrt_tf.evaluation.metrics import MAIN_METRIC, METRICS

SPLITS = ("valid", "test", "test_refit")
GROUPS = {
    "repeats": "Repeats",
    "new_to_user": "New to the user",
    "new_items": "New items",
    "newcomers": "Newcomers",
}


def verdict(summary: dict[str, Any]) -> str:
    """Says who won a `Scorecard.summary`, the winner first."""
    model, rule, name = summary["model"], summary["rule"], summary["rule_name"]
    if name is None:
        return f"The model scores NDCG@10 {model:.4f}, and no simple rule scores at all."
    if rule > model:
        text = f"A simple rule wins: NDCG@10 {rule:.4f} for {name}, and {model:.4f} for the model."
    else:
        text = (
            f"The model scores NDCG@10 {model:.4f}, {model / rule:.2f} times the best simple rule "
            f"({rule:.4f} for {name})."
        )
    if summary["lead_margin"] is None or abs(model - rule) <= summary["lead_margin"]:
        text += " The difference could be chance."
    return text


def basis(metrics: dict[str, Any]) -> str:
    """Says what the headline was measured on, and whether production would have got it."""
    protocol, split = metrics["protocol"], metrics["headline"]["split"]
    where = f"Measured on {split} ({protocol['split']}), over the whole catalogue"
    if split == "valid":
        return f"{where}. It leans high: these events chose the weights."
    if not protocol["by_date"]:
        return f"{where}. Only a split by date shows what production would get."
    if split == "test" and "valid" in metrics:
        return f"{where}. Production would also have learned the validation events."
    return f"{where}: what a model trained until then would have got in production."


def print_scorecard(summary: dict[str, Any], console: Console) -> None:
    """Prints the verdict on a `Scorecard.summary`, and its figures for each kind of case."""
    console.print(f"\n{verdict(summary)}\n")
    groups = {"All": summary} | {GROUPS[name]: group for name, group in summary["groups"].items()}
    rows = (
        [name, f"{group['cases']:,}", group["model"], group["rule"], group["rule_name"] or ""]
        for name, group in groups.items()
    )
    console.print(make_table(["NDCG@10", "cases", "model", "best rule", ""], rows))


def print_metrics(metrics: dict[str, Any], console: Console) -> None:
    """Prints the headline, what the sources add, and then every metric of every split."""
    if "headline" not in metrics:
        return
    protocol, headline = metrics["protocol"], metrics["headline"]
    print_scorecard(headline, console)
    console.print(f"\n{basis(metrics)}")
    network = metrics["network"][headline["split"]]["full"][MAIN_METRIC]
    if network != headline["model"]:
        console.print(f"The network alone scores {network:.4f}.")
    if adds := [f"{name} {gain:+.4f}" for name, gain in headline["sources"].items()]:
        console.print(f"What each source adds to the others: {', '.join(adds)}.")
    splits = [split for split in SPLITS if split in metrics]
    # Sampled figures serve only to compare with papers, which do not split by date.
    for kind in ("full",) if protocol["by_date"] else ("sampled", "full"):
        columns = {split: metrics[split][kind] for split in splits}
        columns[f"popularity ({splits[-1]})"] = metrics["popularity"][splits[-1]][kind]
        rows = ([name, *(column[name] for column in columns.values())] for name in METRICS)
        console.print(f"\nRanked {protocol[kind]} ({protocol['split']}):")
        console.print(make_table([kind, *columns], rows))
    for split in splits:
        ranked, held_out = protocol["ranked_events"][split], protocol["held_out_events"][split]
        if ranked < held_out:
            console.print(f"{split} is a fixed sample of {ranked:,} of {held_out:,} events.")
