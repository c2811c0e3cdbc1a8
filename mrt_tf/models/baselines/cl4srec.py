"""CL4SRec (Xie et al., 2022)."""

from keras import ops

from mrt_tf.config import ModelOptions
from mrt_tf.data.batches import Batch
from mrt_tf.layers.common import HIDDEN_LOGIT, Tensor, serializable
from mrt_tf.layers.layout import Layout, layout_of
from mrt_tf.layers.sequence_encoder import SequenceEncoder
from mrt_tf.models.baselines.sampling import lengths_of, random_span, random_subset
from mrt_tf.models.baselines.sequential import LeftToRight
from mrt_tf.models.losses import weighted_mean
from mrt_tf.models.objective import Terms
from mrt_tf.models.padding import left_pad

CROP, MASK, REORDER = range(3)
SPAN_SHARE, MASK_SHARE = 0.6, 0.3


@serializable
class CL4SRec(LeftToRight):
    """A causal transformer that must also match two augmented views of each history."""

    @staticmethod
    def weigh_terms(options: ModelOptions) -> dict[str, float]:
        return {"next_item": 1.0, "contrastive": 0.01}

    def create_layers(self, options: ModelOptions) -> None:
        super().create_layers(options)
        self.encoder = SequenceEncoder(options, "bert")

    def states(self, items: Tensor, layout: Layout, training: bool) -> Tensor:
        inputs = self.items(items) + self.positions(layout.recency())
        return self.encoder(inputs, layout=layout, causal=True, training=training)

    def augment(self, items: Tensor, operations: Tensor) -> tuple[Tensor, Tensor]:
        """Applies each row's operation. Returns the view before and after masking."""
        lengths, width = lengths_of(items), ops.shape(items)[1]
        span = random_span(self.noise, items, ops.maximum(1, ops.floor(SPAN_SHARE * lengths)))
        cropped = left_pad(ops.where(span, items, 0), self.max_length)
        # Sorting by these keys leaves the rest in place, and shuffles the span.
        first = ops.cast(ops.argmax(ops.cast(span, "int32"), axis=1), "float32")[:, None]
        keys = first + self.noise.uniform(ops.shape(items)) / 2
        order = ops.argsort(ops.where(span, keys, ops.arange(width, dtype="float32")))
        view = ops.where(operations == REORDER, ops.take_along_axis(items, order, axis=1), items)
        view = ops.where(operations == CROP, cropped, view)
        masked = random_subset(self.noise, items, ops.floor(MASK_SHARE * lengths))
        return view, ops.where(masked & (operations == MASK), 0, view)

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        size = ops.shape(batch.histories)[0]
        first = self.noise.integers([size, 1], 0, 2)
        second = (first + self.noise.integers([size, 1], 1, 2)) % 3
        views = [self.augment(batch.histories, operations) for operations in (first, second)]
        states = ops.concatenate(
            [
                self.last_state(view, layout_of(real > 0, batch.places), training)
                for real, view in views
            ]
        )
        # Unscaled, products of normalised states saturate the softmax and swamp the other loss.
        logits = self.score(states, states) * self.options.hidden_size**-0.5
        logits += HIDDEN_LOGIT * ops.eye(2 * size)
        partners = (ops.arange(2 * size) + size) % (2 * size)
        losses = ops.sparse_categorical_crossentropy(partners, logits, from_logits=True)
        contrastive = weighted_mean(losses, 1, ops.tile(batch.weights[:, -1], [2]))
        return {**super().loss_terms(batch, training), "contrastive": contrastive}
