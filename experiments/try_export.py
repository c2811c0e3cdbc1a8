"""Asks the demo's SavedModel as a server would, and then its run for shelves and explanations."""

import os
import sys
from pathlib import Path

NEW_YEAR, DAY = 1_735_689_600, 86_400  # The demo's log ends as 2025 begins.

HISTORIES = [
    ["tent", "sleeping-bag"],
    ["espresso-machine", "coffee-grinder"],
    ["tent", "espresso-machine", "yoga-mat"],
]
# Each history has items, and how many days ago they were bought.
TIMED = {
    "a new visitor, at the end of December": [],
    "a parent who buys diapers every four weeks, and is due": [
        ("crib", 90),
        ("diapers", 84),
        ("diapers", 56),
        ("baby-bottles", 40),
        ("diapers", 28),
    ],
}
NOVELTIES = ["camp-heater", "espresso-glasses"]
MIXED = ["tent", "espresso-machine", "camp-stove", "yoga-mat", "coffee-grinder"]


def main(export: str) -> None:
    import tensorflow as tf

    signatures = tf.saved_model.load(export).signatures

    def show(caption: str, signature: str, history: list[str], **inputs: tf.Tensor) -> None:
        answer = signatures[signature](history=tf.constant([history]), k=tf.constant(5), **inputs)
        items = ", ".join(item.decode() for item in answer["items"].numpy()[0] if item)
        print(f"  {caption}\n    -> {items}")

    def filters(allow: list[str]) -> dict[str, tf.Tensor]:
        ids = {"allow": tf.constant(allow, tf.string), "deny": tf.constant([], tf.string)}
        return ids | {"exclude_seen": tf.constant(False)}

    print(f"\nRecommendations for the synthetic shop, from {export}:")
    for history in HISTORIES:
        show(f"after {', '.join(history)}", "serving_default", history)
    for caption, events in TIMED.items():
        items = [item for item, _ in events] or [""]
        times = tf.constant([[NEW_YEAR - days * DAY for _, days in events] or [0]], tf.int64)
        now = tf.constant([NEW_YEAR], tf.int64)
        show(caption, "timed", items, times=times, now=now, **filters([]))
    print("Among the new items (nobody has bought espresso-glasses yet):")
    for history in HISTORIES[:2]:
        show(f"after {', '.join(history)}", "filtered", history, **filters(NOVELTIES))


def show_interests(run: Path) -> None:
    import mrt_tf

    model = mrt_tf.load(run)
    print(f"\nShelves after {', '.join(MIXED)}:")
    for heading, rows in model.shelves(MIXED, k=5).groupby("heading", sort=False):
        print(f"  {heading}\n    -> {', '.join(rows['item'])}")
    print("The best five after the same history, and what each score would miss most:")
    for row in model.explain(MIXED, k=5).itertuples():
        print(f"  {row.item}: the source {row.source!r}, and {row.cause or 'no item'}")


if __name__ == "__main__":
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
    main(sys.argv[1])
    show_interests(Path(sys.argv[1]).parents[1])
