"""The sequence encoder."""

from typing import Any

from mrt_tf.layers.attention import Attention
from mrt_tf.layers.common import Tensor, serializable
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.relative_attention import RelativeAttention
from mrt_tf.layers.token_stack import TokenStack


@serializable
class MaskedEncoder(TokenStack):
    """Eq. 3: transformer layers in which tokens see everything and items see only items.

    Args:
        num_preferences: K. It may be 0, to encode items alone.
        num_heads, feed_forward_ratio, dropout, attention_dropout, num_layers: The layers' shape.
        causal: Whether an item sees only itself and earlier items, by their distance from it. An
            item's state is then the same in every prefix that holds it, so one pass serves all.

    Call arguments:
        inputs: `[batch, K + length, hidden]`, the K preference tokens first.
        padding_mask: `[batch, K + length]`, false at padding. A Keras mask does the same.
        layout: In place of a mask, the layout in which `inputs` are packed.

    Returns:
        A tensor like `inputs`.
    """

    def __init__(self, *args: Any, causal: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.causal = causal

    def create_attention(self) -> Attention:
        if self.causal:
            return RelativeAttention(self.num_heads, self.attention_dropout, self.num_preferences)
        return super().create_attention()

    def call(
        self,
        inputs: Tensor,
        padding_mask: Tensor = None,
        *,
        mask: Tensor = None,
        layout: Layout | None = None,
        training: bool = False,
    ) -> Tensor:
        layout = layout or self.plain_layout(inputs, padding_mask, mask)
        is_item = self.is_item(layout)
        visible = layout.visible(self.causal) & is_item[:, None, :]
        if self.num_preferences:
            visible |= layout.visible() & ~is_item[:, :, None]
        for block in self.blocks:
            inputs = block(inputs, visible, training=training)
        return inputs

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "causal": self.causal}
