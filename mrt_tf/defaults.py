"""Turning the options that a user gave into a full configuration."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from mrt_tf.architectures import ARCHITECTURES, BOTH_WAYS_ONLY, CAUSAL_ONLY, CAUSAL_TRAINING
from mrt_tf.config import Config, EditingOptions, ModelOptions, TrainingOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Part, Split
from mrt_tf.errors import InputError

MAX_REPEAT_SHARE = 0.1
SAMPLED_SOFTMAX_FROM = 3_000
LARGE_CATALOGUE_FROM = 100_000
# Fewer items gain nothing from wide vectors; for more, they cost too much memory and latency.
WIDE_FOR_ITEMS = range(3_000, LARGE_CATALOGUE_FROM)
# A log is dense when the average training history holds this share of its items.
DENSE_FROM = 0.01
MIN_STEPS_PER_EPOCH = 64


@dataclasses.dataclass(frozen=True)
class _Pace:
    """How training follows the size of the log.

    Attributes:
        stretch: Multiplies the epochs of fine-tuning.
        full_epochs_up_to: Beyond so many examples, epochs become fewer, down to a quarter.
        full_decay_up_to_steps: Weight decay acts at every step, so a longer epoch gets less.
        refit_share: A refit's epochs over those of fine-tuning, before any stretch.
    """

    stretch: int
    full_epochs_up_to: int
    full_decay_up_to_steps: int
    refit_share: float

    @classmethod
    def of(cls, config: Config, dense: bool) -> "_Pace":
        """A dense log is slower to overfit, so it repays more epochs."""
        if _is_causal(config):
            return cls(1, 1_200_000 if dense else 400_000, 125, 0.4)
        return cls(2 if dense else 1, 400_000, 250, 0.75)


@dataclasses.dataclass(frozen=True)
class Habits:
    """How the users of a log behave. A few very busy ones, such as robots, cannot tip it.

    Attributes:
        repeat_share: The share of events whose item the user already had.
        history: How many of the same user's events come before an event, on average.
    """

    repeat_share: float
    history: float

    @classmethod
    def of(cls, sequences: Sequences) -> "Habits":
        stride = sequences.num_items + 1
        pairs = np.sort(sequences.users.astype(np.int64) * stride + sequences.items)
        repeats = np.bincount(
            pairs[1:][pairs[1:] == pairs[:-1]] // stride, None, sequences.num_users
        )
        lengths = np.diff(sequences.offsets)
        repeats, lengths = repeats[lengths > 0], lengths[lengths > 0]
        say = np.minimum(lengths, np.quantile(lengths, 0.95, method="lower"))
        return cls(np.average(repeats / lengths, weights=say), np.average(say - 1, weights=say) / 2)


def check(given: Mapping[str, Any]) -> Config:
    """Checks the options and adds the architecture's defaults, before any data is read."""
    name = Config.parse({"architecture": given.get("architecture", Config.architecture)})
    suited = ARCHITECTURES[name.architecture].defaults
    if _is_causal(Config.parse({**suited, **given})):
        suited = suited | CAUSAL_TRAINING
    return Config.parse({**suited, **given})


def _is_causal(config: Config) -> bool:
    return config.causal and "causal" in ARCHITECTURES[config.architecture].reads


def resolve(given: Mapping[str, Any], corpus: Corpus, split: Split) -> Config:
    """The user's options win over the data's rules, which win over the architecture's defaults."""
    config, training = check(given), split.through(Part.TRAIN)
    if corpus.categories is None and (
        config.use_categories or ARCHITECTURES[config.architecture].needs_categories
    ):
        raise InputError(
            f"{config.architecture} needs item categories here. Give --catalog a file with an "
            "item column and a category column."
        )
    habits, items = Habits.of(training), int(np.count_nonzero(corpus.sequences.counts()))
    dense = bool(habits.history >= DENSE_FROM * items)
    rules = _from_size(config, training, items, dense) | {
        "exclude_seen": bool(habits.repeat_share <= MAX_REPEAT_SHARE),
        "use_times": _is_causal(config) and training.has_clock,
        "use_titles": corpus.catalog is not None and config.ranker,
        "split": "date" if split.baskets else "last",
        # What production would have had on that date includes the newest events before it.
        "refit_on_validation": split.by_date,
    }
    values = {**config.values(), **rules, **given}
    return Config(**{**values, **_from_options(Config(**values), dense), **given})


def _from_size(config: Config, training: Sequences, items: int, dense: bool) -> dict[str, Any]:
    """`items` counts those that have an event; the tables have a row for the others too."""
    examples, pace = int(np.count_nonzero(training.before())), _Pace.of(config, dense)
    batch_size = min(config.batch_size, max(32, examples // MIN_STEPS_PER_EPOCH))
    epoch_share = np.clip(pace.full_epochs_up_to / examples, 0.25, 1)
    decay_share = min(1, pace.full_decay_up_to_steps * batch_size / examples)
    large = training.num_items >= LARGE_CATALOGUE_FROM
    wide = items in WIDE_FOR_ITEMS and not large
    return {
        "num_negatives": 1024 if training.num_items >= SAMPLED_SOFTMAX_FROM else 0,
        "row_updates": large,
        # Among so many items nearly every target starts out improbable, and would be neglected.
        "loss_damping": 0.0 if items >= LARGE_CATALOGUE_FROM else config.loss_damping,
        "hidden_size": config.hidden_size if wide else min(config.hidden_size, 64),
        "batch_size": batch_size,
        "pretrain_epochs": math.ceil(config.pretrain_epochs * epoch_share),
        "finetune_epochs": math.ceil(config.finetune_epochs * epoch_share * pace.stretch),
        "weight_decay": round(config.weight_decay * decay_share, 4),
        "dropout": min(config.dropout, 0.3) if dense else config.dropout,
    }


def _from_options(config: Config, dense: bool) -> dict[str, Any]:
    pace = _Pace.of(config, dense)
    rules: dict[str, Any] = {
        "refit_epochs": max(1, int(pace.refit_share * config.finetune_epochs / pace.stretch)),
        "ignore_seen": config.exclude_seen and dense,
    }
    if config.num_preferences == 1 and config.joint_weight:
        # With one preference, editing swaps all of it, and a stranger must predict the next item.
        rules |= {"prediction_weight": 0, "regularization_weight": 0}
    return rules


def ignored_options(config: Config) -> set[str]:
    """The options that make no difference to the chosen model."""
    reads = ARCHITECTURES[config.architecture].reads
    ignored = set(ModelOptions.names()) - reads
    ignored |= BOTH_WAYS_ONLY if config.causal else CAUSAL_ONLY
    if "num_preferences" not in reads or not config.pretrain_epochs:
        ignored |= set(EditingOptions.names())
    if not reads:
        ignored |= set(TrainingOptions.names()) - {"refit_on_validation", "seed"}
    return ignored - ({"use_titles"} if config.ranker else set())


def explain_choices(
    config: Config, corpus: Corpus, split: Split, given: Mapping[str, Any]
) -> list[str]:
    """Sentences for the start of a run and for its report."""
    seen = "left out of" if config.exclude_seen else "allowed in"
    share = Habits.of(split.through(Part.TRAIN)).repeat_share
    notes = [
        split.describe(),
        f"Seen items are {seen} recommendations ({share:.1%} of the training events are repeats).",
    ]
    if corpus.catalog is not None:
        notes.append(f"The catalogue lists {corpus.listed_items():,} of the items.")
    if ignored := sorted(ignored_options(config) & given.keys()):
        flags = ", ".join(f"--{name}" for name in ignored)
        notes.append(f"With these settings, {config.architecture} ignores {flags}.")
    return notes
