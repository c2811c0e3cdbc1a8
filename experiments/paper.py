"""The paper's figures, and a run's beside them: python -m experiments.paper RUN"""

import json
import sys
from pathlib import Path

from mrt_tf.console import make_console, make_table
from mrt_tf.evaluation.metrics import METRICS

#: MrTransformer (PE), in the order of `METRICS`.
TABLE_2 = {
    "beauty": (0.2432, 0.3231, 0.4354, 0.1576, 0.1681, 0.1758, 0.1788, 0.2045, 0.2327),
    "sports": (0.2421, 0.3691, 0.5318, 0.1363, 0.1530, 0.1642, 0.1622, 0.2032, 0.2442),
    "toys": (0.3420, 0.4366, 0.5565, 0.2308, 0.2434, 0.2516, 0.2584, 0.2890, 0.3192),
    "ml-100k": (0.3753, 0.5186, 0.6713, 0.2104, 0.2290, 0.2395, 0.2509, 0.2967, 0.3352),
    "yelp": (0.4677, 0.6523, 0.8244, 0.2630, 0.2876, 0.2996, 0.3136, 0.3733, 0.4168),
}

# Sampled NDCG@10 of the other models (Table 2) and without editing (Table 3).
_MODELS = "pop bprmf itemknn sasrec ssept fissa bert4rec s3rec cl4srec no-editing".split()  # noqa: SIM905
_BY_MODEL = {
    "beauty": (0.0288, 0.1157, 0.1477, 0.1633, 0.1683, 0.1734, 0.1773, 0.1789, 0.1847, 0.1879),
    "sports": (0.0279, 0.0359, 0.1132, 0.1532, 0.1780, 0.1726, 0.1764, 0.1734, 0.1824, 0.1744),
    "toys": (0.0318, 0.0443, 0.0965, 0.2177, 0.2380, 0.2653, 0.2481, 0.2567, 0.2588, 0.2530),
    "ml-100k": (0.0755, 0.1610, 0.1642, 0.2655, 0.2599, 0.2230, 0.2562, 0.2448, 0.2739, 0.2784),
    "yelp": (0.0443, 0.0447, 0.0476, 0.3242, 0.3224, 0.3631, 0.3673, 0.3430, 0.3647, 0.3597),
}
# The same without coverage (Table 7), and by K (Tables 10 and 11).
_STUDIES = ("no-coverage", "k-1", "k-5", "k-7", "k-9", "k-11", "k-15", "k-20")
_BY_STUDY = {
    "toys": (0.2746, 0.2725, 0.2715, 0.2750, 0.2616, 0.2890, 0.2499, 0.2546),
    "ml-100k": (0.2796, 0.2896, 0.2862, 0.2817, 0.2809, 0.2799, 0.2823, 0.2790),
}


def published_ndcg(dataset: str) -> dict[str, float]:
    """The paper's sampled NDCG@10, by the name of our run. `default` has that of its best K."""
    best = TABLE_2[dataset][METRICS.index("ndcg@10")]
    return {
        **dict.fromkeys(("default", "both-ways", "paper", "paper-optimiser"), best),
        "paper-no-editing": _BY_MODEL[dataset][_MODELS.index("no-editing")],
        **dict(zip(_MODELS, _BY_MODEL[dataset], strict=True)),
        **dict(zip(_STUDIES, _BY_STUDY.get(dataset, ()), strict=False)),
    }


def main(run: Path) -> None:
    """The dataset is the name of the folder that the run's log is in."""
    dataset = Path(json.loads((run / "config.json").read_bytes())["summary"]["source"]).parent.name
    if dataset not in TABLE_2:
        return
    metrics, console = json.loads((run / "metrics.json").read_bytes()), make_console()
    splits = [split for split in ("test", "test_refit") if split in metrics]
    rows = (
        [name, paper, *(metrics[split]["sampled"][name] for split in splits)]
        for name, paper in zip(METRICS, TABLE_2[dataset], strict=True)
    )
    console.print(f"\nBeside the paper's Table 2 ({dataset}, 100 popularity negatives):")
    console.print(make_table(["", "paper", *splits], rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
