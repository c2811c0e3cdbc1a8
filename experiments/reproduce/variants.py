"""Every run that a table needs: a name, and the options that set it apart."""

import dataclasses
from typing import Any

from experiments.documents import FLAGS
from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.cli.flags import CommandOptions, parse_flags
from mrt_tf.config import Config, TrainingOptions

Options = dict[str, Any]

WITH_CATEGORIES = ("toys", "sports", "yelp")
BASELINES = ("pop", "bprmf", "itemknn", "sasrec", "ssept", "fissa", "bert4rec", "s3rec", "cl4srec")
CAFE_MODELS = ("locker", "nova", "fdsa", "bertf", "lockerf", "cafe")
PREFERENCE_COUNTS = (1, 3, 5, 7, 9, 11, 15, 20)


def flag_file(name: str) -> Options:
    """Returns the run options in experiments/flags/NAME.flags."""
    fields = [*dataclasses.fields(CommandOptions), *dataclasses.fields(Config)]
    given = parse_flags(fields, [f"--flagfile={FLAGS / name}.flags"])
    return {key: value for key, value in given.items() if key in Config.names()}


def _ladder() -> dict[str, Options]:
    """From the paper's recipe to the default: each step drops some flags of the one before."""
    steps = {
        "optimiser": [name for name in TrainingOptions.names() if name != "cooccurrence_init"],
        "newest-item": ["newest_in_tokens"],
        "cosine": ["decoder"],
        "identity-values": ["identity_values"],
        "later-targets": ["num_targets"],
        "sampled-softmax": ["num_negatives", "ignore_seen", "dropout"],
        "cooccurrence": ["cooccurrence_init"],
        "coverage-weight": ["coverage_weight"],
        "editing-weights": ["prediction_weight", "regularization_weight", "joint_weight"],
    }
    options = flag_file("paper")
    ladder = {"paper": options}
    for step, names in steps.items():
        options = {key: value for key, value in options.items() if key not in names}
        ladder[f"plus-{step}"] = options
    return ladder


LADDER = _ladder()
_CAFE_OFF = {"architecture": "cafe", "local_heads": 0, "joint_inference": False}
CAFE_ABLATION = {
    "cafe-none": {**_CAFE_OFF, "intent_loss": False, "fuse_intents": False},
    "cafe-1": {**_CAFE_OFF, "intent_loss": False},
    "cafe-1-2": _CAFE_OFF,
    "cafe-1-2-3": {"architecture": "cafe", "joint_inference": False},
    "cafe-1-2-4": {"architecture": "cafe", "local_heads": 0},
}

_ONE_STAGE = {"num_preferences": 3, "pretrain_epochs": 0, "refit_on_validation": False}

VARIANTS: dict[str, Options] = {
    "default": {},
    **{name: {"architecture": name} for name in ARCHITECTURES if name != "mrtransformer"},
    # An epoch of editing costs as much as two and a half without it.
    "no-editing": {"pretrain_epochs": 0, "finetune_epochs": 13, "refit_epochs": 6},
    "editing-alone": {"joint_weight": 0, "finetune_epochs": 0, "refit_on_validation": False},
    "no-coverage": {"coverage_weight": 0},
    "paper-pretraining": {**LADDER["paper"], "finetune_epochs": 0, "refit_on_validation": False},
    "ids-only": _ONE_STAGE,
    "categories": {**_ONE_STAGE, "use_categories": True},
    "full-softmax": {**_ONE_STAGE, "num_negatives": 0},
    "large-catalogue": {**_ONE_STAGE, "row_updates": True},
    **{f"k-{count}": {"num_preferences": count} for count in PREFERENCE_COUNTS},
    **LADDER,
    **CAFE_ABLATION,
}

#: The variants that each table shows.
TABLES = {
    "accuracy": ["default"],
    "baselines": ["default", *BASELINES],
    "editing": ["default", "no-editing", "editing-alone", "paper-pretraining"],
    "coverage": ["default", "no-coverage"],
    "preferences": [f"k-{count}" for count in PREFERENCE_COUNTS],
    "recipe": [*LADDER, "default"],
    "cafe": ["sasrec", "bert4rec", "ssept", *CAFE_MODELS, *CAFE_ABLATION],
    "categories": ["ids-only", "categories"],
    "large-catalogue": ["full-softmax", "large-catalogue"],
}


def needs_categories(variant: str) -> bool:
    options = VARIANTS[variant]
    architecture = ARCHITECTURES[options.get("architecture", "mrtransformer")]
    return architecture.needs_categories or options.get("use_categories", False)
