"""Rewrites the tables of docs/flags.md from the options: python -m experiments.flag_reference"""

import dataclasses

from experiments.documents import fill, table
from mrt_tf import config
from mrt_tf.cli.flags import CommandOptions, describe_flag

GROUPS = {
    "commands": CommandOptions,
    "log": config.LogOptions,
    "task": config.TaskOptions,
    "network": config.NetworkOptions,
    "losses": config.ModelOptions,
    "ranking": config.RankingOptions,
    "editing": config.EditingOptions,
    "training": config.TrainingOptions,
}


def sections() -> dict[str, str]:
    found = {}
    for name, group in GROUPS.items():
        own = (field for field in dataclasses.fields(group) if field.name in group.__annotations__)
        rows = ([f"`{usage}`", text] for usage, text in map(describe_flag, own))
        found[name] = table(["Flag and default", "Meaning"], rows)
    return found


if __name__ == "__main__":
    fill("flags.md", sections())
