"""Why items score as they do, for a query of one row."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf

from mrt_tf.data.queries import Query
from mrt_tf.ranking.scorer import Scorer, as_tensors
from mrt_tf.ranking.sources.own_items import OwnItems

# Each item that is tried costs one more request.
_MAX_TRIED, _MAX_CELLS = 100, 2**22
_ROUNDING = 1e-4  # Scores differ by less than this from one batch to another.
_ATTENDED_ITEMS = 3
_NOTABLE = 0.05  # Of the largest weight.


class Reasons(NamedTuple):
    """For each of some items, what its score would miss most.

    Attributes:
        sources: The source without which the score falls most.
        causes: The history item without which it falls most, or 0 if it falls without none.
        effects: How far it falls without that item.
        parts: By source, how far it falls without that source.
    """

    sources: list[str]
    causes: np.ndarray
    effects: np.ndarray
    parts: dict[str, np.ndarray]


def find_reasons(scorer: Scorer, query: Query, items: np.ndarray) -> Reasons:
    """Scores `items` again without each source, and without each item of the history."""
    history = pd.unique(query.items[0, ::-1])
    history = history[scorer.known[history]]
    # An item that is offered again may owe that to its own events, however old they are.
    offered_again = history[np.isin(history, items)]
    tried = pd.unique(np.concatenate([[0], history[:_MAX_TRIED], offered_again[:_MAX_TRIED]]))
    step = max(1, _MAX_CELLS // query.items.size)
    chunks = np.split(tried, range(step, len(tried), step))
    scores = np.concatenate([_rate_without(scorer, query, chunk, items) for chunk in chunks])
    falls = scores[0] - scores
    falls[falls < _ROUNDING] = 0
    parts = {name: part[0] for name, part in scorer.parts(query, items[None]).items()}
    # Being new to the user can raise a score, but "own items" would suggest the opposite.
    own = np.where(np.isin(items, history), parts.get(OwnItems.label, -np.inf), -np.inf)
    sources = pd.DataFrame(parts | {OwnItems.label: own}).idxmax(axis=1).tolist()
    return Reasons(sources, tried[falls.argmax(axis=0)], falls.max(axis=0), parts)


def _rate_without(
    scorer: Scorer, query: Query, removed: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """Returns `[removed, items]`: the scores when all the events of one item are left out."""
    histories, times, now = (np.repeat(part, len(removed), axis=0) for part in query)
    histories[histories == removed[:, None]] = 0
    return scorer.rate(Query(histories, times, now), np.tile(items, (len(removed), 1)))


def attention_columns(
    scorer: Scorer, query: Query, items: np.ndarray, item_ids: pd.Index
) -> dict[str, Any]:
    """The preference that gives each item most of the network's score, and what it attended to."""
    known = scorer.known[query.items[0]]
    read = Query(query.items[:, known], query.times[:, known], query.now)
    read = read.newest(scorer.model.max_length)
    preferences, attention = (
        part.numpy()[0] for part in scorer.model.preferences(as_tensors(read))
    )
    vectors = tf.gather(scorer.vectors, items).numpy()
    # Pooling is linear up to a positive factor, so each preference's share is a dot product.
    chosen = (vectors[:, : preferences.shape[1]] @ preferences.T).argmax(axis=1)
    by_item = pd.DataFrame(attention.T).groupby(item_ids[read.items[0] - 1], sort=False).sum()
    attended = [by_item[k].nlargest(_ATTENDED_ITEMS) for k in chosen]
    attended = [weights[weights >= _NOTABLE * weights.max()] for weights in attended]
    return {
        "preference": chosen + 1,
        "because": [weights.index.tolist() for weights in attended],
        "attention": [weights.tolist() for weights in attended],
    }
