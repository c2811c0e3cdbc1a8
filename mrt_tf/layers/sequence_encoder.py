"""The transformer stacks that the baselines are built from."""

from typing import Any, Literal

import keras

from mrt_tf.config import ModelOptions
from mrt_tf.layers.attention import Attention
from mrt_tf.layers.common import Tensor, layer_norm
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.local_attention import LocalAttention
from mrt_tf.layers.noise import Dropout
from mrt_tf.layers.sasrec_layer import SASRecLayer
from mrt_tf.layers.transformer import TransformerLayer


class SequenceEncoder(keras.Layer):
    """A stack of transformer layers over a history.

    Args:
        options: The sizes and dropout rates.
        style: "sasrec" normalises before each sublayer and once at the end; "bert" normalises
            the input and after each sublayer.
        local_heads: How many heads use `LocalAttention`.
        activation: Of the feed-forward network; the default is the style's own.

    Call arguments:
        inputs: `[rows, width, hidden]` embeddings, with their positions already added.
        layout: The layout in which they are packed.
        causal: Whether a position sees only itself and earlier ones.
        side: Added to every layer's queries and keys.
    """

    def __init__(
        self,
        options: ModelOptions,
        style: Literal["sasrec", "bert"],
        local_heads: int = 0,
        activation: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.style = style
        block, usual = (SASRecLayer, "relu") if style == "sasrec" else (TransformerLayer, "gelu")
        heads = options.num_heads, options.attention_dropout
        self.blocks = [
            block(
                LocalAttention(*heads, local_heads, options.max_length)
                if local_heads
                else Attention(*heads),
                options.feed_forward_ratio,
                options.dropout,
                activation or usual,
            )
            for _ in range(options.num_layers)
        ]
        self.norm = layer_norm()
        self.dropout = Dropout(options.dropout)

    def build(self, inputs_shape: Any) -> None:
        for layer in (*self.blocks, self.norm):
            layer.build(inputs_shape)

    def call(
        self,
        inputs: Tensor,
        side: Tensor = None,
        *,
        layout: Layout,
        causal: bool,
        training: bool = False,
    ) -> Tensor:
        visible, positions = layout.visible(causal), layout.recency()
        hidden = self.norm(inputs) if self.style == "bert" else inputs
        hidden = self.dropout(hidden, training=training)
        for block in self.blocks:
            hidden = block(hidden, visible, positions, side, training=training)
        return hidden if self.style == "bert" else self.norm(hidden)
