"""Turning the options that a user gave into a full configuration."""

from collections.abc import Mapping
from typing import Any

from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.config import Config
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError

MAX_REPEAT_SHARE = 0.2
SAMPLED_SOFTMAX_FROM = 3_000
ROW_UPDATES_FROM = 100_000


def check(given: Mapping[str, Any]) -> Config:
    """Checks the options and adds the architecture's defaults, before any data is read."""
    name = Config.parse({"architecture": given.get("architecture", Config.architecture)})
    return Config.parse({**ARCHITECTURES[name.architecture].defaults, **given})


def resolve(given: Mapping[str, Any], corpus: Corpus, training: Sequences) -> Config:
    """The user's options win over the data's rules, which win over the architecture's defaults."""
    config = check(given)
    if corpus.categories is None and (
        config.use_categories or ARCHITECTURES[config.architecture].needs_categories
    ):
        raise InputError(
            f"{config.architecture} needs item categories here. Give --catalog a file with an "
            "item column and a category column."
        )
    return Config(**{**config.values(), **_from_data(config, corpus, training), **given})


def _from_data(config: Config, corpus: Corpus, training: Sequences) -> dict[str, Any]:
    rules: dict[str, Any] = {
        "exclude_seen": training.repeat_share() <= MAX_REPEAT_SHARE,
        "num_negatives": 512 if training.num_items >= SAMPLED_SOFTMAX_FROM else 0,
        "row_updates": training.num_items >= ROW_UPDATES_FROM,
        # What production would have had on that date includes the newest events before it.
        "refit_on_validation": config.split_date is not None,
    }
    return rules


def explain_choices(config: Config, corpus: Corpus, training: Sequences) -> list[str]:
    """Sentences for the start of a run and for its report."""
    seen = "left out of" if config.exclude_seen else "allowed in"
    split = (
        f"Testing on the events from {config.split_date} on; the newest before it validate."
        if config.split_date
        else "Testing on each user's last event, and validating on the one before it."
    )
    repeats = f"{training.repeat_share():.1%} of the training events are repeats"
    notes = [split, f"Seen items are {seen} recommendations ({repeats})."]
    if corpus.catalog is not None:
        notes.append(f"The catalogue lists {corpus.listed_items():,} of the items.")
    return notes
