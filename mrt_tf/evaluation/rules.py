"""The simple rules that a model has to beat, counted from the events that it learned from."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
from scipy import sparse

from mrt_tf.data.cooccurrence import strongest
from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences, spans
from mrt_tf.evaluation.evaluator import keep_only

BESTSELLER_DAYS = (1, 3, 7, 30)
FALLBACK_DAYS = 7
#: How much less an event counts than the one after it.
OWN_DECAYS = {"most frequent": 0.9999, "frequent and recent": 0.99, "most recent": 0.7}
REACH, NUM_FOLLOWERS, MAX_HISTORY = 3, 50, 2_000
_DAY = 86_400
_VOTE = 1e9  # Any vote outweighs the standing, which then only breaks ties.

Votes = Callable[[np.ndarray], sparse.csr_array]


@dataclasses.dataclass(frozen=True, eq=False)
class Rule:
    """Recommends by votes, then by a fixed standing. It is asked as a scorer is.

    Attributes:
        standing: Each item number's score, up to 1; 0 for an item that the rule does not know.
        votes: From left-padded histories to `[batch, num_items + 1]` votes.
    """

    standing: np.ndarray
    votes: Votes | None = None

    @functools.cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(-self.standing, kind="stable")[: np.count_nonzero(self.standing)]

    def best(self, query: Query, k: int, exclude_seen: bool) -> tuple[np.ndarray, np.ndarray]:
        histories = keep_only(query, self.standing[query.items] > 0).items
        seen = _tally(histories, 1, len(self.standing)) if exclude_seen else None
        needed = np.full(len(histories), k) + (0 if seen is None else np.diff(seen.indptr))
        rows, places = spans(0 * needed, np.minimum(needed, len(self._order)))
        shape = len(histories), len(self.standing)
        scores = sparse.csr_array((np.ones(len(rows)), (rows, self._order[places])), shape)
        if self.votes:
            scores += _VOTE * self.votes(histories[:, -MAX_HISTORY:])
        if seen is not None:
            scores -= scores * (seen > 0)
        scores.data += self.standing[scores.indices]
        return _best_cells(scores, k)

    def rate(self, query: Query, candidates: np.ndarray) -> np.ndarray:
        """Scores by the standing alone."""
        return np.where(self.standing[candidates] > 0, self.standing[candidates], -np.inf)


def popularity(past: Sequences, known: np.ndarray) -> Rule:
    """The papers' baseline: all-time counts of the `known` items, with ties left as they are."""
    counts = past.counts() + 1
    return Rule(known * counts / counts.max())


def simple_rules(past: Sequences, asked: np.ndarray) -> dict[str, Rule]:
    """Bestsellers, own items and followers, by name, for histories of the `asked` item numbers."""
    all_time, age = past.counts(), past.seconds.max(initial=0) - past.seconds
    sales = {
        days: np.bincount(past.items[age < days * _DAY], minlength=len(all_time))
        for days in BESTSELLER_DAYS
    }
    fallback = _standing(all_time, sales[FALLBACK_DAYS])
    rules = {"all-time bestsellers": Rule(_standing(sales[FALLBACK_DAYS], all_time))}
    for days in BESTSELLER_DAYS if past.has_clock else ():
        name = f"bestsellers of {days} days" if days > 1 else "bestsellers of the last day"
        rules[name] = Rule(_standing(fallback, sales[days]))
    size, table = len(all_time), _followers(past, asked)
    for name, decay in OWN_DECAYS.items():
        own = functools.partial(_tally, decay=decay, size=size)
        rules[f"own items, {name}"] = Rule(fallback, own)

    def followers(histories: np.ndarray) -> sparse.csr_array:
        return _tally(histories[:, -REACH:], 0.5, size) @ table

    def own_then_followers(histories: np.ndarray) -> sparse.csr_array:
        return 100 * _tally(histories[:, -REACH:], 0.5, size) + followers(histories)

    return rules | {
        "followers": Rule(fallback, followers),
        "own last three, then followers": Rule(fallback, own_then_followers),
    }


def _standing(tie_break: np.ndarray, sales: np.ndarray) -> np.ndarray:
    """Distinct scores in the order of `sales`; 0 for an item that has neither number."""
    places = np.lexsort((tie_break, sales)).argsort() + 1
    return (tie_break + sales > 0) * places / len(places)


def _tally(histories: np.ndarray, decay: float, size: int) -> sparse.csr_array:
    """Counts each history's items. The newest event counts 1, and each before it less."""
    rows, columns = np.nonzero(histories)
    weights = decay ** np.arange(histories.shape[1], dtype=float)[::-1]
    cells = weights[columns], (rows, histories[rows, columns])
    return sparse.csr_array(cells, (len(histories), size))


def _followers(past: Sequences, asked: np.ndarray) -> sparse.csr_array:
    """Row `i` has what most often came soon after item `i`, as shares of its largest count."""
    size, after = past.num_items + 1, past.after() * np.isin(past.items, asked)
    counts = sparse.csr_array((size, size), dtype=np.float32)
    for gap in range(1, REACH + 1):
        first = np.flatnonzero(after >= gap)
        pairs = past.items[first], past.items[first + gap]
        counts += sparse.csr_array((np.full(len(first), 1 / gap, np.float32), pairs), counts.shape)
    items, values = strongest(counts, NUM_FOLLOWERS)
    rows, places = np.nonzero(items)
    shares = values[rows, places] / values[rows, 0].astype(float)
    return sparse.csr_array((shares, (rows, items[rows, places])), counts.shape)


def _best_cells(scores: sparse.csr_array, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `strongest`, in double precision, and quicker where rows are about equally full."""
    sizes = np.diff(scores.indptr)
    filled = np.arange(max(k, sizes.max())) < sizes[:, None]
    items, values = np.zeros(filled.shape, np.int32), np.zeros(filled.shape)
    items[filled], values[filled] = scores.indices, scores.data
    order = np.argsort(-values, axis=1)[:, :k]
    return np.take_along_axis(items, order, axis=1), np.take_along_axis(values, order, axis=1)
