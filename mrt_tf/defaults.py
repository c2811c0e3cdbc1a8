"""Turning the options that a user gave into a full configuration."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.config import Config
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError

MAX_REPEAT_SHARE = 0.2
SAMPLED_SOFTMAX_FROM = 3_000
LARGE_CATALOGUE_FROM = 100_000
# Fewer items gain nothing from wide vectors; for more, they cost too much memory and latency.
WIDE_FOR_ITEMS = range(3_000, LARGE_CATALOGUE_FROM)
# A log is dense when the average training history holds this share of the catalogue.
DENSE_FROM = 0.01
MIN_STEPS_PER_EPOCH = 64
# Beyond so many examples, epochs become fewer in proportion, down to a quarter of the default.
FULL_EPOCHS_UP_TO = 400_000
# Weight decay acts at every step, so it is spread over an epoch longer than this.
FULL_DECAY_UP_TO_STEPS = 250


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
    dense = bool(training.before().mean() >= DENSE_FROM * training.num_items)
    values = {**config.values(), **_from_data(config, training, dense), **given}
    return Config(**{**values, **_from_options(Config(**values), dense), **given})


def _from_data(config: Config, training: Sequences, dense: bool) -> dict[str, Any]:
    examples = int(np.count_nonzero(training.before()))
    batch_size = min(config.batch_size, max(32, examples // MIN_STEPS_PER_EPOCH))
    epoch_share = np.clip(FULL_EPOCHS_UP_TO / examples, 0.25, 1)
    decay_share = min(1, FULL_DECAY_UP_TO_STEPS * batch_size / examples)
    wide, large = training.num_items in WIDE_FOR_ITEMS, training.num_items >= LARGE_CATALOGUE_FROM
    return {
        "exclude_seen": training.repeat_share() <= MAX_REPEAT_SHARE,
        "num_negatives": 512 if training.num_items >= SAMPLED_SOFTMAX_FROM else 0,
        "row_updates": large,
        # Among so many items nearly every target starts out improbable, and would be neglected.
        "loss_damping": 0.0 if large else config.loss_damping,
        "hidden_size": config.hidden_size if wide else min(config.hidden_size, 64),
        "batch_size": batch_size,
        "pretrain_epochs": math.ceil(config.pretrain_epochs * epoch_share),
        "finetune_epochs": math.ceil(config.finetune_epochs * epoch_share * _stretch(dense)),
        "weight_decay": round(config.weight_decay * decay_share, 4),
        "dropout": min(config.dropout, 0.3) if dense else config.dropout,
        # What production would have had on that date includes the newest events before it.
        "refit_on_validation": config.split_date is not None,
    }


def _from_options(config: Config, dense: bool) -> dict[str, Any]:
    rules: dict[str, Any] = {
        "refit_epochs": max(1, int(0.75 * config.finetune_epochs / _stretch(dense))),
        "ignore_seen": config.exclude_seen and dense,
    }
    if config.num_preferences == 1 and config.joint_weight:
        # With one preference, editing swaps all of it, and a stranger must predict the next item.
        rules |= {"prediction_weight": 0, "regularization_weight": 0}
    return rules


def _stretch(dense: bool) -> int:
    """A dense log is slower to overfit, so it repays more epochs."""
    return 2 if dense else 1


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
