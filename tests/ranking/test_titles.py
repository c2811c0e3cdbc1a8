"""Titles as words, as TF-IDF rows and as dense vectors."""

import numpy as np
import pandas as pd
import pytest

from mrt_tf.data.corpus import Corpus
from mrt_tf.data.sequences import Sequences
from mrt_tf.data.titles import title_matrix, title_vectors, words

TITLES = ["Red tent", "red MUG", "Blue tent", "", "blue mug", "unique"]


def corpus_of(titles, categories=()):
    ids = [f"i{number}" for number in range(len(titles))]
    catalog = pd.DataFrame({"title": titles, "categories": [categories] * len(ids)}, index=ids)
    return Corpus(Sequences.from_histories({"u": ids}), catalog)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Straße_2|CAFÉ, 12"', ["strasse", "2", "café", "12"]),
        ("लाल किताब", ["लाल", "किताब"]),
        ("LED台灯罩", ["led", "台灯", "灯罩", "罩"]),
    ],
)
def test_words_in_any_script(text, expected):
    assert words(text) == expected


def test_cosines_worked_by_hand():
    matrix = title_matrix(corpus_of(TITLES))
    vectors = title_vectors(matrix, 8)
    for cosines in ((matrix @ matrix.T).toarray(), vectors @ vectors.T):
        np.testing.assert_allclose(cosines[1], [0, 1, 0.5, 0.5, 0, 0, 0], atol=1e-5)
        np.testing.assert_allclose(cosines.diagonal(), [0, 1, 1, 1, 0, 1, 0], atol=1e-5)


def test_a_catalogue_without_shared_words_has_no_matrix():
    assert title_matrix(corpus_of(["", " ", "?"])) is None
    assert title_matrix(corpus_of(["tent", "mug"])) is None
    assert title_matrix(corpus_of(["tent", "mug"], ["Camping"])).shape == (3, 1)


def test_a_longer_catalogue_keeps_the_old_items_directions():
    old = title_vectors(title_matrix(corpus_of(TITLES)), 8)
    longer = title_matrix(corpus_of([*TITLES, "a lamp", "a lamp", "a lamp"]))
    np.testing.assert_allclose(title_vectors(longer, 8, like=old)[: len(old)], old, atol=1e-4)
