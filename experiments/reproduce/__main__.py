"""Runs what has no result file yet, and rewrites the tables and charts of the docs."""

import itertools

from absl import app, flags

from data_prep import DATASETS
from experiments.documents import ROOT, fill
from experiments.reproduce.jobs import result_path, run_job
from experiments.reproduce.tables import charts, sections
from experiments.reproduce.variants import TABLES, WITH_CATEGORIES, needs_categories, variants
from mrt_tf.runs.atomic import write_text

_TABLES = flags.DEFINE_list("tables", list(TABLES), "The tables to fill. Empty runs nothing.")
_DATASETS = flags.DEFINE_list("datasets", list(DATASETS), "The datasets to run them on.")
_VARIANTS = flags.DEFINE_list("variants", None, "Only these rows, in place of --tables.")
_SEEDS = flags.DEFINE_integer("seeds", 1, "How many seeds, from 0.", lower_bound=1)


def main(argv: list[str]) -> None:
    if argv[1:]:
        raise app.UsageError(f"Unexpected argument {argv[1]!r}.", exitcode=2)
    for flag, known in ((_TABLES, TABLES), (_DATASETS, DATASETS), (_VARIANTS, variants("toys"))):
        if set(flag.value or ()) - set(known):
            raise app.UsageError(f"--{flag.name} takes: {', '.join(known)}.", exitcode=2)
    names = _VARIANTS.value or [name for table in _TABLES.value for name in TABLES[table]]
    for seed, dataset, variant in itertools.product(range(_SEEDS.value), _DATASETS.value, names):
        possible = dataset in WITH_CATEGORIES or not needs_categories(variants(dataset)[variant])
        if possible and not result_path(dataset, variant, seed).exists():
            print(f"\n== {dataset}: {variant}, seed {seed}")
            run_job(dataset, variant, seed)
    for page in ("results.md", "studies.md"):
        fill(page, sections())
    for name, chart in charts().items():
        write_text(ROOT / "docs" / name, chart)


if __name__ == "__main__":
    app.run(main)
