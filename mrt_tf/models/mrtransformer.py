"""MrTransformer (Ma et al., 2022, section 3.2)."""

import numpy as np
from keras import ops

from mrt_tf.config import EditingOptions, ModelOptions
from mrt_tf.data.batches import Batch
from mrt_tf.data.queries import Query
from mrt_tf.layers import MaskedEncoder, PreferenceIdentification, coverage_loss
from mrt_tf.layers.common import Tensor, layer_norm, serializable, unit, with_ones
from mrt_tf.layers.competition import CompetingIdentification
from mrt_tf.layers.elapsed import ElapsedEmbedding
from mrt_tf.layers.embedding import embedding
from mrt_tf.layers.layout import Layout, flatten_cells, layout_of
from mrt_tf.layers.noise import Dropout
from mrt_tf.models.base import NextItemModel
from mrt_tf.models.losses import Examples, softmax_loss, weighted_mean
from mrt_tf.models.objective import Objective, Terms
from mrt_tf.models.padding import newest_order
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

    By default this is the paper's network. `causal=True` gives the form that the commands use,
    which learns from every prefix of a history in one pass; see docs/method.md.
    """

    has_preferences = True

    @staticmethod
    def weigh_terms(options: ModelOptions) -> dict[str, float]:
        # Items that compete for preferences need no loss to keep them apart.
        return {"next_item": 1.0} | (
            {} if options.causal else {"coverage": options.coverage_weight}
        )

    def create_layers(self, options: ModelOptions) -> None:
        count, hidden = options.num_preferences, options.hidden_size
        self.trains_every_position = options.causal
        self.items = self.create_item_table(hidden)
        if not options.causal:
            # The K preference tokens, then the positions, counted back from the newest item.
            self.slots = embedding(count + options.max_length, hidden)
        if options.use_categories:
            self.category_vectors = embedding(self.num_categories + 1, hidden)
        if options.decoder == "dot":
            self.bias = embedding(self.num_items + 1, 1)
        self.input_norm = layer_norm()
        self.input_dropout = Dropout(options.dropout)
        dropouts = options.dropout, options.attention_dropout
        shape = options.num_heads, options.feed_forward_ratio, *dropouts
        if options.causal:
            self.encoder = MaskedEncoder(0, *shape, options.num_layers, causal=True)
            self.identification = CompetingIdentification(count, options.dropout)
            if options.use_times:
                self.gaps, self.waits = ElapsedEmbedding(hidden), ElapsedEmbedding(hidden)
                self.ages = ElapsedEmbedding(1)
        else:
            self.encoder = MaskedEncoder(count, *shape, options.num_layers)
            self.identification = PreferenceIdentification(
                count, *shape, identity_values=options.identity_values
            )

    def cells(self, lengths: np.ndarray) -> np.ndarray:
        return lengths if self.options.causal else lengths + self.options.num_preferences

    def embed(self, items: Tensor) -> Tensor:
        if self.options.use_categories:
            return self.items(items) + self.category_vectors(ops.take(self.categories, items))
        return self.items(items)

    def identify(self, batch: Batch, training: bool = False) -> tuple[Tensor, Tensor]:
        """Eq. 3 and 4: P and A for each of `examples(batch)`."""
        if not self.options.causal:
            return self.identify_whole(batch.histories, batch.places, training)
        layout = layout_of(batch.histories > 0, batch.places)
        found = self.identify_prefixes(batch.histories, batch.times, layout, training)
        return flatten_cells(found[0]), flatten_cells(found[1])

    def identify_whole(
        self, histories: Tensor, places: Tensor = None, training: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The paper's form: K tokens stand before each history, and items see both ways."""
        count, length = self.options.num_preferences, ops.shape(histories)[1]
        items = ops.concatenate([ops.tile(histories[:, -1:], [1, count]), histories], axis=1)
        slots = ops.concatenate([ops.arange(count), count + length - 1 - ops.arange(length)])
        layout = layout_of(items > 0, places)
        slots = layout.pack(ops.broadcast_to(slots, ops.shape(items)))
        inputs = self.embed(layout.pack(items))
        if not self.options.newest_in_tokens:
            inputs *= ops.cast(slots >= count, inputs.dtype)[..., None]
        inputs = self.input_dropout(self.input_norm(inputs + self.slots(slots)), training=training)
        encoded = self.encoder(inputs, layout=layout, training=training)
        return self.identification(encoded, layout=layout, training=training)

    def identify_prefixes(
        self, histories: Tensor, times: Tensor, layout: Layout, training: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The causal form: one pass gives P and A for the prefix that ends at each cell.

        `times` has one more column than `histories`, so each item's time is followed by that of
        the request that it is the newest item for.
        """
        vectors = self.embed(layout.pack(histories))
        inputs = tokens = self.input_norm(vectors)
        ages = 0.0
        if self.options.use_times:
            happened, asked = layout.pack(times[:, :-1]), layout.pack(times[:, 1:])
            previous = layout.pack(ops.pad(times[:, :-2], [(0, 0), (1, 0)]))
            inputs += self.gaps(previous, happened)
            tokens += self.waits(happened, asked)
            ages = self.ages(happened[:, None, :], asked[:, :, None])[..., 0]
        inputs, tokens = (self.input_dropout(x, training=training) for x in (inputs, tokens))
        states = self.encoder(inputs, layout=layout, training=training)
        visible = layout.visible(causal=True)
        return self.identification(states, tokens, vectors, visible, bias=ages, training=training)

    def newest_preferences(self, query: Query) -> tuple[Tensor, Tensor]:
        if not self.options.causal:
            return self.identify_whole(query.items)
        times = ops.concatenate([query.times, query.now[:, None]], axis=1)
        preferences, attention = self.identify_prefixes(query.items, times, Layout(query.items > 0))
        return preferences[:, -1], attention[:, -1]

    def preferences(self, histories: Tensor | Query) -> tuple[Tensor, Tensor]:
        """Returns P, `[batch, K, hidden]`, and A, `[batch, K, length]`, for any padding."""
        query = histories if isinstance(histories, Query) else untimed(histories)
        columns = newest_order(query.items, self.max_length)
        items, times = (ops.take_along_axis(values, columns, axis=1) for values in query[:2])
        preferences, attention = self.newest_preferences(Query(items, times, query.now))
        # Put each weight back under the column that its item came from.
        return preferences, ops.matmul(attention, ops.one_hot(columns, ops.shape(query.items)[1]))

    def pool(self, preferences: Tensor) -> Tensor:
        """Eq. 7's p: the sum of the preferences."""
        total = ops.sum(preferences, axis=-2)
        return with_ones(total) if self.options.decoder == "dot" else COSINE_SCALE * unit(total)

    def represent(self, query: Query) -> Tensor:
        return self.pool(self.newest_preferences(query.newest(self.max_length))[0])

    def encode(self, histories: Tensor) -> Tensor:
        return self.represent(untimed(histories))

    def item_vectors(self, items: Tensor) -> Tensor:
        """Eq. 7's W and b: the decoder is tied to the input embeddings."""
        if self.options.decoder == "dot":
            return ops.concatenate([self.embed(items), self.bias(items)], axis=-1)
        return unit(self.embed(items))

    def examples(self, batch: Batch) -> Examples:
        """One for each history or, in the causal form, for each cell of the packed batch."""
        if not self.options.causal:
            return Examples(batch.targets, batch.histories, batch.weights[:, -1])
        layout, length = layout_of(batch.histories > 0, batch.places), ops.shape(batch.histories)[1]
        whole = ops.concatenate([batch.histories, batch.targets], axis=1)
        ahead = (whole[:, step : step + length] for step in range(1, batch.targets.shape[1] + 1))
        targets = [layout.pack(ops.where(layout.mask, items, 0)) for items in ahead]
        seen = ops.where(layout.visible(causal=True), layout.pack(batch.histories)[:, None, :], 0)
        packed = ops.stack(targets, axis=-1), seen, layout.pack(batch.weights)
        return Examples(*map(flatten_cells, packed))

    def loss_terms(self, batch: Batch, training: bool = False) -> Terms:
        return self.recommendation_terms(*self.identify(batch, training), self.examples(batch))

    def recommendation_terms(
        self, preferences: Tensor, attention: Tensor, examples: Examples
    ) -> Terms:
        """The two terms of Eq. 9."""
        queries, real = self.pool(preferences), examples.targets[:, 0] > 0
        terms = {"next_item": softmax_loss(self, queries, examples, self.options.num_negatives)}
        if "coverage" in self.term_weights:
            terms["coverage"] = weighted_mean(coverage_loss(attention), real, examples.weights)
        return terms

    def pretraining(self, options: EditingOptions) -> Objective:
        return PreferenceEditingModel(self, **options.values(EditingOptions))


def untimed(histories: Tensor) -> Query:
    items = ops.cast(histories, "int32")
    times = ops.zeros_like(items, "int64")
    return Query(items, times, times[:, 0])
