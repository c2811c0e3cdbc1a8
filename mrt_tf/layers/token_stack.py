"""What the encoder and preference identification share."""

from typing import Any

import keras
from keras import ops

from mrt_tf.layers.attention import Attention
from mrt_tf.layers.common import Shape, Tensor, policy_of
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.transformer import TransformerLayer


class TokenStack(keras.Layer):
    """Transformer layers over K preference tokens followed by a history."""

    def __init__(
        self,
        num_preferences: int,
        num_heads: int = 2,
        feed_forward_ratio: int = 1,
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        num_layers: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.num_preferences = num_preferences
        self.num_heads, self.feed_forward_ratio = num_heads, feed_forward_ratio
        self.dropout, self.attention_dropout = dropout, attention_dropout
        self.num_layers = num_layers

    def create_attention(self) -> Attention:
        return Attention(self.num_heads, self.attention_dropout)

    def build(self, inputs_shape: Shape) -> None:
        if (
            len(inputs_shape) != 3
            or (inputs_shape[1] or self.num_preferences) < self.num_preferences
        ):
            raise ValueError(
                f"`inputs` must be [batch, {self.num_preferences} + length, hidden], with the "
                f"preference tokens first. Received: inputs.shape={inputs_shape}"
            )
        with policy_of(self):
            self.blocks = [
                TransformerLayer(self.create_attention(), self.feed_forward_ratio, self.dropout)
                for _ in range(self.num_layers)
            ]
        for block in self.blocks:
            block.build(inputs_shape)

    def plain_layout(self, inputs: Tensor, padding_mask: Tensor, mask: Tensor) -> Layout:
        """A position is real if neither the explicit mask nor Keras's own says otherwise."""
        real = ops.ones(ops.shape(inputs)[:2], "bool")
        for given in (padding_mask, mask):
            real = real if given is None else ops.logical_and(real, given)
        return Layout(real)

    def is_item(self, layout: Layout) -> Tensor:
        """Returns `[rows, width]`: true at items, false at tokens and padding."""
        columns = ops.arange(ops.shape(layout.mask)[1])
        return layout.pack(layout.mask & (columns >= self.num_preferences))

    def get_config(self) -> dict[str, Any]:
        names = "num_preferences num_heads feed_forward_ratio dropout attention_dropout num_layers"
        return super().get_config() | {name: getattr(self, name) for name in names.split()}
