"""Prepares a public dataset: python -m data_prep --dataset=toys"""

import sys
from pathlib import Path

from absl import app, flags

from data_prep import DATASETS, prepare
from mrt_tf.errors import InputError

_DATASET = flags.DEFINE_string("dataset", "toys", f"One of: {', '.join(DATASETS)}.")
_ROOT = flags.DEFINE_string("root", "data", "The folder that holds a sub-folder for each dataset.")


def main(argv: list[str]) -> int:
    if argv[1:]:
        raise app.UsageError(f"Unexpected argument {argv[1]!r}; use --dataset=NAME.", exitcode=2)
    try:
        folder = prepare(_DATASET.value, Path(_ROOT.value))
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    print(f"{_DATASET.value} is ready in {folder}")
    return 0


if __name__ == "__main__":
    app.run(main)
