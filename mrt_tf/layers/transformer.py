"""One transformer layer."""

from typing import Any

import keras

from mrt_tf.layers.attention import Attention
from mrt_tf.layers.common import Shape, Tensor, dense, layer_norm, policy_of, serializable
from mrt_tf.layers.noise import Dropout


@serializable
class TransformerLayer(keras.Layer):
    """Eq. 2: attention, then a feed-forward network, each as `LayerNorm(x + dropout(f(x)))`.

    Call arguments:
        inputs: `[rows, width, hidden]`.
        visible: Broadcasts to `[rows, width, width]`; true where a query may see a key.
        positions: `[rows, width]`, passed on to the attention.
        side: Added to the queries and keys, but not to the values.
    """

    def __init__(
        self,
        attention: Attention,
        feed_forward_ratio: int = 1,
        dropout: float = 0.0,
        activation: str = "relu",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.attention = attention
        self.feed_forward_ratio = feed_forward_ratio
        self.activation = activation
        self.supports_masking = True
        self.dropout = Dropout(dropout, dtype=self.dtype_policy)

    def build(self, inputs_shape: Shape) -> None:
        hidden: Any = inputs_shape[-1]
        with policy_of(self):
            self.projection = dense(hidden)
            self.attention_norm = layer_norm()
            self.expand = dense(hidden * self.feed_forward_ratio, activation=self.activation)
            self.contract = dense(hidden)
            self.output_norm = layer_norm()
        self.attention.build(inputs_shape)
        for layer in (self.projection, self.attention_norm, self.expand, self.output_norm):
            layer.build(inputs_shape)
        self.contract.build((*inputs_shape[:-1], self.expand.units))

    def call(
        self,
        inputs: Tensor,
        visible: Tensor,
        positions: Tensor = None,
        side: Tensor = None,
        training: bool = False,
    ) -> Tensor:
        guide = inputs if side is None else inputs + side
        context, _ = self.attention(guide, guide, inputs, visible, positions, training=training)
        return self.combine(inputs, context, training)

    def combine(self, inputs: Tensor, context: Tensor, training: bool) -> Tensor:
        """Everything after the attention. It treats each position alone."""
        hidden = inputs + self.dropout(self.projection(context), training=training)
        hidden = self.attention_norm(hidden)
        update = self.contract(self.expand(hidden))
        return self.output_norm(hidden + self.dropout(update, training=training))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "attention": keras.layers.serialize(self.attention),
            "feed_forward_ratio": self.feed_forward_ratio,
            "dropout": self.dropout.rate,
            "activation": self.activation,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "TransformerLayer":
        return cls(**{**config, "attention": keras.layers.deserialize(config["attention"])})
