"""MrTransformer (Ma et al., 2022, section 3.2)."""

from keras import ops

from mrt_tf.config import EditingOptions, ModelOptions
from mrt_tf.data.batches import Batch
from mrt_tf.layers import MaskedEncoder, PreferenceIdentification, coverage_loss
from mrt_tf.layers.common import Tensor, embedding, layer_norm, serializable, unit, with_ones
from mrt_tf.layers.noise import Dropout
from mrt_tf.models.base import NextItemModel
from mrt_tf.models.losses import softmax_loss
from mrt_tf.models.objective import Objective, Terms
from mrt_tf.models.preference_editing import PreferenceEditingModel

COSINE_SCALE = 12.0


@serializable
class MrTransformer(NextItemModel):
    """Finds K preferences in a history, and predicts the next item from them.

    ```python
    model = MrTransformer(num_items=1000, num_preferences=3)
    model.compile(optimizer="adamw")
    model.fit(histories, targets)
    ```
    """

    has_preferences = True

    @staticmethod
    def weigh_terms(options: ModelOptions) -> dict[str, float]:
        return {"next_item": 1.0, "coverage": options.coverage_weight}

    def create_layers(self, options: ModelOptions) -> None:
        count, hidden = options.num_preferences, options.hidden_size
        self.items = embedding(self.num_items + 1, hidden)
        # The K preference tokens, then the positions, counted back from the newest item.
        self.slots = embedding(count + options.max_length, hidden)
        if options.use_categories:
            self.category_vectors = embedding(self.num_categories + 1, hidden)
        if options.decoder == "dot":
            self.bias = embedding(self.num_items + 1, 1)
        self.input_norm = layer_norm()
        self.input_dropout = Dropout(options.dropout)
        shared = (
            count,
            options.num_heads,
            options.feed_forward_ratio,
            options.dropout,
            options.attention_dropout,
        )
        self.encoder = MaskedEncoder(*shared, num_layers=options.num_layers)
        self.identification = PreferenceIdentification(
            *shared, identity_values=options.identity_values
        )

    def embed(self, items: Tensor) -> Tensor:
        if self.options.use_categories:
            return self.items(items) + self.category_vectors(ops.take(self.categories, items))
        return self.items(items)

    def preferences(self, histories: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """Eq. 3 and 4: returns P and A for left-padded histories."""
        count, length = self.options.num_preferences, ops.shape(histories)[1]
        items = ops.concatenate([ops.tile(histories[:, -1:], [1, count]), histories], axis=1)
        slots = ops.concatenate([ops.arange(count), count + length - 1 - ops.arange(length)])
        layout = self.layout(items, training, prefix=count)
        slots = layout.pack(ops.broadcast_to(slots, ops.shape(items)))
        inputs = self.embed(layout.pack(items))
        if not self.options.newest_in_tokens:
            inputs *= ops.cast(slots >= count, inputs.dtype)[..., None]
        inputs = self.input_dropout(self.input_norm(inputs + self.slots(slots)), training=training)
        encoded = self.encoder(inputs, layout=layout, training=training)
        return self.identification(encoded, layout=layout, training=training)

    def pool(self, preferences: Tensor) -> Tensor:
        """Eq. 7's p: the sum of the preferences."""
        total = ops.sum(preferences, axis=-2)
        return with_ones(total) if self.options.decoder == "dot" else COSINE_SCALE * unit(total)

    def encode(self, histories: Tensor) -> Tensor:
        return self.pool(self.preferences(histories)[0])

    def item_vectors(self, items: Tensor) -> Tensor:
        """Eq. 7's W and b: the decoder is tied to the input embeddings."""
        if self.options.decoder == "dot":
            return ops.concatenate([self.embed(items), self.bias(items)], axis=-1)
        return unit(self.embed(items))

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        return self.recommendation_terms(*self.preferences(batch.histories, training), batch)

    def recommendation_terms(self, preferences: Tensor, attention: Tensor, batch: Batch) -> Terms:
        """The two terms of Eq. 9."""
        queries, num_negatives = self.pool(preferences), self.options.num_negatives
        return {
            "next_item": softmax_loss(self, queries, batch.targets, batch.histories, num_negatives),
            "coverage": ops.mean(coverage_loss(attention)),
        }

    def pretraining(self, options: EditingOptions) -> Objective:
        return PreferenceEditingModel(self, **options.values(EditingOptions))
