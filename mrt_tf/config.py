"""Every option's name, type, default, help and valid range.

The flags, the keyword arguments of `Recommender` and of the models, and docs/flags.md all come
from the classes here. `mrt_tf.defaults` adapts some defaults to the architecture and the data.
"""

import dataclasses
import difflib
import math
import numbers
import os
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.errors import InputError

T = TypeVar("T", bound="Options")

#: The most recommendations that one history can ask for.
MAX_K = 100_000


def option(default: Any, help: str, **rules: Any) -> Any:
    """Declares an option. `rules` are `low`, `high` (both inclusive) and `choices`."""
    return dataclasses.field(default=default, metadata={"help": help, **rules})


def value_type(field: dataclasses.Field) -> type:
    """Returns an option's type: `str` for `str | None`, `tuple` for `tuple[str, ...]`."""
    if typing.get_origin(field.type) is tuple:
        return tuple
    return (typing.get_args(field.type) or (field.type,))[0]


def allowed_values(field: dataclasses.Field) -> str:
    """Describes an option's range in words, or returns "" if it has none."""
    rules = field.metadata
    if "choices" in rules:
        return f"one of {', '.join(rules['choices'])}"
    if "high" in rules:
        return f"from {rules['low']} to {rules['high']}"
    return f"at least {rules['low']}" if "low" in rules else ""


def _checked(field: dataclasses.Field, value: Any) -> Any:
    kind, rules = value_type(field), field.metadata
    if value is None and field.default is None:
        return None
    if kind is tuple:
        return tuple(map(str, value.split(",") if isinstance(value, str) else value))
    if kind is str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        value = value.lower() if "choices" in rules else value
        valid = value in rules.get("choices", (value,))
    elif isinstance(value, {bool: bool, int: numbers.Integral, float: numbers.Real}[kind]):
        value = kind(value)
        valid = rules.get("low", 0) <= value <= rules.get("high", math.inf)
    else:
        raise InputError(f"--{field.name} takes a value of type {kind.__name__}; got {value!r}.")
    if not valid:
        raise InputError(f"--{field.name} must be {allowed_values(field)}; got {value!r}.")
    return value


@dataclasses.dataclass(frozen=True)
class Options:
    """A group of options that checks its values when it is made."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @classmethod
    def parse(cls: type[T], values: Mapping[str, Any]) -> T:
        """Like the constructor, with a helpful error for a misspelt name."""
        for name in values.keys() - cls.names():
            guesses = difflib.get_close_matches(name, cls.names(), n=1)
            hint = f" Did you mean {guesses[0]}?" if guesses else ""
            raise InputError(f"There is no option {name!r} here.{hint}")
        return cls(**values)

    def values(self, group: type["Options"] | None = None) -> dict[str, Any]:
        """Returns the options by name: all of them, or those of one group."""
        return {name: getattr(self, name) for name in (group or self).names()}


@dataclasses.dataclass(frozen=True)
class LogOptions(Options):
    """How to read an event log."""

    format: str | None = option(None, "The log's format, if it is not recognised.")
    encoding: str = option("utf-8", "The log's text encoding.")
    user_column: str | None = option(None, "The user column's name, or its number from 1.")
    item_column: str | None = option(None, "The item column's name, or its number from 1.")
    time_column: str | None = option(
        None, "The time column's name or number from 1; 'none' takes the rows in file order."
    )
    date_order: str | None = option(
        None, "How to read a date such as 01/02/2024.", choices=("dmy", "mdy", "ymd")
    )
    event_column: str | None = option(None, "The event-type column's name, or its number from 1.")
    event_types: tuple[str, ...] = option((), "Keep only these event types.")
    min_user_events: int = option(1, "Drop users with fewer events.", low=1)
    min_item_events: int = option(1, "Drop items with fewer events.", low=1)
    catalog: str | None = option(None, "A file of item titles and categories.")
    catalog_encoding: str | None = option(None, "The catalogue's encoding, if not the log's.")

    def without_minimums(self) -> "LogOptions":
        return dataclasses.replace(self, min_user_events=1, min_item_events=1)


@dataclasses.dataclass(frozen=True)
class NetworkOptions(Options):
    """What the network computes. Its weights are of use under these values only."""

    num_preferences: int = option(3, "K, the number of preference tokens.", low=1, high=64)
    hidden_size: int = option(64, "The width of embeddings and layers.", low=2, high=1024)
    num_layers: int = option(2, "Transformer layers in the encoder.", low=1, high=12)
    num_heads: int = option(2, "Attention heads.", low=1, high=16)
    feed_forward_ratio: int = option(1, "Feed-forward width over hidden size.", low=1, high=8)
    max_length: int = option(50, "How many of the newest items the model reads.", low=2, high=512)
    newest_in_tokens: bool = option(True, "Add the newest item to each preference token's input.")
    identity_values: bool = option(
        True, "Start preference identification as a plain average of the items' states."
    )
    decoder: str = option(
        "cosine",
        "Eq. 7 as a scaled cosine, or as written: a dot product and an item bias.",
        choices=("cosine", "dot"),
    )
    transition_memory: bool = option(
        False, "Add counts of which item followed which to the scores."
    )
    use_categories: bool = option(False, "Let MrTransformer use the catalogue's categories.")
    fuse_intents: bool = option(True, "CaFe (1): add the intent encoder's output to the item's.")
    intent_loss: bool = option(True, "CaFe (2): train the intent encoder on the next intent.")
    local_heads: int = option(0, "CaFe (3) and LOCKER: how many heads are local.", low=0, high=16)
    joint_inference: bool = option(True, "CaFe (4): rank by P(intent) P(item).")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden_size % self.num_heads:
            raise InputError(
                f"--hidden_size={self.hidden_size} must be a multiple of "
                f"--num_heads={self.num_heads}."
            )
        if self.local_heads > self.num_heads:
            raise InputError(f"--local_heads cannot exceed --num_heads={self.num_heads}.")
        if self.joint_inference and not self.intent_loss:
            raise InputError("--joint_inference needs --intent_loss; add --nojoint_inference.")


@dataclasses.dataclass(frozen=True)
class ModelOptions(NetworkOptions):
    """The network, its regularisation and its losses: the keyword arguments of every model."""

    dropout: float = option(0.5, "Dropout on embeddings and sublayers.", low=0, high=0.95)
    attention_dropout: float = option(0.0, "Dropout on attention weights.", low=0, high=0.95)
    coverage_weight: float = option(0.1, "Alpha in Eq. 9.", low=0, high=1000)
    num_targets: int = option(
        3, "Upcoming items to predict, each counting less than the last.", low=1, high=20
    )
    num_negatives: int = option(
        0, "Random items in a sampled softmax; 0 uses the whole catalogue.", low=0, high=65536
    )
    loss_damping: float = option(
        0.0, "Weigh each target by its probability to this power; 0 is Eq. 8.", low=0, high=1
    )
    ignore_seen: bool = option(False, "Leave a history's own items out of its softmax.")
    item_loss: str = option(
        "softmax", "The loss of the left-to-right models.", choices=("softmax", "binary")
    )
    mask_rate: float = option(0.5, "The share of items that Cloze baselines hide.", low=0, high=1)


@dataclasses.dataclass(frozen=True)
class EditingOptions(Options):
    """Preference editing: the keyword arguments of `PreferenceEditingModel`."""

    num_partners: int = option(20, "Random partners for each sequence.", low=2, high=100)
    prediction_weight: float = option(0.5, "The weight of L_pred (Eq. 15).", low=0, high=1000)
    regularization_weight: float = option(0.05, "The weight of L_reg (Eq. 16).", low=0, high=1000)
    joint_weight: float = option(
        1.0, "The weight of L in Eq. 18; 0 pre-trains on editing alone.", low=0, high=1000
    )
    separation: str = option(
        "gate", "The reading of Eq. 12: see docs/method.md.", choices=("gate", "product")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_partners % 2:
            raise InputError(f"--num_partners must be even; got {self.num_partners}.")


@dataclasses.dataclass(frozen=True)
class TrainingOptions(Options):
    """The stages and the optimiser."""

    pretrain_epochs: int = option(2, "Epochs of pre-training; 0 skips it.", low=0, high=10000)
    finetune_epochs: int = option(8, "The most epochs of fine-tuning.", low=0, high=10000)
    refit_epochs: int = option(
        6, "Passes over held-out events in a refit; an update makes 0.6 as many.", low=1, high=10000
    )
    patience: int = option(10, "Stop a stage after this many epochs without a gain.", low=1)
    refit_on_validation: bool = option(
        False, "Also train on the validation items, and report test_refit."
    )
    batch_size: int = option(
        512, "Next-item predictions in a step, on all devices.", low=1, high=16384
    )
    learning_rate: float = option(5e-3, "Adam's peak rate; it decays linearly.", low=0, high=1e6)
    warmup_share: float = option(0.05, "The share of steps that warm up.", low=0, high=0.9)
    beta_1: float = option(0.9, "Adam's first-moment decay.", low=0, high=0.9999)
    weight_decay: float = option(0.5, "Decoupled weight decay.", low=0, high=100)
    clip_value: float = option(0.0, "Clip gradients to plus or minus this; 0 is off.", low=0)
    cooccurrence_init: bool = option(
        True, "Start item embeddings from co-occurrence in the training events, not at random."
    )
    row_updates: bool = option(False, "Update only the embedding rows that a step touched.")
    seed: int = option(0, "Seeds weights, batches, dropout and negatives.", low=0, high=2**31 - 1)


@dataclasses.dataclass(frozen=True)
class TaskOptions(Options):
    """What is trained, and how it is judged."""

    architecture: str = option("mrtransformer", "The model.", choices=tuple(ARCHITECTURES))
    split_date: str | None = option(
        None, "Test on the events from this date on, instead of each user's last."
    )
    exclude_seen: bool = option(True, "Never recommend an item that is in the history.")


@dataclasses.dataclass(frozen=True)
class Config(TrainingOptions, EditingOptions, ModelOptions, TaskOptions, LogOptions):
    """All the options of a run."""
