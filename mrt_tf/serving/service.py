"""One version of a model, answering the server's questions."""

import collections
import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from mrt_tf.data.sequences import Sequences
from mrt_tf.errors import InputError
from mrt_tf.reading.ids import to_id, to_ids
from mrt_tf.serving.messages import Question
from mrt_tf.serving.requests import Filters, Histories, Requests

if TYPE_CHECKING:
    from mrt_tf.serving.predictor import Predictor

Answer = dict[str, Any]

_FOUND_ITEMS, _SEARCH_WORDS = 20, 10


class _Asked(NamedTuple):
    """A checked question, in the model's numbers."""

    history: Histories
    filters: Filters
    unknown: list[str]


class Service:
    """Answers with values that JSON can hold.

    Args:
        exclude_seen: The run's choice, for questions that make none.
    """

    def __init__(
        self, version: int, requests: Requests, predictor: "Predictor", exclude_seen: bool
    ) -> None:
        self.version, self._exclude_seen = version, exclude_seen
        self._requests, self._predictor, self._corpus = requests, predictor, requests.corpus
        self._ids = np.array(["", *self._corpus.sequences.item_ids], object)
        self._known = predictor.scorer.known
        self._titles = self._corpus.titles if any(self._corpus.titles or ()) else None

    def warm_up(self) -> None:
        """Traces the model and builds the look-up tables, so that no request waits for that."""
        item, user = self._ids[self._known.argmax()], self._corpus.user_ids[0]
        category = next(iter(self._corpus.members), None) or None
        questions = [Question(history=[item, "\0"]), Question(user=user, category=category)]
        for answer in self.recommend(questions):
            if isinstance(answer, Exception):
                raise answer
            if not np.isfinite(answer["scores"]).all():
                raise InputError("The model's scores are not finite.")

    def recommend(self, questions: Sequence[Question]) -> list[Answer | Exception]:
        """Scores questions with the same filters together. A mistake fails only its own."""
        answers: dict[int, Answer | Exception] = {}
        groups: dict[Hashable, dict[int, _Asked]] = collections.defaultdict(dict)
        for place, question in enumerate(questions):
            try:
                asked = self._read(question)
                groups[_key(asked.filters)][place] = asked
            except Exception as error:
                answers[place] = error
        for group in groups.values():
            answers.update(zip(group, self._answer(list(group.values())), strict=True))
        return [answers[place] for place in range(len(questions))]

    def explain(self, question: Question) -> Answer:
        """The rows of `mrt explain` and of `mrt shelves`, as far as the model can give them."""
        history, filters, unknown = self._read(question)
        shelves = []
        if self._predictor.model.has_preferences and self._known[history.sequences.items].any():
            rows = self._predictor.explain(history, filters)
            shelves = self._predictor.shelves(history, filters).to_dict("records")
        else:
            rows = next(self._predictor.recommend(history, filters)).drop(columns="user")
        return {
            "recommendations": rows.to_dict("records"),
            "shelves": shelves,
            "unknown": unknown,
            "version": self.version,
        }

    def search(self, text: str) -> Answer:
        """The items with every word in their id, title or category; the most popular first."""
        rows, texts = self._by_popularity
        for word in text.casefold().split()[:_SEARCH_WORDS]:
            texts = texts[texts.str.contains(word, regex=False)]
        found = rows.loc[texts.index[:_FOUND_ITEMS]]
        return {"found": found.to_dict("records"), "version": self.version}

    @functools.cached_property
    def _by_popularity(self) -> tuple[pd.DataFrame, pd.Series]:
        numbers = np.argsort(-self._corpus.sequences.counts(), kind="stable")
        rows = pd.DataFrame({"item": self._ids[numbers[self._known[numbers]]]})
        rows = self._corpus.describe(rows)
        texts = [" ".join(row).casefold() for row in rows.to_numpy()]
        return rows, pd.Series(texts, dtype="string[pyarrow]")

    def _read(self, question: Question) -> _Asked:
        requests, ids = self._requests, to_ids(question.history or [], "history")
        filters = requests.filters(
            question.k,
            self._exclude_seen if question.exclude_seen is None else question.exclude_seen,
            question.allow, question.deny, question.category, question.max_per_category,
        )  # fmt: skip
        parts = []
        if question.user is not None:
            parts.append(requests.from_users([to_id(question.user, "user")], question.now))
        if ids or not parts:
            times = None if question.times is None else [question.times]
            parts.append(requests.from_lists([ids], times, question.now))
        numbers = parts[-1].sequences.items
        read = set(self._ids[numbers[self._known[numbers]]])
        unknown = [id for id in dict.fromkeys(ids) if id not in read]
        return _Asked(parts[0] if len(parts) == 1 else _continued(*parts), filters, unknown)

    def _answer(self, group: list[_Asked]) -> Iterator[Answer]:
        """Works on arrays, since a DataFrame would take as long to build as the model to score."""
        histories, rows = _stacked([asked.history for asked in group]), np.arange(len(group))
        _, *best = self._predictor.answer(histories, group[0].filters, rows)
        for asked, numbers, scores in zip(group, *best, strict=True):
            numbers, scores = numbers[numbers > 0], scores[numbers > 0]
            answer = {"items": self._ids[numbers].tolist(), "scores": scores.tolist()}
            if self._titles:
                answer["titles"] = [self._titles[number - 1] for number in numbers]
            yield answer | {"unknown": asked.unknown, "version": self.version}


def _key(filters: Filters) -> Hashable:
    return tuple(v.tobytes() if isinstance(v, np.ndarray) else v for v in vars(filters).values())


def _stacked(parts: Sequence[Histories]) -> Histories:
    """Makes each part, which has one user, a row of one batch."""
    seen = {row: part.seen[0] for row, part in enumerate(parts) if part.seen}
    sequences = _joined(parts, [len(part.sequences) for part in parts])
    return Histories(sequences, seen, np.array([part.now for part in parts]))


def _continued(stored: Histories, newer: Histories) -> Histories:
    sequences = _joined([stored, newer], [len(stored.sequences) + len(newer.sequences)])
    return Histories(sequences, stored.seen, int(np.maximum(stored.now, newer.now)))


def _joined(parts: Sequence[Histories], lengths: list[int]) -> Sequences:
    items = np.concatenate([part.sequences.items for part in parts])
    times = np.concatenate([part.sequences.seconds for part in parts]) * 10**9
    users, item_ids = pd.RangeIndex(len(lengths)), parts[0].sequences.item_ids
    return Sequences(items, np.cumsum([0, *lengths]), times, users, item_ids)
