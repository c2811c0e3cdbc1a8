"""FDSA (Zhang et al., 2019), and BERT-F and LOCKER-F, which fuse intents as it does."""

import keras
from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.layers.common import Tensor, dense, layer_norm, serializable
from mrt_tf.layers.embedding import embedding
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.noise import Dropout
from mrt_tf.layers.sequence_encoder import SequenceEncoder
from mrt_tf.models.baselines.bert4rec import BERT4Rec
from mrt_tf.models.baselines.locker import Locker
from mrt_tf.models.baselines.sequential import LeftToRight


class IntentFusion(keras.Layer):
    """Encodes the history's categories, and merges them with the item states."""

    def __init__(self, options: ModelOptions, num_categories: int, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.intents = embedding(num_categories + 1, options.hidden_size)
        self.encoder = SequenceEncoder(options, "bert")
        self.merge, self.norm = dense(options.hidden_size), layer_norm()
        self.dropout = Dropout(options.dropout)
        self.built = True  # Its layers build themselves at their first call.

    def call(
        self,
        states: Tensor,
        categories: Tensor,
        positions: Tensor,
        *,
        layout: Layout,
        training: bool,
    ) -> Tensor:
        inputs = self.intents(categories) + positions
        intents = self.encoder(inputs, layout=layout, causal=self.causal, training=training)
        merged = self.norm(self.merge(ops.concatenate([states, intents], axis=-1)))
        return self.dropout(merged, training=training)


@serializable
class FDSA(LeftToRight):
    """Two causal encoders, over items and over their categories."""

    def create_layers(self, options: ModelOptions) -> None:
        super().create_layers(options)
        self.encoder = SequenceEncoder(options, "bert")
        self.fusion = IntentFusion(options, self.num_categories, causal=True)

    def states(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        positions, categories = self.positions(layout.recency()), ops.take(self.categories, items)
        inputs = self.items(items) + positions
        states = self.encoder(inputs, layout=layout, causal=True, training=training)
        return self.fusion(states, categories, positions, layout=layout, training=training)


@serializable
class BertF(BERT4Rec):
    """BERT4Rec with a second encoder over categories. A masked item's category is masked too."""

    def create_layers(self, options: ModelOptions) -> None:
        super().create_layers(options)
        self.fusion = IntentFusion(options, self.num_categories, causal=False)

    def hidden(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        positions, categories = self.positions(layout.recency()), ops.take(self.categories, items)
        states = super().hidden(items, layout, training)
        return self.fusion(states, categories, positions, layout=layout, training=training)


@serializable
class LockerF(BertF, Locker):
    """LOCKER with the same second encoder."""
