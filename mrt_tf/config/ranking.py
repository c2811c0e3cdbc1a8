"""The options of ranking."""

import dataclasses

from mrt_tf.config.options import Options, option


@dataclasses.dataclass(frozen=True)
class RankingOptions(Options):
    """What stands between the network's scores and a recommendation."""

    ranker: bool = option(
        False, "Rank with a model of the network, followers, titles, repeats and trends."
    )
    transition_memory: bool = option(
        False, "Without the ranker, add counts of which item followed which to the scores."
    )
