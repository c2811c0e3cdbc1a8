"""LOCKER (He et al., 2021), in its adaptive variant."""

import keras

from mrt_tf.config import ModelOptions
from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.layers.layout import Layout
from mrt_tf.models.baselines.bert4rec import BERT4Rec


@serializable
class Locker(BERT4Rec):
    """BERT4Rec with local attention heads in place of position embeddings, and no dense head."""

    last_only_share = 0.0

    def create_head(self, options: ModelOptions) -> keras.Layer:
        return keras.layers.Identity()

    def hidden(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        return self.encoder(self.items(items), layout=layout, causal=False, training=training)
