"""The evaluator: where the items that each case wants rank among the others."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from mrt_tf.config import Config
from mrt_tf.data.cases import Cases
from mrt_tf.data.queries import Query
from mrt_tf.data.splits import Part, Split
from mrt_tf.evaluation.metrics import CUTOFFS, MAIN_METRIC, gains
from mrt_tf.runtime import in_lanes

# One place more than any metric reads shows whether a tie runs past the end of the list.
LIST_LENGTH = max(CUTOFFS) + 1

# Beyond so many scores (cases times items), a fixed random sample of the cases is ranked.
REPORT_BUDGET, EPOCH_BUDGET = 5_000_000_000, 400_000_000
MIN_CASES, MAX_CASES, MAX_BASKETS = 2_000, 200_000, 10_000
# Each of a user's cases repeats their history, so a bot's would take quadratic time.
MAX_PAST_EVENTS, _SCORES_PER_PAST_EVENT = 10_000, 500
_NOT_OFFERED = np.finfo(np.float32).min


class Recommends(Protocol):
    """A scorer or a simple rule."""

    def best(self, query: Query, k: int, exclude_seen: bool) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's best `k` item numbers, filled up with 0, and their scores."""


class Rates(Protocol):
    def rate(self, query: Query, candidates: np.ndarray) -> np.ndarray:
        """Returns the scores of each row's `[batch, n]` candidates."""


class Lists(NamedTuple):
    """`[cases, LIST_LENGTH]` recommendations, best first."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def in_order(cls, items: np.ndarray) -> "Lists":
        """For lists that come without scores, and so without ties."""
        return cls(items, np.broadcast_to(-np.arange(items.shape[1]), items.shape))


def rows_per_chunk(num_items: int) -> int:
    """How many histories to score at once: enough to be quick, few enough for the memory."""
    return int(np.clip(2**22 // num_items, 64, 512))


def affordable(cases: Cases, seed: int | tuple[int, ...], budget: int = REPORT_BUDGET) -> Cases:
    """A fixed sample that is large enough to judge by, and smaller where cases cost more."""
    cases = dataclasses.replace(cases, max_history=MAX_PAST_EVENTS)
    history = np.minimum(cases.history_lengths, MAX_PAST_EVENTS).sum() // max(1, len(cases))
    cost = cases.sequences.num_items + _SCORES_PER_PAST_EVENT * history
    return cases.sample(int(np.clip(budget // cost, MIN_CASES, MAX_BASKETS)), seed)


def cases_to_rank(split: Split, part: Part, seed: int, budget: int = REPORT_BUDGET) -> Cases:
    cases = split.cases(part)
    if split.baskets:
        return affordable(cases, (seed, int(part)), budget)
    # The papers rank every user's event, so here a sample is the last resort.
    limit = np.clip(budget // split.known().sum(), MIN_CASES, MAX_CASES)
    return cases.sample(int(limit), (seed, int(part)))


def validation(split: Split, config: Config) -> Callable[[Recommends], float] | None:
    """Returns a function from a scorer to its full NDCG@10, or None if nothing validates."""
    evaluator = Evaluator(cases_to_rank(split, Part.VALID, config.seed, EPOCH_BUDGET))
    if not len(evaluator.cases):
        return None
    return lambda scorer: float(evaluator.score(scorer, config.exclude_seen).mean())


def keep_only(query: Query, keep: np.ndarray) -> Query:
    """Drops the events of a query that `keep` does not mark, and closes the gaps."""
    if (keep | (query.items == 0)).all():
        return query
    order = np.argsort(keep, axis=1, kind="stable")
    items, times = (np.take_along_axis(values * keep, order, axis=1) for values in query[:2])
    return Query(items, times, query.now)


class Evaluator:
    """Ranks the wanted items of some cases. Ranks count from 1, and ties count against them.

    Args:
        cases: The questions and their answers.
        num_items: How many items the scorers know, if not all. As in serving, the others are
            dropped from histories; where they are wanted, they are misses.

    Attributes:
        rows: The case of each wanted item, in rising order.
        targets: Each wanted item.
    """

    def __init__(self, cases: Cases, num_items: int | None = None) -> None:
        self.cases, self.num_items = cases, num_items or cases.sequences.num_items
        self.rows, self.targets = cases.distinct_wanted()
        self._chunks = list(cases.chunks(rows_per_chunk(self.num_items)))

    def query(self, rows: np.ndarray) -> Query:
        query = self.cases[rows].query()
        return keep_only(query, query.items <= self.num_items)

    def score(self, scorer: Recommends, exclude_seen: bool) -> np.ndarray:
        """Each case's full NDCG@10."""
        return self.score_lists(self.lists(scorer, exclude_seen))

    def score_lists(self, lists: Lists) -> np.ndarray:
        return gains(self.full_ranks(lists), MAIN_METRIC, self.rows)

    def lists(self, scorer: Recommends, exclude_seen: bool) -> Lists:
        shape = len(self.cases), LIST_LENGTH
        lists = Lists(np.zeros(shape, np.int32), np.zeros(shape))

        def fill(rows: np.ndarray) -> None:
            found = scorer.best(self.query(rows), LIST_LENGTH, exclude_seen)
            lists.items[rows], lists.scores[rows] = found[0], _finite(found[1])

        self._for_each_chunk(fill)
        return lists

    def variants(self, best: Callable[[Query, int], dict[str, np.ndarray]]) -> dict[str, Lists]:
        """Like `lists`, for a function that returns each row's best items in several variants."""
        found: dict[str, np.ndarray] = {}
        empty = np.zeros((len(self.cases), LIST_LENGTH), np.int32)

        def fill(rows: np.ndarray) -> None:
            for name, items in best(self.query(rows), LIST_LENGTH).items():
                if name not in found:
                    found[name] = empty.copy()
                found[name][rows] = items

        self._for_each_chunk(fill)
        return {name: Lists.in_order(items) for name, items in found.items()}

    def full_ranks(self, lists: Lists) -> np.ndarray:
        """Each wanted item's place in its case's list, or `inf` if it has none."""
        wanted = self._find(np.arange(len(self.cases))[:, None], lists.items)
        wanted[lists.scores <= lists.scores[:, -1:]] = -1  # The tie may go on past the list.
        ranks = np.full(len(self.targets), np.inf)
        ranks[wanted[wanted >= 0]] = _places(lists.scores, wanted >= 0)[wanted >= 0]
        return ranks

    def sampled_ranks(self, scorer: Rates, negatives: np.ndarray) -> np.ndarray:
        """Each wanted item's place among its case's wanted items and `[cases, n]` negatives."""
        ranks = np.full(len(self.targets), np.inf)
        starts = np.searchsorted(self.rows, np.arange(len(self.cases) + 1))

        def fill(rows: np.ndarray) -> None:
            cells = starts[rows, None] + np.arange((starts[rows + 1] - starts[rows]).max())
            targets = self.targets.take(cells, mode="clip") * (cells < starts[rows + 1, None])
            candidates = np.hstack([targets, negatives[rows]]).astype(np.int32)
            candidates[candidates > self.num_items] = 0
            scores = _finite(scorer.rate(self.query(rows), candidates))
            offered = (candidates > 0) & (scores > _NOT_OFFERED)
            wanted = offered & (np.arange(candidates.shape[1]) < cells.shape[1])
            places = _places(np.where(offered, scores, -np.inf), wanted)
            ranks[cells[wanted[:, : cells.shape[1]]]] = places[wanted]

        self._for_each_chunk(fill)
        return ranks

    @functools.cached_property
    def repeats(self) -> np.ndarray:
        """Marks the wanted items that are in their case's history."""
        repeats = np.zeros(len(self.targets), bool)
        for rows in self._chunks:
            wanted = self._find(rows[:, None], self.cases[rows].query().items)
            repeats[wanted[wanted >= 0]] = True
        return repeats

    def _for_each_chunk(self, work: Callable[[np.ndarray], None]) -> None:
        for rows in self._chunks[:1]:  # A scorer's first call traces it, and one thread is enough.
            work(rows)
        list(in_lanes(work, self._chunks[1:]))

    def _find(self, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The index in `targets` of each (case, item), or -1 if the case does not want it."""
        stride = self.cases.sequences.num_items + 1
        wanted, asked = self.rows * stride + self.targets, rows * stride + items
        places = np.searchsorted(wanted, asked)
        return np.where(wanted.take(places, mode="clip") == asked, places, -1)


def _places(scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Each cell's place in its row, best first. Among equals, the wanted ones come last."""
    return np.lexsort((wanted, -scores), axis=1).argsort(axis=1) + 1


def _finite(scores: np.ndarray) -> np.ndarray:
    if not (scores < np.inf).all():
        raise FloatingPointError("The model's scores are not finite.")
    return scores
