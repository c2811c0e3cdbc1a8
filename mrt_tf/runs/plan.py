"""Reading and checking all that a run needs, before it begins."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mrt_tf import defaults
from mrt_tf.config import Config
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.splits import Split, choose_split, make_split
from mrt_tf.reading.events import read_events
from mrt_tf.reading.sources import Source


def separate_catalog(given: Mapping[str, Any]) -> tuple[Source | None, dict[str, Any]]:
    """Returns the catalogue and the options. A DataFrame cannot be stored among them."""
    catalog = given.get("catalog")
    return catalog, {**given, "catalog": None} if isinstance(catalog, pd.DataFrame) else {**given}


@dataclasses.dataclass(frozen=True)
class Plan:
    """A run that has been checked and has not begun.

    Attributes:
        config: Every option, resolved for the data.
        corpus: All the events.
        facts: What config.json records of how they were read and split.
    """

    config: Config
    corpus: Corpus
    facts: dict[str, Any]

    @classmethod
    def read(cls, data: Source, given: Mapping[str, Any]) -> "Plan":
        catalog, given = separate_catalog(given)
        config = defaults.check(given)
        events = read_events(data, config)
        if catalog is None and isinstance(data, str) and data == "demo":
            catalog = "demo"
        corpus = Corpus(Sequences.from_events(events)).with_catalog(catalog, config)
        split = choose_split(corpus.sequences, config)
        corpus = dataclasses.replace(corpus, sequences=split.sequences)
        facts = {"summary": dataclasses.asdict(events.summary)} | split.facts()
        return cls._resolve(given, corpus, split, facts)

    def with_options(self, given: Mapping[str, Any]) -> "Plan":
        """Resolves other options for the same data and split."""
        split = make_split(
            self.corpus.sequences, self.facts["split_moment"], self.facts["split_baskets"]
        )
        return self._resolve(separate_catalog(given)[1], self.corpus, split, self.facts)

    @classmethod
    def _resolve(
        cls, given: Mapping[str, Any], corpus: Corpus, split: Split, facts: dict[str, Any]
    ) -> "Plan":
        config = defaults.resolve(given, corpus, split)
        notes = defaults.explain_choices(config, corpus, split, given)
        return cls(
            config,
            corpus,
            facts | {"notes": notes, "given": {name: getattr(config, name) for name in given}},
        )
