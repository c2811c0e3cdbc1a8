"""The options of the models and their losses."""

import dataclasses

from mrt_tf.config.options import Options, option
from mrt_tf.errors import InputError


@dataclasses.dataclass(frozen=True)
class NetworkOptions(Options):
    """What the network computes. Its weights are of use under these values only."""

    num_preferences: int = option(3, "K, the number of preference tokens.", low=1, high=64)
    hidden_size: int = option(64, "The width of embeddings and layers.", low=2, high=1024)
    num_layers: int = option(2, "Transformer layers in the encoder.", low=1, high=12)
    num_heads: int = option(2, "Attention heads.", low=1, high=16)
    feed_forward_ratio: int = option(1, "Feed-forward width over hidden size.", low=1, high=8)
    max_length: int = option(50, "How many of the newest items the model reads.", low=2, high=512)
    causal: bool = option(
        False, "Let items see only earlier items, so that one pass serves every prefix."
    )
    use_times: bool = option(False, "Let the causal network read the times of events and requests.")
    use_titles: bool = option(False, "Use the words of the catalogue's titles and categories.")
    newest_in_tokens: bool = option(True, "Add the newest item to each preference token's input.")
    identity_values: bool = option(
        True, "Start preference identification as a plain average of the items' states."
    )
    decoder: str = option(
        "cosine",
        "Eq. 7 as a scaled cosine, or as written: a dot product and an item bias.",
        choices=("cosine", "dot"),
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
