"""What the encoder and preference identification share."""

from typing import Any

import keras
from keras import ops

from mrt_tf.layers.attention import Attention
from mrt_tf.layers.common import Shape, Tensor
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
        self.num_preferences = num_preferences
        self.blocks = [
            TransformerLayer(Attention(num_heads, attention_dropout), feed_forward_ratio, dropout)
            for _ in range(num_layers)
        ]

    def build(self, inputs_shape: Shape) -> None:
        for block in self.blocks:
            block.build(inputs_shape)

    def is_item(self, layout: Layout) -> Tensor:
        """Returns `[rows, width]`: true at items, false at tokens and padding."""
        columns = ops.arange(ops.shape(layout.mask)[1])
        return layout.pack(layout.mask & (columns >= self.num_preferences))

    def get_config(self) -> dict[str, Any]:
        block = self.blocks[0]
        return {
            **super().get_config(),
            "num_preferences": self.num_preferences,
            "num_heads": block.attention.num_heads,
            "feed_forward_ratio": block.feed_forward_ratio,
            "dropout": block.dropout.rate,
            "attention_dropout": block.attention.dropout.rate,
            "num_layers": len(self.blocks),
        }
