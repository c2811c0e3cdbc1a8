"""SASRec's variant of the transformer layer."""

from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.layers.transformer import TransformerLayer


@serializable
class SASRecLayer(TransformerLayer):
    """Normalises before each sublayer, and adds the sublayer's output to the normalised input."""

    def call(
        self,
        inputs: Tensor,
        visible: Tensor,
        positions: Tensor = None,
        side: Tensor = None,
        training: bool = False,
    ) -> Tensor:
        queries = self.attention_norm(inputs)
        context, _ = self.attention(queries, inputs, inputs, visible, positions, training=training)
        hidden = self.output_norm(queries + self.projection(context))
        update = self.contract(self.dropout(self.expand(hidden), training=training))
        return hidden + self.dropout(update, training=training)
