"""Reading and checking all that a run needs, before it begins."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from mrt_tf import defaults
from mrt_tf.config import Config
from mrt_tf.data.corpus import Corpus
from mrt_tf.data.splits import Split, choose_split
from mrt_tf.reading.events import read_events
from mrt_tf.reading.sources import Source
from mrt_tf.reading.summary import LogSummary
from mrt_tf.runs.run import Run


def separate_catalog(given: Mapping[str, Any]) -> tuple[Source | None, dict[str, Any]]:
    """Returns the catalogue and the options. A table cannot be stored among them."""
    catalog = given.get("catalog")
    is_table = not isinstance(catalog, str | os.PathLike | None)
    return catalog, {**given, "catalog": None} if is_table else {**given}


@dataclasses.dataclass(frozen=True)
class Plan:
    """A run that has been checked and has not begun.

    Attributes:
        config: Every option, resolved for the data.
        corpus: All the events.
        facts: What config.json records of how they were read and split, and the options `given`.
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
        corpus = Corpus.from_events(events).with_catalog(catalog, config)
        return cls._of(corpus, given, dataclasses.asdict(events.summary))

    @classmethod
    def again(cls, run: Run, corpus: Corpus) -> "Plan":
        """Takes the options that a run was given to other events."""
        sequences = corpus.sequences
        counts = {
            "users": sequences.num_users,
            "items": len(sequences.logged_items()),
            "events": len(sequences),
        }
        counts |= {f"kept_{name}": count for name, count in counts.items()}
        # The notes may quote ids.
        summary = run.record["summary"] | counts | {"notes": [], "dropped": {}}
        summary |= {"source": "the events of the run", "first_time": None, "last_time": None}
        return cls._of(corpus, run.record["given"], summary)

    @classmethod
    def continuing(cls, run: Run, given: Mapping[str, Any]) -> "Plan":
        """Adds options to those that a run was given, and derives the rest anew."""
        return cls._resolve(
            run.corpus, run.split, run.record["given"] | given, run.record["summary"]
        )

    def with_options(self, given: Mapping[str, Any]) -> "Plan":
        """Resolves other options for the same data."""
        return self._of(self.corpus, separate_catalog(given)[1], self.facts["summary"])

    @classmethod
    def _of(cls, corpus: Corpus, given: Mapping[str, Any], summary: dict[str, Any]) -> "Plan":
        config = defaults.check({"date_order": LogSummary(**summary).date_order, **given})
        return cls._resolve(corpus, choose_split(corpus.sequences, config), given, summary)

    @classmethod
    def _resolve(
        cls, corpus: Corpus, split: Split, given: Mapping[str, Any], summary: dict[str, Any]
    ) -> "Plan":
        config = defaults.resolve(given, corpus, split)
        facts = {
            "given": {name: getattr(config, name) for name in given},
            "summary": summary,
            "notes": defaults.explain_choices(config, corpus, split, given),
        }
        return cls(config, corpus, facts | split.facts())
