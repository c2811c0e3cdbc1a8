"""Preference editing (Ma et al., 2022, section 3.3)."""

from typing import TYPE_CHECKING, Any

import keras
from keras import ops

from mrt_tf.config import EditingOptions
from mrt_tf.data.batches import Batch
from mrt_tf.layers import PreferenceRecombination, PreferenceSeparation
from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.models.losses import softmax_loss
from mrt_tf.models.objective import Pretraining, Terms, split_arguments

if TYPE_CHECKING:
    from mrt_tf.models.mrtransformer import MrTransformer

# Each sequence makes `num_partners` predictions, so a large catalogue is sampled for them.
PAIR_NEGATIVES = 256


@serializable
class PreferenceEditingModel(Pretraining):
    """Pre-trains a `MrTransformer` by swapping preferences between pairs of sequences.

    ```python
    editing = PreferenceEditingModel(model)
    editing.compile(optimizer="adamw")
    editing.fit(histories, targets)  # Trains `model`.
    ```

    Args:
        network: The model to train.
        **options: Any of `mrt_tf.config.EditingOptions`.
    """

    def __init__(self, network: "MrTransformer", **options: Any) -> None:
        settings, kwargs = split_arguments(EditingOptions, options)
        weights = {
            "prediction": settings.prediction_weight,
            "regularization": settings.regularization_weight,
        }
        if settings.joint_weight:
            weights |= {k: settings.joint_weight * w for k, w in network.term_weights.items()}
        super().__init__(network, weights, **kwargs)
        self.options = settings
        self.separation = PreferenceSeparation(settings.separation)
        self.recombination = PreferenceRecombination()

    def train_step(self, data: Any) -> Terms:
        """Pairs each sequence with `num_partners` random others from its batch, and learns.

        The batch is shuffled into a ring, and each sequence meets its neighbours up to
        `num_partners / 2` places away on either side. So every sequence is encoded once, and
        every pair is edited once and trains both of its sides.
        """
        batches = self.deal(data)
        rings = [ops.argsort(self.noise.uniform(ops.shape(batch.users))) for batch in batches]
        return self.descend(
            [
                self.differentiate(batch, ring=ring)
                for batch, ring in zip(batches, rings, strict=True)
            ]
        )

    def loss_terms(self, batch: Batch, training: bool = False, ring: Tensor = None) -> Terms:
        """Eq. 14 to 18, as means over the pairs."""
        preferences, attention = self.network.preferences(batch.histories, training)
        size = ops.shape(preferences)[0]
        ring = ops.arange(size) if ring is None else ring
        # In a batch too small for distinct partners they repeat, but none is the sequence itself.
        distances = 1 + ops.arange(self.options.num_partners // 2) % ops.maximum(size - 1, 1)
        places = ops.argsort(ring)
        ahead = ops.take(ring, (places + distances[:, None]) % size)
        behind = ops.take(ring, (places - distances[:, None]) % size)

        y = ops.take(preferences, ahead, axis=0)
        x = ops.broadcast_to(preferences, ops.shape(y))
        edited_x, edited_y, regularization = self.edit(x, y)

        # Row i of `edited_y` belongs to the sequence ahead of i; send it back to its owner.
        returned = ops.take_along_axis(self.network.pool(edited_y), behind[..., None], axis=1)
        queries = ops.concatenate([self.network.pool(edited_x), returned])
        negatives = PAIR_NEGATIVES if self.network.num_items > 4 * PAIR_NEGATIVES else 0
        # Eq. 15 adds the two sides' losses, which is twice their mean.
        prediction = 2 * softmax_loss(
            self.network, queries, batch.targets[:, :1], batch.histories, negatives
        )
        terms = {"prediction": prediction, "regularization": regularization}
        if self.options.joint_weight:
            terms |= self.network.recommendation_terms(preferences, attention, batch)
        return terms

    def edit(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Swaps the common preferences (Eq. 13). Returns P'_x, P'_y and L_reg (Eq. 16 and 17)."""
        common_x, unique_x, common_y, unique_y = self.separation(x, y)
        edited_x = self.recombination(common_y, unique_x)
        edited_y = self.recombination(common_x, unique_y)
        gaps = (x - edited_x, y - edited_y, common_x - common_y)
        return edited_x, edited_y, ops.mean(sum(ops.square(gap) for gap in gaps))

    def get_config(self) -> dict[str, Any]:
        network = keras.saving.serialize_keras_object(self.network)
        return {"name": self.name, "network": network, **self.options.values()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "PreferenceEditingModel":
        network = keras.saving.deserialize_keras_object(config["network"])
        return cls(**{**config, "network": network})
