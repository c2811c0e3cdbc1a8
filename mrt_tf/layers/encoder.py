"""The sequence encoder."""

from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.token_stack import TokenStack


@serializable
class MaskedEncoder(TokenStack):
    """Eq. 3: transformer layers in which tokens see everything and items see only items.

    Args:
        num_preferences: K.
        num_heads, feed_forward_ratio, dropout, attention_dropout, num_layers: The layers' shape.

    Call arguments:
        inputs: `[batch, K + length, hidden]`, the K preference tokens first.
        padding_mask: `[batch, K + length]`, false at padding.
        layout: In place of `padding_mask`, the layout in which `inputs` are packed.

    Returns:
        A tensor like `inputs`.
    """

    def call(
        self,
        inputs: Tensor,
        padding_mask: Tensor = None,
        *,
        layout: Layout | None = None,
        training: bool = False,
    ) -> Tensor:
        layout = layout or Layout(padding_mask)
        is_item = self.is_item(layout)
        visible = layout.visible() & (~is_item[:, :, None] | is_item[:, None, :])
        for block in self.blocks:
            inputs = block(inputs, visible, training=training)
        return inputs
