"""The words of the items' titles and categories, as sparse rows and as short dense vectors."""

import re
import unicodedata

import numpy as np
from scipy import linalg, sparse

from mrt_tf.data.corpus import Corpus

# Thai, Lao, Burmese, Khmer, kana and Chinese characters are written without spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# `\w` leaves out the vowel signs of Indic scripts, and would cut their words apart.
_WORD = re.compile(rf"(?:(?![{_UNSPACED}_])[\w\u0900-\u0963\u0966-\u0dff])+")
_CHARACTER_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{1,2}}))")
# The directions of the dense vectors are found from this many items at most.
_SVD_ROWS = 50_000


def words(text: str) -> list[str]:
    """A text's words, whatever their case. Scripts without spaces give pairs of characters."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return _WORD.findall(text) + _CHARACTER_PAIR.findall(text)


def title_matrix(corpus: Corpus) -> sparse.csr_array | None:
    """Returns `[num_items + 1, words]` TF-IDF rows of length 1, or 0 for an item with no words.

    Only words that two items share are kept. With none of those, the result is None.
    """
    if corpus.titles is None or corpus.category_lists is None:
        return None
    from sklearn.feature_extraction.text import TfidfVectorizer  # It takes a second to import.

    rows = zip(corpus.titles, corpus.category_lists, strict=True)
    texts = ["", *(" ".join([title, *categories]) for title, categories in rows)]
    vectorizer = TfidfVectorizer(analyzer=words, min_df=2, sublinear_tf=True, dtype=np.float32)
    try:
        return sparse.csr_array(vectorizer.fit_transform(texts))
    except ValueError:  # No word is left.
        return None


def title_vectors(
    matrix: sparse.csr_array, width: int, like: np.ndarray | None = None
) -> np.ndarray:
    """Returns `[num_items + 1, width]` unit rows whose cosines are close to those of `matrix`.

    Args:
        matrix: A `title_matrix`. Its empty rows stay 0.
        width: How many columns.
        like: The vectors of an earlier catalogue, whose items are the first here. The result is
            turned to agree with them, so that weights learned on them still apply.
    """
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    sample = matrix[np.random.default_rng(0).permutation(matrix.shape[0])[:_SVD_ROWS]]
    used = np.unique(sample.indices)
    rank = min(width, sample.shape[0], len(used))
    axes = randomized_svd(sample[:, used], rank, n_iter=3, random_state=0)[2]
    vectors = matrix[:, used] @ np.pad(axes.T, [(0, 0), (0, width - rank)])
    vectors = normalize(vectors, copy=False)
    if like is not None and like.any():
        vectors = vectors @ linalg.orthogonal_procrustes(vectors[: len(like)], like)[0]
    return vectors.astype(np.float32, copy=False)
