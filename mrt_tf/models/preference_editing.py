"""Preference editing (Ma et al., 2022, section 3.3)."""

from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from mrt_tf.config import EditingOptions
from mrt_tf.data.batches import Batch
from mrt_tf.layers import PreferenceRecombination, PreferenceSeparation
from mrt_tf.layers.common import Tensor, policy_of, serializable
from mrt_tf.models.losses import Examples, softmax_loss, weighted_mean
from mrt_tf.models.objective import Pretraining, Terms, split_arguments
from mrt_tf.models.pairs import Pairs

if TYPE_CHECKING:
    from mrt_tf.models.mrtransformer import MrTransformer

# Each sequence makes `num_partners` predictions, so a network that samples its own softmax draws
# fewer items for these. One that does not gets the exact loss, as far as the memory allows.
PAIR_NEGATIVES, MAX_EXACT_ITEMS = 256, 16_384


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
        super().__init__(network, weights, **{"dtype": network.dtype_policy} | kwargs)
        self.options = settings
        self.trains_every_position = network.trains_every_position
        with policy_of(self):
            self.separation = PreferenceSeparation(settings.separation)
            self.recombination = PreferenceRecombination()

    def train_step(self, data: Any) -> Terms:
        """Pairs each sequence with `num_partners` random others, edits every pair, and learns."""
        batch = self.as_batch(data)
        examples, pairs = self.pair(batch)
        with tf.GradientTape() as tape:
            preferences, attention = self.network.identify(batch, training=True)  # Eq. 3 and 4
            edited = self.edit(*pairs.sides(preferences))  # Eq. 10 to 13
            terms = self.editing_terms(*edited, pairs, examples)  # Eq. 14 to 17
            terms |= self.joint_terms(preferences, attention, examples)  # Eq. 18
            terms = self.with_total(terms)
            loss = self.scaled(terms["loss"])
        return self.apply(tape.gradient(loss, self.trainable_weights), terms, data)

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        """The same terms, for `evaluate`."""
        examples, pairs = self.pair(batch)
        preferences, attention = self.network.identify(batch, training)
        terms = self.editing_terms(*self.edit(*pairs.sides(preferences)), pairs, examples)
        return terms | self.joint_terms(preferences, attention, examples)

    def pair(self, batch: Batch) -> tuple[Examples, Pairs]:
        """Draws one sequence for each history, and more of their prefixes if partners are short."""
        examples, partners = self.network.examples(batch), self.options.num_partners
        wanted = ops.maximum(ops.shape(batch.histories)[0], partners + 1)
        return examples, Pairs.draw(self.noise, examples.targets[:, 0] > 0, wanted, partners)

    def edit(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Swaps the common preferences. Returns P'_x, P'_y and each pair's L_reg (Eq. 16, 17)."""
        common_x, unique_x, common_y, unique_y = self.separation(x, y)
        edited_x = self.recombination(common_y, unique_x)
        edited_y = self.recombination(common_x, unique_y)
        gaps = (x - edited_x, y - edited_y, common_x - common_y)
        return edited_x, edited_y, ops.mean(sum(ops.square(gap) for gap in gaps), axis=(-2, -1))

    def editing_terms(
        self, edited_x: Tensor, edited_y: Tensor, gaps: Tensor, pairs: Pairs, examples: Examples
    ) -> Terms:
        """L_pred and L_reg, as means over the pairs."""
        network = self.network
        queries = pairs.by_owner(network.pool(edited_x), network.pool(edited_y))
        paired = examples._replace(targets=examples.targets[:, :1]).take(pairs.ring)
        negatives = min(network.options.num_negatives, PAIR_NEGATIVES)
        if not negatives and network.num_items > MAX_EXACT_ITEMS:
            negatives = MAX_EXACT_ITEMS // 4
        return {
            # Eq. 15 adds the two sides' losses, which is twice their mean.
            "prediction": 2 * softmax_loss(network, queries, paired, negatives),
            "regularization": weighted_mean(gaps, paired.targets[:, 0] > 0, paired.weights),
        }

    def joint_terms(self, preferences: Tensor, attention: Tensor, examples: Examples) -> Terms:
        """Eq. 18's L: the network's own loss, on the preferences as they were before editing."""
        if not self.options.joint_weight:
            return {}
        return self.network.recommendation_terms(preferences, attention, examples)

    def cells(self, lengths: np.ndarray) -> np.ndarray:
        return self.network.cells(lengths)

    def get_config(self) -> dict[str, Any]:
        network = keras.saving.serialize_keras_object(self.network)
        return {"name": self.name, "network": network, **self.options.values()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "PreferenceEditingModel":
        network = keras.saving.deserialize_keras_object(config["network"])
        return cls(**{**config, "network": network})
