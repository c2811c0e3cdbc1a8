"""The table of models. It names their classes, so that reading it needs no TensorFlow."""

import dataclasses
import pkgutil
from typing import Any


@dataclasses.dataclass(frozen=True)
class Architecture:
    """A model's class (`module:Class` under `mrt_tf.models`) and the defaults that suit it."""

    path: str
    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)
    needs_categories: bool = False

    def load(self) -> Any:
        return pkgutil.resolve_name(f"mrt_tf.models.{self.path}")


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
        {"hidden_size": 128, "num_layers": 1, "loss_damping": 0.2, "transition_memory": True},
    ),
    "pop": Architecture("baselines.pop:Popularity", _COUNTING),
    "itemknn": Architecture("baselines.itemknn:ItemKNN", _COUNTING),
    "bprmf": Architecture(
        "baselines.bprmf:BPRMF", {**_SEQUENTIAL, "hidden_size": 80, "weight_decay": 0.05}
    ),
    "sasrec": Architecture("baselines.sasrec:SASRec", _SEQUENTIAL),
    "ssept": Architecture("baselines.ssept:SSEPT", {**_SEQUENTIAL, "hidden_size": 100}),
    "fissa": Architecture("baselines.fissa:FISSA", {**_SEQUENTIAL, "num_layers": 1}),
    "bert4rec": Architecture("baselines.bert4rec:BERT4Rec", _CLOZE),
    "s3rec": Architecture("baselines.s3rec:S3Rec", {**_SEQUENTIAL, "pretrain_epochs": 2}),
    "cl4srec": Architecture("baselines.cl4srec:CL4SRec", _SEQUENTIAL),
    "locker": Architecture("baselines.locker:Locker", _CLOZE | _LOCAL),
    "cafe": Architecture("cafe:CaFe", _SEQUENTIAL | _LOCAL, True),
    "nova": Architecture("baselines.nova:Nova", _CLOZE, True),
    "fdsa": Architecture("baselines.intent_fusion:FDSA", _SEQUENTIAL, True),
    "bertf": Architecture("baselines.intent_fusion:BertF", _CLOZE, True),
    "lockerf": Architecture("baselines.intent_fusion:LockerF", _CLOZE | _LOCAL, True),
}
