"""The sources of candidates and features. To add one, write its file and list it here."""

from collections.abc import Callable

from scipy import sparse

from mrt_tf.data.queries import Query
from mrt_tf.data.sequences import Sequences
from mrt_tf.layers.common import Tensor
from mrt_tf.ranking.sources.base import Source
from mrt_tf.ranking.sources.followers import Followers
from mrt_tf.ranking.sources.network import Network
from mrt_tf.ranking.sources.own_items import OwnItems
from mrt_tf.ranking.sources.request import Request
from mrt_tf.ranking.sources.titles import Titles
from mrt_tf.ranking.sources.trends import Trends


def create_sources(
    network: Callable[[Query], Tensor],
    sequences: Sequences,
    titles: sparse.csr_array | None,
    use_titles: bool,
) -> list[Source]:
    """Returns sources with room for the sequences. They have counted nothing yet.

    The network must come first, and the request last.
    """
    size = sequences.num_items + 1
    return [
        Network(network),
        Followers(size),
        *([Titles(size, titles)] if use_titles else []),
        OwnItems(size),
        Trends(size, len(sequences) if sequences.has_clock else size),
        Request(size),
    ]
