"""Keras layers. They take padded tensors and masks, and know nothing of logs or runs."""

from mrt_tf.layers.competition import CompetingIdentification
from mrt_tf.layers.encoder import MaskedEncoder
from mrt_tf.layers.identification import PreferenceIdentification, coverage_loss
from mrt_tf.layers.recombination import PreferenceRecombination
from mrt_tf.layers.separation import PreferenceSeparation

__all__ = [
    "CompetingIdentification",
    "MaskedEncoder",
    "PreferenceIdentification",
    "PreferenceRecombination",
    "PreferenceSeparation",
    "coverage_loss",
]
