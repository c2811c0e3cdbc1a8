"""SASRec (Kang and McAuley, 2018)."""

from mrt_tf.config import ModelOptions
from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.sequence_encoder import SequenceEncoder
from mrt_tf.models.baselines.sequential import LeftToRight


@serializable
class SASRec(LeftToRight):
    """A causal transformer over item and position embeddings."""

    def create_layers(self, options: ModelOptions) -> None:
        super().create_layers(options)
        self.encoder = SequenceEncoder(options, "sasrec")

    def states(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        inputs = self.items(items) * self.options.hidden_size**0.5
        inputs += self.positions(layout.recency())
        return self.encoder(inputs, layout=layout, causal=True, training=training)
