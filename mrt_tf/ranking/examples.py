"""Held-out events as examples for the ranker."""

import numpy as np

from mrt_tf.data.cases import Cases
from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.ranking.ranked import STABLE_K, RankedScorer
from mrt_tf.ranking.ranker import Examples
from mrt_tf.ranking.scorer import as_tensors
from mrt_tf.runtime import in_lanes

# An example has so many items: wanted ones, random ones, and a sample of the offers.
_WIDTH, _WANTED, _RANDOM = 80, 16, 12
# Each source's first few offers are always in the sample, and later ones less and less often.
_SURE_OFFERS = 3
_UNTIMED_SHARE, _IN_BASKET_SHARE = 0.2, 0.5
_ENOUGH_CASES, _ASKINGS = 1500, 4


def questions(
    sequences: Sequences, held_out: np.ndarray, baskets: bool, limit: int, rng: np.random.Generator
) -> Cases:
    """Returns at most `limit` cases. A basket is asked for whole, and from a random line on.

    A few cases are each asked several times, since every asking draws other lines and other items.
    """
    cases = Cases.of(sequences, held_out, baskets)
    cases = cases[np.tile(np.arange(len(cases)), np.clip(_ENOUGH_CASES // len(cases), 1, _ASKINGS))]
    large = cases[(cases.sizes > 1) & (rng.random(len(cases)) < _IN_BASKET_SHARE)]
    starts = np.append(cases.starts, rng.integers(large.starts + 1, large.ends))
    cases = Cases(sequences, starts, np.append(cases.ends, large.ends))
    return cases.sample(limit, int(rng.integers(2**32)))


def make_examples(
    scorer: RankedScorer, cases: Cases, exclude_seen: bool, rng: np.random.Generator
) -> Examples:
    """Describes the cases with a scorer that has not seen them."""
    frequencies = scorer.model.frequencies.numpy().astype(float) * scorer.known
    shares = (frequencies / frequencies.sum() + scorer.known / scorer.known.sum()) / 2
    cumulative = np.cumsum(shares)
    ranks = np.concatenate([np.arange(1, int(n) + 1) for n in scorer.offer_counts(STABLE_K)])
    offer_chances = np.minimum(1, _SURE_OFFERS / ranks)

    def describe(job: tuple[Cases, np.random.Generator]) -> Examples:
        cases, rng = job
        query, count = cases.query(), len(cases)
        timed = rng.random(count) >= _UNTIMED_SHARE
        # An update's events may have items that the scorer has no number for.
        items = query.items * (query.items < scorer.size)
        query = Query(items, query.times * timed[:, None], query.now * timed)
        rows, wanted = cases.wanted()
        rows, wanted = rows[wanted < scorer.size], wanted[wanted < scorer.size]
        random = np.searchsorted(cumulative, cumulative[-1] * rng.random((count, _RANDOM)))
        extra = np.hstack([_some(rows, wanted, count, rng), random]).astype(np.int32)
        described = scorer.describe(as_tensors(query), extra, STABLE_K, exclude_seen, scorer.known)
        items, features = described[0].numpy(), np.asarray(memoryview(described[1]))

        keys = items + scorer.size * np.arange(count)[:, None]
        distinct, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        inverse = inverse.reshape(keys.shape)
        offered = np.zeros(len(distinct))
        np.maximum.at(offered, inverse[:, : len(ranks)].ravel(), np.tile(offer_chances, count))
        by_luck = 1 - (1 - shares[distinct % scorer.size]) ** _RANDOM
        is_wanted = np.isin(distinct, wanted + scorer.size * rows)
        drawn = rng.random(len(distinct)) < offered
        drawn[inverse[:, -_RANDOM:]] = True
        drawn &= ~is_wanted
        drawn[inverse[:, len(ranks) : -_RANDOM]] = True
        labels, chances = np.zeros(keys.size, np.int8), np.ones(keys.size, np.float32)
        labels[first] = np.where(is_wanted, 1, -1) * (drawn & (distinct % scorer.size > 0))
        chances[first] = np.maximum(offered + (1 - offered) * by_luck, 1e-9)

        labels, chances = labels.reshape(keys.shape), chances.reshape(keys.shape)
        order = np.argsort(np.choose(labels + 1, [1, 2, 0]) + rng.random(keys.shape), axis=1)
        useful = np.flatnonzero((labels > 0).any(axis=1) & (labels < 0).any(axis=1))
        kept = useful[:, None], order[useful, :_WIDTH]
        return Examples(features[kept].astype(np.float16), labels[kept], chances[kept])

    chunks = cases.chunks(int(np.clip(2**24 // scorer.size, 1, 128)))
    jobs = ((cases[rows], rng.spawn(1)[0]) for rows in chunks)
    return Examples(*map(np.concatenate, zip(*in_lanes(describe, jobs), strict=True)))


def _some(rows: np.ndarray, items: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Returns `[count, _WANTED]`: a random few of each row's items, filled up with 0."""
    items = items[np.lexsort((rng.random(len(rows)), rows))]
    places = np.arange(len(rows)) - np.searchsorted(rows, rows)
    table, kept = np.zeros((count, _WANTED), np.int32), places < _WANTED
    table[rows[kept], places[kept]] = items[kept]
    return table
