"""Every run that a table needs: a name, and the options that set it apart."""

import dataclasses
import functools
from typing import Any, NamedTuple

from experiments.documents import FLAGS
from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.cli.flags import CommandOptions, parse_flags
from mrt_tf.config import Config, TrainingOptions

Options = dict[str, Any]

WITH_CATEGORIES = ("toys", "sports", "yelp")
BASELINES = ("pop", "bprmf", "itemknn", "sasrec", "ssept", "fissa", "bert4rec", "s3rec", "cl4srec")
CAFE_BASELINES = ("locker", "nova", "fdsa", "bertf", "lockerf")
PREFERENCE_COUNTS = {f"k-{count}": count for count in (1, 5, 7, 9, 11, 15, 20)}
_NO_REFIT = {"refit_on_validation": False}


def flag_file(name: str) -> Options:
    """Returns the run options in experiments/flags/NAME.flags."""
    fields = [*dataclasses.fields(CommandOptions), *dataclasses.fields(Config)]
    given = parse_flags(fields, [f"--flagfile={FLAGS / name}.flags"])
    return {key: value for key, value in given.items() if key in Config.names()}


#: From the paper's own optimiser to `both-ways`: each step drops these flags of the one before.
_STEPS = {
    "plus-training": [
        *(name for name in TrainingOptions.names() if name != "cooccurrence_init"),
        *("ignore_seen", "dropout"),  # These differ on dense logs only.
    ],
    "plus-three-preferences": ["num_preferences"],
    "plus-sampled-softmax": ["num_negatives"],
    "plus-one-layer": ["num_layers"],
    "plus-newest-item": ["newest_in_tokens"],
    "plus-cosine": ["decoder"],
    "plus-identity-values": ["identity_values"],
    "plus-later-targets": ["num_targets"],
    "plus-cooccurrence": ["cooccurrence_init"],
    "plus-coverage-weight": ["coverage_weight"],
    "plus-editing-weights": ["prediction_weight", "regularization_weight", "joint_weight"],
    "plus-gate": ["separation"],
    "plus-width": ["hidden_size"],
    "plus-damping": ["loss_damping"],
}


def _ladder(paper: Options) -> dict[str, Options]:
    short = {"pretrain_epochs": 3, "finetune_epochs": 30, "patience": 10}
    options = paper | flag_file("paper-gpu") | short
    del options["refit_epochs"]
    ladder = {"paper-optimiser": options}
    for step, names in _STEPS.items():
        options = {key: value for key, value in options.items() if key not in names}
        ladder[step] = options | _NO_REFIT
    return ladder


_CAFE_OFF = {"architecture": "cafe", "local_heads": 0, "joint_inference": False}
CAFE_ABLATION = {
    "cafe-none": {**_CAFE_OFF, "intent_loss": False, "fuse_intents": False},
    "cafe-1": {**_CAFE_OFF, "intent_loss": False},
    "cafe-1-2": _CAFE_OFF,
    "cafe-1-2-3": {"architecture": "cafe", "joint_inference": False},
    "cafe-1-2-4": {"architecture": "cafe", "local_heads": 0},
    # Each example has one negative, so this learns more slowly.
    "cafe-binary": {
        "architecture": "cafe",
        "item_loss": "binary",
        "finetune_epochs": 40,
        "learning_rate": 5e-3,
        "weight_decay": 0.05,
        "dropout": 0.3,
    },
}

# The studies are of the paper's network, in which items see both ways, and have no ranker.
_BOTH_WAYS = {"causal": False, "ranker": False}
_NO_FINETUNING = {"finetune_epochs": 0, **_NO_REFIT}
# With little else against overfitting, editing has its best chance to act as a regulariser.
_BARE = {"dropout": 0.1, "loss_damping": 0, "transition_memory": False, **_NO_REFIT}
# These studies are about the item table, so nothing else may make up for it.
_SMALL_NETWORK = {
    "hidden_size": 64,
    "num_layers": 2,
    "loss_damping": 0,
    "transition_memory": False,
    "pretrain_epochs": 0,
    **_NO_REFIT,
}


@functools.cache
def variants(dataset: str) -> dict[str, Options]:
    """Every run's options on a dataset, by the run's name."""
    paper = flag_file("paper") | flag_file(f"paper/{dataset}")
    ladder = _ladder(paper)
    studies: dict[str, Options] = {
        "paper": paper,
        "paper-no-editing": paper | {"pretrain_epochs": 0},
        "both-ways": {},
        "no-editing": {"pretrain_epochs": 0, **_NO_REFIT},
        "editing-throughout": _NO_FINETUNING,
        "bare": _BARE,
        "bare-no-editing": {**_BARE, "pretrain_epochs": 0},
        "editing-alone": {
            "joint_weight": 0,
            "cooccurrence_init": False,
            "transition_memory": False,
            **_NO_FINETUNING,
        },
        "paper-pretraining": ladder["paper-optimiser"] | _NO_FINETUNING,
        "no-coverage": {"coverage_weight": 0, **_NO_REFIT},
        "ids-only": _SMALL_NETWORK,
        "categories": {**_SMALL_NETWORK, "use_categories": True},
        "full-softmax": {**_SMALL_NETWORK, "num_negatives": 0},
        "large-catalogue": {**_SMALL_NETWORK, "row_updates": True},
        **{name: {"num_preferences": k, **_NO_REFIT} for name, k in PREFERENCE_COUNTS.items()},
        **ladder,
    }
    changes: dict[str, Options] = {
        "default": {},
        "default-no-editing": {"pretrain_epochs": 0, **_NO_REFIT},
        "default-k-1": {"num_preferences": 1, **_NO_REFIT},
        "default-zero-weights": {"prediction_weight": 0, "regularization_weight": 0, **_NO_REFIT},
        **{name: _BOTH_WAYS | options for name, options in studies.items()},
        **{name: {"architecture": name} for name in ARCHITECTURES if name != "mrtransformer"},
        "sasrec-memory": {"architecture": "sasrec", "transition_memory": True},
        "sasrec-ranker": {"architecture": "sasrec", "ranker": True},
        **{name: options | _NO_REFIT for name, options in CAFE_ABLATION.items()},
    }
    shared = flag_file(dataset)
    return {name: shared | options for name, options in changes.items()}


class Control(NamedTuple):
    """A run that spends all the training time of the run `reference` on one stage.

    Attributes:
        epochs: The option that sets that stage's length.
        editing_cost: How many times longer an epoch takes with editing than without.
    """

    reference: str
    epochs: str = "finetune_epochs"
    editing_cost: float = 2.5

    def equal_time(self, reference: Config) -> Options:
        costs = {"pretrain_epochs": self.editing_cost, "finetune_epochs": 1}
        time = sum(cost * getattr(reference, name) for name, cost in costs.items())
        return {self.epochs: round(time / costs[self.epochs])}


CONTROLS = {
    "paper-no-editing": Control("paper", editing_cost=2),
    "default-no-editing": Control("default", editing_cost=2),
    "no-editing": Control("both-ways"),
    "bare-no-editing": Control("both-ways"),
    "editing-throughout": Control("both-ways", "pretrain_epochs"),
}

#: The runs that each table shows. The others are tested against the first.
TABLES = {
    "accuracy": ["both-ways", "default"],
    "baselines": ["default", "sasrec-ranker", "sasrec-memory", *BASELINES],
    "paper": ["paper-no-editing", "paper"],
    "default-preferences": ["default-k-1", "default"],
    "default-editing": ["default-no-editing", "default-zero-weights", "default"],
    "editing": ["no-editing", "both-ways", "editing-throughout"],
    "bare": ["bare-no-editing", "bare"],
    "pretraining": ["pop", "editing-alone", "paper-pretraining"],
    "coverage": ["both-ways", "no-coverage"],
    "preferences": ["both-ways", *PREFERENCE_COUNTS],
    "recipe": ["both-ways", *reversed(_STEPS), "paper-optimiser"],
    "cafe": ["cafe", *CAFE_ABLATION, "sasrec", "bert4rec", "ssept", *CAFE_BASELINES],
    "categories": ["ids-only", "categories"],
    "large-catalogue": ["full-softmax", "large-catalogue"],
}


def needs_categories(options: Options) -> bool:
    architecture = ARCHITECTURES[options.get("architecture", Config.architecture)]
    return architecture.needs_categories or options.get("use_categories", False)
