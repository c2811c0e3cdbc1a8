"""Preference recombination."""

import keras

from mrt_tf.layers.common import Tensor, serializable


@serializable
class PreferenceRecombination(keras.Layer):
    """Eq. 13: joins the partner's common preferences to the user's own unique ones.

    Call arguments:
        common, unique: `[..., K, hidden]`.
    """

    def call(self, common: Tensor, unique: Tensor) -> Tensor:
        return common + unique + common * unique
