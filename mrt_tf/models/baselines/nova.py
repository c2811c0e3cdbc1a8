"""NOVA (Liu et al., 2021)."""

from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.layers.embedding import embedding
from mrt_tf.layers.layout import Layout
from mrt_tf.models.baselines.bert4rec import BERT4Rec


@serializable
class Nova(BERT4Rec):
    """BERT4Rec in which categories and positions steer the attention but never enter the values."""

    def create_layers(self, options: ModelOptions) -> None:
        super().create_layers(options)
        self.intents = embedding(self.num_categories + 1, options.hidden_size)

    def hidden(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        side = self.intents(ops.take(self.categories, items)) + self.positions(layout.recency())
        # The states are normalised, so the embeddings are scaled up to matter beside them.
        side *= self.options.hidden_size**0.5
        return self.encoder(self.items(items), side, layout=layout, causal=False, training=training)
