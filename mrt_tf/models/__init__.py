"""Keras models. Each meets the interface of `NextItemModel`."""

from mrt_tf.models.base import NextItemModel
from mrt_tf.models.mrtransformer import MrTransformer
from mrt_tf.models.preference_editing import PreferenceEditingModel

__all__ = ["MrTransformer", "NextItemModel", "PreferenceEditingModel"]
