"""The options of ranking."""

import dataclasses

from mrt_tf.config.options import Options, option


@dataclasses.dataclass(frozen=True)
class RankingOptions(Options):
    """What stands between the network's scores and a recommendation."""

    transition_memory: bool = option(
        False, "Add counts of which item followed which to the scores."
    )
