"""The table of models. It names their classes, so that reading it needs no TensorFlow."""

import dataclasses
import pkgutil
from typing import Any

# The options of networks and losses that each kind of model reads.
_FACTORS = frozenset({"hidden_size", "max_length", "use_titles"})
_TRANSFORMER = _FACTORS | {
    *("num_layers", "num_heads", "feed_forward_ratio", "dropout", "attention_dropout"),
    *("num_negatives", "loss_damping", "ignore_seen"),
}
_LEFT_TO_RIGHT = _TRANSFORMER | {"item_loss"}
_MASKING = _TRANSFORMER | {"mask_rate", "local_heads"}
_INTENTS = _LEFT_TO_RIGHT | {"fuse_intents", "intent_loss", "local_heads", "joint_inference"}
#: What only one of MrTransformer's two forms reads.
CAUSAL_ONLY = frozenset({"use_times"})
BOTH_WAYS_ONLY = frozenset({"newest_in_tokens", "identity_values", "coverage_weight"})
_PREFERENCES = {"num_preferences", "causal", "decoder", "use_categories", "num_targets"}


@dataclasses.dataclass(frozen=True)
class Architecture:
    """A model.

    Attributes:
        path: Its class, as `module:Class` under `mrt_tf.models`.
        defaults: The values that suit it.
        needs_categories: Whether it cannot do without a catalogue's categories.
        reads: The options of networks and losses that it uses; by default, a transformer's.
    """

    path: str
    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)
    needs_categories: bool = False
    reads: frozenset[str] = _LEFT_TO_RIGHT

    def load(self) -> Any:
        return pkgutil.resolve_name(f"mrt_tf.models.{self.path}")


#: The causal network's epochs are several times quicker, so it takes more, in larger steps.
CAUSAL_TRAINING = {
    "finetune_epochs": 10,
    "batch_size": 1024,
    "learning_rate": 4e-3,
    "weight_decay": 0.9,
}

# One example of these models teaches a whole history, so an epoch is quick, and they need many.
_SEQUENTIAL = {
    "pretrain_epochs": 0,
    "finetune_epochs": 20,
    "patience": 40,  # Their gains come late, as the rate falls.
    "batch_size": 1024,
    "learning_rate": 3e-3,
    "loss_damping": 0.15,
    "num_targets": 1,
    "attention_dropout": 0.2,
}
_CLOZE = {**_SEQUENTIAL, "dropout": 0.2, "feed_forward_ratio": 2, "loss_damping": 0.2}
_LOCAL = {"num_heads": 4, "local_heads": 3}
_COUNTING = {"pretrain_epochs": 0, "finetune_epochs": 0}

ARCHITECTURES = {
    "mrtransformer": Architecture(
        "mrtransformer:MrTransformer",
        {
            **{"causal": True, "hidden_size": 128, "num_layers": 1, "loss_damping": 0.2},
            **{"transition_memory": True, "ranker": True},
        },
        reads=_TRANSFORMER | _PREFERENCES | CAUSAL_ONLY | BOTH_WAYS_ONLY,
    ),
    "pop": Architecture("baselines.pop:Popularity", _COUNTING, reads=frozenset()),
    "itemknn": Architecture("baselines.itemknn:ItemKNN", _COUNTING, reads=frozenset()),
    "bprmf": Architecture(
        "baselines.bprmf:BPRMF",
        {**_SEQUENTIAL, "hidden_size": 80, "weight_decay": 0.05},
        reads=_FACTORS,
    ),
    "sasrec": Architecture("baselines.sasrec:SASRec", _SEQUENTIAL),
    "ssept": Architecture("baselines.ssept:SSEPT", {**_SEQUENTIAL, "hidden_size": 100}),
    "fissa": Architecture("baselines.fissa:FISSA", {**_SEQUENTIAL, "num_layers": 1}),
    "bert4rec": Architecture("baselines.bert4rec:BERT4Rec", _CLOZE, reads=_MASKING),
    "s3rec": Architecture("baselines.s3rec:S3Rec", {**_SEQUENTIAL, "pretrain_epochs": 2}),
    "cl4srec": Architecture("baselines.cl4srec:CL4SRec", _SEQUENTIAL),
    "locker": Architecture("baselines.locker:Locker", _CLOZE | _LOCAL, reads=_MASKING),
    "cafe": Architecture("cafe:CaFe", _SEQUENTIAL | _LOCAL, True, _INTENTS),
    "nova": Architecture("baselines.nova:Nova", _CLOZE, True, _MASKING),
    "fdsa": Architecture("baselines.intent_fusion:FDSA", _SEQUENTIAL, True),
    "bertf": Architecture("baselines.intent_fusion:BertF", _CLOZE, True, _MASKING),
    "lockerf": Architecture("baselines.intent_fusion:LockerF", _CLOZE | _LOCAL, True, _MASKING),
}
