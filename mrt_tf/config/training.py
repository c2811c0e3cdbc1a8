"""The options of training."""

import dataclasses

from mrt_tf.config.options import Options, option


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
