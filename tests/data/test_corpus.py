"""A log with its catalogue."""

import pandas as pd
import pytest

from mrt_tf import InputError
from mrt_tf.config import LogOptions
from mrt_tf.data.corpus import Corpus
from mrt_tf.reading.events import read_events
from mrt_tf.runs.corpora import read_corpus, write_corpus
from tests.helpers import log_of

LOG = log_of({"u": ["m", "007", "rare"], "v": ["007", "m"]})
CATALOG = pd.DataFrame(
    {"item": ["m", "a", "rare"], "title": ["Em", "Ay", "Rare"], "category": ["x|y", "x", "x"]}
)


def corpus_of(*catalogs, **options):
    options = LogOptions(**options)
    corpus = Corpus.from_events(read_events(LOG, options))
    for catalog in catalogs:
        corpus = corpus.with_catalog(pd.DataFrame(catalog), options)
    return corpus


def test_items_that_only_the_catalogue_lists_are_numbered_last():
    corpus = corpus_of(CATALOG, min_item_events=2)
    assert corpus.sequences.item_ids.tolist() == ["007", "m", "a"]
    assert corpus.titles == ["", "Em", "Ay"]
    assert corpus.category_lists == [[], ["x", "y"], ["x"]]
    assert corpus.listed_items() == 1


def test_a_newer_catalogue_changes_only_what_it_says():
    titles = {"item": ["m", "b"], "title": ["New", "Bee"]}
    categories = {"item": ["a", "m"], "category": ["c", ""]}
    old, new = corpus_of(CATALOG), corpus_of(CATALOG, titles, categories)
    assert new.sequences.item_ids.tolist() == ["007", "m", "rare", "a", "b"]
    assert new.titles == ["", "New", "Rare", "Ay", "Bee"]
    assert new.category_lists == [[], ["x", "y"], ["x"], ["c"], []]
    assert new.categories[:3].tolist() == old.categories[:3].tolist()


def test_the_fingerprint_covers_titles_and_not_their_order():
    fingerprint = corpus_of(CATALOG).fingerprint()
    assert corpus_of(CATALOG[::-1]).fingerprint() == fingerprint
    assert corpus_of(CATALOG.replace("Em", "Other")).fingerprint() != fingerprint


def test_a_catalogue_that_respells_an_item_is_refused():
    with pytest.raises(InputError, match="'7' is the known id '007'"):
        corpus_of({"item": ["m", "7"], "title": ["Em", "Bond"]})


def test_all_of_a_corpus_is_stored(tmp_path):
    corpus = corpus_of(CATALOG, min_item_events=2, where=("user!=w",))
    corpus.ignored.loc[0] = "w", "m"
    write_corpus(tmp_path / "corpus", corpus)
    stored = read_corpus(tmp_path / "corpus")
    assert stored.same_as(corpus)
    assert (len(stored.sequences), len(stored.log), list(stored.user_ids)) == (4, 5, list("uvw"))
