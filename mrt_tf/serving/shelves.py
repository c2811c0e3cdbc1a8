"""Dividing a history, and the catalogue with it, among a user's interests."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import unit
from mrt_tf.layers.competition import memberships
from mrt_tf.ranking.filters import in_basket
from mrt_tf.ranking.scorer import Scorer
from mrt_tf.serving.likeness import Likeness

_NAMED_ITEMS = 3


class Shelf(NamedTuple):
    """What to ask the scorer, for the list of one interest.

    Attributes:
        because: The interest's item numbers, newest first.
        query: The history with only those items.
        allowed: `bool[num_items + 1]`, the items that are like this interest, and more like it
            than like any other.
    """

    because: np.ndarray
    query: Query
    allowed: np.ndarray


class Shelver:
    """Turns a history's preferences into shelves, for a model that has preferences."""

    def __init__(self, scorer: Scorer, sequences: Sequences) -> None:
        self.scorer, self.model = scorer, scorer.model
        vectors = unit(self.model.embed(np.arange(scorer.size)))
        self.likeness = Likeness(np.asarray(vectors), scorer.known, sequences)

    def shelves(self, query: Query, exclude_seen: bool, allowed: np.ndarray) -> list[Shelf]:
        """Takes a query of one row. If no interest has an item to offer, one shelf has any."""
        allowed = allowed & self.scorer.known
        # A shelf's own query holds too little of the history for the scorer to filter by.
        allowed[query.items[exclude_seen | np.asarray(in_basket(query))]] = False
        shelves = [shelf for shelf in self._divide(query, allowed) if shelf.allowed.any()]
        return shelves or [Shelf(query.items[0, :0], query, allowed)]

    def _divide(self, query: Query, allowed: np.ndarray) -> Iterator[Shelf]:
        if not (interests := self.interests(query.items[0])):
            return
        vectors = self.likeness.vectors
        cosines = vectors @ np.stack([vectors[own].mean(axis=0) for own in interests], axis=1)
        # A bestseller scores well after anything, but not because of it.
        allowed = allowed & (cosines.max(axis=1) >= self.likeness.threshold)
        nearest = cosines.argmax(axis=1)
        for number, own in enumerate(interests):
            events = np.isin(query.items[0], own)
            asked = Query(query.items[:, events], query.times[:, events], query.now)
            yield Shelf(own, asked, allowed & (nearest == number))

    def preferences(self, history: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the distinct items that the network reads, newest first, and whose each is."""
        items = pd.unique(history[self.scorer.known[history]][::-1][: self.model.max_length])
        if not len(items):
            return items, items
        visible = np.ones((1, len(items), len(items)), bool)
        count = self.model.options.num_preferences
        shares = memberships(self.model.embed(items[None, ::-1]), visible, count)
        return items, np.asarray(shares)[0, -1].argmax(axis=0)[::-1]

    def interests(self, history: np.ndarray) -> list[np.ndarray]:
        """Returns the items of each interest. Both are in order of their newest event."""
        items, owners = self.preferences(history)
        vectors = self.likeness.vectors[items]
        groups = regroup(owners, vectors @ vectors.T, self.likeness.threshold)
        return [items[group] for group in groups]


def regroup(owners: np.ndarray, cosines: np.ndarray, threshold: float) -> list[np.ndarray]:
    """Drops the items that are unlike the rest of their preference, and merges alike preferences.

    Returns the positions in each group that is left, in ascending order.
    """
    groups = []
    for owner in np.unique(owners):
        members = np.flatnonzero(owners == owner)
        # Rounded, so that the first of two members is the typical one on every machine.
        typical = members[cosines[np.ix_(members, members)].mean(axis=1).round(4).argmax()]
        groups.append(members[(cosines[typical, members] >= threshold) | (members == typical)])

    def likeness(pair: tuple[int, int]) -> float:
        return cosines[np.ix_(groups[pair[0]], groups[pair[1]])].mean()

    while len(groups) > 1:
        first, second = max(itertools.combinations(range(len(groups)), 2), key=likeness)
        if likeness((first, second)) < threshold:
            break
        groups[first] = np.union1d(groups[first], groups.pop(second))
    return sorted(groups, key=min)


def heading(names: Sequence[str]) -> str:
    """A shelf's title, from the names of the items behind it."""
    if not names:
        return "Recommended"
    if len(names) > _NAMED_ITEMS:
        names = [*names[:_NAMED_ITEMS], f"{len(names) - _NAMED_ITEMS} more"]
    return "Because of " + " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
