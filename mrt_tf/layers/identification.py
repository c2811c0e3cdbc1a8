"""Preference identification and its coverage loss."""

from typing import Any

import tensorflow as tf
from keras import ops

from mrt_tf.layers.common import Shape, Tensor, serializable
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.token_stack import TokenStack


@serializable
class PreferenceIdentification(TokenStack):
    """Eq. 4: one transformer layer in which each token sees the items alone.

    Args:
        identity_values: Whether each preference starts as its token plus an average of the items.
            The other arguments are those of `MaskedEncoder`, with one layer.

    Call arguments:
        inputs: `[batch, K + length, hidden]`, the encoder's output.
        padding_mask: `[batch, K + length]`, false at padding. A Keras mask does the same.
        layout: In place of a mask, the layout in which `inputs` are packed.

    Returns:
        The preferences P, `[batch, K, hidden]`, and the attention matrix A, `[batch, K, length]`:
        the mean over heads, with rows that sum to 1 over the real items. Under a packed layout,
        A has one column for each cell of the sequence's row.
    """

    def __init__(self, *args: Any, identity_values: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.identity_values = identity_values

    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        if self.identity_values:
            (block,) = self.blocks
            with tf.init_scope():  # `fit` may build the layer while it traces its step.
                for layer in (block.attention.value, block.projection):
                    layer.kernel.assign(ops.eye(inputs_shape[-1]))

    def call(
        self,
        inputs: Tensor,
        padding_mask: Tensor = None,
        *,
        mask: Tensor = None,
        layout: Layout | None = None,
        training: bool = False,
    ) -> tuple[Tensor, Tensor]:
        layout = layout or self.plain_layout(inputs, padding_mask, mask)
        (block,) = self.blocks
        visible = layout.visible() & self.is_item(layout)[:, None, :]
        context, weights = block.attention(inputs, inputs, inputs, visible, training=training)
        # With no item to see, the softmax spreads over padding; that must count for nothing.
        context = context * ops.cast(ops.any(visible, axis=2, keepdims=True), context.dtype)
        weights = ops.mean(weights, axis=1) * ops.cast(visible, weights.dtype)
        tokens, context, attention = (
            layout.unpack(cells, slice(self.num_preferences))
            for cells in (inputs, context, weights)
        )
        # A packed row never begins with an item either, so its first K columns are zero too.
        return block.combine(tokens, context, training), attention[:, :, self.num_preferences :]

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> None:
        return None  # Every preference is real.

    def get_config(self) -> dict[str, Any]:
        config = {**super().get_config(), "identity_values": self.identity_values}
        del config["num_layers"]
        return config


def coverage_loss(attention: Tensor) -> Tensor:
    """Eq. 5 and 6: each token is charged for attention that earlier tokens already paid.

    Args:
        attention: `[batch, K, length]`.

    Returns:
        `[batch]`; zero when K is 1.
    """
    earlier = ops.tri(attention.shape[1], k=-1, dtype=attention.dtype)
    covered = ops.einsum("kj,bji->bki", earlier, attention)
    return ops.sum(ops.minimum(attention, covered), axis=(1, 2))
