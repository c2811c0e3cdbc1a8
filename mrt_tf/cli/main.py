"""The table of commands, and the entry point."""

import atexit
import dataclasses
import gc
import importlib
import sys
from collections.abc import Sequence

import mrt_tf
from mrt_tf.cli.flags import CommandOptions, flags_help, parse_flags
from mrt_tf.config import Config, LogOptions
from mrt_tf.errors import InputError

_FIELDS = {
    field.name: field for cls in (CommandOptions, Config) for field in dataclasses.fields(cls)
}


@dataclasses.dataclass(frozen=True)
class Command:
    summary: str
    required: Sequence[str]
    optional: Sequence[str]

    def fields(self) -> list[dataclasses.Field]:
        return [_FIELDS[name] for name in (*self.required, *self.optional)]


_ALL = ["overwrite", *Config.names()]
_FILTERS = ["k", "now", "allow", "deny", "category", "max_per_category", "exclude_seen"]
_ONE_USER = ["history", "user", "json", *_FILTERS]
_NOT_READING = ("min_", "catalog", "title_", "category_")
_READING = [name for name in LogOptions.names() if not name.startswith(_NOT_READING)]

COMMANDS = {
    "inspect": Command("Say how a log is read.", ["data"], ["json", *LogOptions.names()]),
    "train": Command("Train, evaluate, learn from all events, and export.", ["data", "out"], _ALL),
    "pretrain": Command("Pre-train with preference editing.", ["data", "out"], _ALL),
    "finetune": Command(
        "Fine-tune a pre-training, evaluate, export.", ["out"], ["init_from", *_ALL]
    ),
    "evaluate": Command(
        "Recompute a run's metrics, or score the served model on newer --data.",
        ["model"],
        ["data", "json", "force", *_READING],
    ),
    "recommend": Command(
        "Recommend for one --history, a stored --user, or every user of --data.",
        ["model"],
        ["history", "user", "data", "output", "json", *_FILTERS, *_READING],
    ),
    "shelves": Command(
        "Give one list for each interest of a --history or a stored --user.", ["model"], _ONE_USER
    ),
    "explain": Command(
        "Say why items are recommended for a --history or a stored --user.", ["model"], _ONE_USER
    ),
    "similar": Command("List the items most like one.", ["model", "item"], ["k", "json"]),
    "serve": Command(
        "Answer over HTTP, and follow the run's new exports.", ["model"], ["host", "port"]
    ),
    "update": Command(
        "Learn from newer --data or a newer --catalog, or --undo that; write the next export.",
        ["model"],
        ["data", "undo", "force", "overwrite", *LogOptions.names()],
    ),
    "forget": Command("Remove users from a run, and train it afresh.", ["model", "users"], []),
    "tune": Command(
        "Search for better training flags, on validation events only.",
        ["data", "out"],
        ["minutes", *_ALL],
    ),
    "compare": Command(
        "Train several models on one split, and test their differences.",
        ["data", "out"],
        ["architectures", "json", *(name for name in _ALL if name != "architecture")],
    ),
}


def usage(name: str | None) -> str:
    if name is None:
        rows = "\n".join(f"  {name:10} {command.summary}" for name, command in COMMANDS.items())
        return f"usage: mrt COMMAND [flags]\n\n{rows}\n\n`mrt COMMAND --help` lists its flags."
    command = COMMANDS[name]
    required = " ".join(f"--{flag}=..." for flag in command.required)
    return (
        f"usage: mrt {name} {required} [flags] [--flagfile=FILE]\n\n"
        f"{command.summary}\n\n{flags_help(command.fields())}"
    )


def dispatch(arguments: Sequence[str]) -> int:
    name = next((argument for argument in arguments if not argument.startswith("-")), None)
    if name is not None and name not in COMMANDS:
        raise InputError(f"There is no command {name!r}. The commands are: {', '.join(COMMANDS)}.")
    if "--version" in arguments:
        print(f"mrt-tf {mrt_tf.__version__}")
        return 0
    if name is None or {"--help", "-h"} & set(arguments):
        print(usage(name))
        return 0
    command, position = COMMANDS[name], arguments.index(name)
    given = parse_flags(command.fields(), [*arguments[:position], *arguments[position + 1 :]])
    if missing := [flag for flag in command.required if not given.get(flag)]:
        raise InputError(f"`mrt {name}` needs --{missing[0]}.")
    own = {key: value for key, value in given.items() if key in CommandOptions.names()}
    options = {key: value for key, value in given.items() if key not in own}
    whom = [flag for flag in ("history", "data", "user") if flag in command.optional]
    if "history" in whom and len(own.keys() & whom) != 1:
        raise InputError(f"`mrt {name}` needs either --{' or --'.join(whom)}.")
    # Imported only now: pandas alone would triple the time of `--help`.
    run = getattr(importlib.import_module("mrt_tf.cli.commands"), name)
    return run(CommandOptions(**own), options) or 0


def main(arguments: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # Python would spend most of a second on TensorFlow's objects.
    try:
        return dispatch(sys.argv[1:] if arguments is None else arguments)
    except BrokenPipeError:
        return 1
    except (InputError, OSError) as error:
        print(f"mrt: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nmrt: Interrupted. The same command goes on from the last epoch.", file=sys.stderr)
        return 130
