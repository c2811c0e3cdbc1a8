"""Asks the demo's SavedModel for recommendations, as a server would: with TensorFlow alone."""

import os
import sys

HISTORIES = [
    ["tent", "sleeping-bag"],
    ["espresso-machine", "coffee-grinder"],
    ["tent", "espresso-machine", "yoga-mat"],
]


def main(export: str) -> None:
    import tensorflow as tf

    model = tf.saved_model.load(export)
    print(f"\nRecommendations for the synthetic shop, from {export}:")
    for history in HISTORIES:
        answer = model.signatures["serving_default"](
            history=tf.constant([history]), k=tf.constant(5)
        )
        items = ", ".join(item.decode() for item in answer["items"].numpy()[0])
        print(f"  after {', '.join(history)}\n    -> {items}")


if __name__ == "__main__":
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
    main(sys.argv[1])
