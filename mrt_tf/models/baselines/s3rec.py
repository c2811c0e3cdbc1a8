"""S3-Rec (Zhou et al., 2020), without its attribute tasks."""

import numpy as np
from keras import ops

from mrt_tf.config import EditingOptions, ModelOptions
from mrt_tf.data.batches import Batch
from mrt_tf.layers.common import Tensor, dense, serializable
from mrt_tf.layers.layout import Layout, layout_of
from mrt_tf.layers.sequence_encoder import SequenceEncoder
from mrt_tf.models.baselines.sampling import lengths_of, random_span
from mrt_tf.models.baselines.sequential import LeftToRight, whole_sequences
from mrt_tf.models.losses import draw_outside, score_each, weighted_mean
from mrt_tf.models.objective import Objective, Pretraining, Terms

MASK_RATE = 0.2


@serializable
class S3Rec(LeftToRight):
    """A transformer that is pre-trained in both directions, and fine-tuned left to right."""

    def create_layers(self, options: ModelOptions) -> None:
        super().create_layers(options)
        self.encoder = SequenceEncoder(options, "bert")

    def states(self, items: Tensor, layout: Layout, training: bool, causal: bool = True) -> Tensor:
        inputs = self.items(items) + self.positions(layout.recency())
        return self.encoder(inputs, layout=layout, causal=causal, training=training)

    def pretraining(self, options: EditingOptions) -> Objective:
        return S3RecPretraining(self)


class S3RecPretraining(Pretraining):
    """Masked item prediction, and segment prediction."""

    def __init__(self, network: S3Rec) -> None:
        super().__init__(network, {"masked_item": 1.0, "segment": 0.5})
        self.item_head, self.segment_head = (dense(network.options.hidden_size) for _ in range(2))

    def cells(self, lengths: np.ndarray) -> np.ndarray:
        return np.minimum(lengths + 1, self.max_length)

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        network, noise = self.network, self.noise
        items = whole_sequences(batch)[:, -self.max_length :]
        layout = layout_of(items > 0, batch.places)

        def encode(shown: Tensor, contents: Tensor = items) -> Tensor:
            inputs = layout.pack(ops.where(shown, contents, 0))
            return network.states(inputs, layout, training, causal=False)

        masked = (noise.uniform(ops.shape(items)) < MASK_RATE) & (items > 0)
        masked = ops.concatenate([masked[:, :-1], ops.ones_like(masked[:, -1:])], axis=1)
        strangers = draw_outside(noise, items, items, network.num_items)
        pairs = ops.stack([layout.pack(items), layout.pack(strangers)], axis=-1)
        item_scores = score_each(network, self.item_head(encode(~masked)), pairs)

        lengths = lengths_of(items)
        sizes = 1 + ops.floor(noise.uniform(ops.shape(lengths)) * ops.floor(lengths / 2))
        span = random_span(noise, items, sizes)
        # The false segment is the next row's at the same place, so it is training data too.
        others = ops.roll(items, -1, axis=0)
        others = ops.where(others > 0, others, strangers)
        context, true, false = (
            layout.unpack(states, -1)
            for states in (encode(~span), encode(span), encode(span, others))
        )
        segments = ops.stack([true, false], axis=1)
        segment_scores = ops.sum(self.segment_head(context)[:, None] * segments, axis=-1)
        return {
            "masked_item": weighted_mean(_contrast(item_scores), layout.pack(masked)),
            "segment": ops.mean(_contrast(segment_scores)),
        }


def _contrast(scores: Tensor) -> Tensor:
    """Of a true and a false score. The inner sigmoids are in the authors' code."""
    return -ops.log_sigmoid(ops.sigmoid(scores[..., 0]) - ops.sigmoid(scores[..., 1]))
