"""FISSA (Lin et al., 2020)."""

from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.layers.common import Tensor, dense, hiding, layer_norm, serializable
from mrt_tf.layers.layout import Layout
from mrt_tf.layers.noise import Dropout
from mrt_tf.layers.sequence_encoder import SequenceEncoder
from mrt_tf.models.baselines.sequential import LeftToRight


@serializable
class FISSA(LeftToRight):
    """Blends a local state x and a global one y, by a gate that depends on the candidate.

    A query is `[x; y; the gate's logit without the candidate]`, and an item's vector is
    `[e; its part of the gate's logit]`.
    """

    def create_layers(self, options: ModelOptions) -> None:
        super().create_layers(options)
        hidden = options.hidden_size
        self.encoder = SequenceEncoder(options, "bert", activation="relu")
        # One learned query times W_K is one vector.
        self.pooling_query, self.pooling_value = dense(1, use_bias=False), dense(hidden)
        self.pooled_norm, self.global_norm = layer_norm(), layer_norm()
        self.expand, self.contract = dense(hidden, activation="relu"), dense(hidden)
        self.history_gate, self.candidate_gate = dense(1), dense(1, use_bias=False)
        self.gain = self.add_weight(shape=(hidden,), initializer="ones", autocast=False)
        self.shift = self.add_weight(shape=(hidden,), initializer="zeros", autocast=False)
        self.dropout = Dropout(options.dropout)

    def states(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        embedded = self.items(items) * self.options.hidden_size**0.5
        inputs = embedded + self.positions(layout.recency())
        local = self.encoder(inputs, layout=layout, causal=True, training=training)
        # Pooling is over the prefix: the whole window would show y its own targets.
        logits = ops.swapaxes(self.pooling_query(embedded), 1, 2)
        weights = ops.softmax(logits + hiding(layout.visible(causal=True), logits.dtype))
        pooled = self.pooled_norm(ops.matmul(weights, self.pooling_value(embedded)))
        pooled = self.global_norm(pooled + self.contract(self.expand(pooled)))
        local, pooled = (self.dropout(state, training=training) for state in (local, pooled))
        gate = self.history_gate(ops.concatenate([pooled, embedded], axis=-1))
        return ops.concatenate([local, pooled, gate], axis=-1)

    def item_vectors(self, items: Tensor) -> Tensor:
        vectors = self.items(items)
        gate = self.candidate_gate(vectors * self.options.hidden_size**0.5)
        return ops.concatenate([vectors, gate], axis=-1)

    def score(self, queries: Tensor, vectors: Tensor) -> Tensor:
        """`LayerNorm(g x + (1 - g) y)·e`, expanded so that no `[m, n, hidden]` tensor is made."""
        queries, vectors = (ops.cast(side, "float32") for side in (queries, vectors))
        gate = ops.sigmoid(queries[..., -1:] + vectors[..., None, :, -1])
        x, y = (v - ops.mean(v, -1, keepdims=True) for v in ops.split(queries[..., :-1], 2, -1))
        step, vectors, dot = x - y, vectors[..., :-1], super().score
        yy, ys, ss = (ops.mean(v, -1, keepdims=True) for v in (y * y, y * step, step * step))
        variance = yy + gate * (2 * ys + gate * ss)
        blend = dot(y * self.gain, vectors) + gate * dot(step * self.gain, vectors)
        shift = ops.sum(vectors * self.shift, axis=-1)[..., None, :]
        return blend * ops.rsqrt(ops.relu(variance) + 1e-8) + shift
