"""BERT4Rec (Sun et al., 2019)."""

import keras
from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.layers.common import Tensor, dense, layer_norm, serializable, with_ones
from mrt_tf.layers.embedding import embedding
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.sequence_encoder import SequenceEncoder
from mrt_tf.models.baselines.sequential import Cloze


@serializable
class BERT4Rec(Cloze):
    """A bidirectional transformer, with a dense head, tied embeddings and an item bias."""

    last_only_share = 1 / 11

    def create_layers(self, options: ModelOptions) -> None:
        super().create_layers(options)
        self.encoder = SequenceEncoder(options, "bert", options.local_heads)
        self.bias = embedding(self.num_items + 1, 1)
        self.head = self.create_head(options)

    def create_head(self, options: ModelOptions) -> keras.Layer:
        return keras.Sequential([dense(options.hidden_size, activation="gelu"), layer_norm()])

    def hidden(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        inputs = self.items(items) + self.positions(layout.recency())
        return self.encoder(inputs, layout=layout, causal=False, training=training)

    def states(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        return with_ones(self.head(self.hidden(items, layout, training)))

    def item_vectors(self, items: Tensor) -> Tensor:
        return ops.concatenate([self.items(items), self.bias(items)], axis=-1)
