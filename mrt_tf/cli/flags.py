"""absl flags, generated from the option classes."""

import dataclasses
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from absl import flags

from mrt_tf.architectures import ARCHITECTURES, CAUSAL_TRAINING
from mrt_tf.config import MAX_K, Config, Options, allowed_values, option, value_type
from mrt_tf.errors import InputError

_DEFINE: dict[type, Any] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple: flags.DEFINE_list,
}


def _ids(help: str) -> Any:
    """A list that grows each time its flag is given. None, if it is not, differs from empty."""
    return option(None, help, adds_up=True)


@dataclasses.dataclass(frozen=True)
class CommandOptions(Options):
    """The flags that say what a command works on."""

    data: str | None = option(
        None, "The event log: a file, a folder of parts, tfds:NAME, or demo (a synthetic shop)."
    )
    out: str | None = option(None, "The folder to write.")
    model: str | None = option(None, "A run folder.")
    init_from: str | None = option(None, "The run whose pre-training to start from, if not --out.")
    overwrite: bool = option(False, "Replace what is already in the folder.")
    json: bool = option(False, "Print JSON alone.")
    force: bool = option(
        False, "Go on with a log that looks like the old one in disguise, or with a worse result."
    )
    undo: bool = option(False, "Take the newest update back.")
    history: tuple[str, ...] = _ids("Item ids, oldest first, or a file of them.")
    user: tuple[str, ...] = option(
        None, "A user whose history the run holds; repeat it for more.", repeated=True
    )
    users: tuple[str, ...] = _ids("The users to forget: ids, or files of them.")
    now: str | None = option(None, "The moment of the request, if not just after the newest event.")
    item: str | None = option(None, "An item id.")
    k: int = option(10, "How many items to list.", low=1, high=MAX_K)
    output: str | None = option(None, "A .csv, .jsonl or .parquet file to write.")
    allow: tuple[str, ...] = _ids("Recommend only these: item ids, or files of them.")
    deny: tuple[str, ...] = _ids("Never recommend these: item ids, or files of them.")
    category: tuple[str, ...] = option(
        None, "Recommend only items of this category; repeat it for more.", repeated=True
    )
    max_per_category: int | None = option(
        None, "The most items of one category in a list.", low=1, high=MAX_K
    )
    architectures: tuple[str, ...] = option(("mrtransformer", "sasrec", "pop"), "The models.")
    minutes: float = option(
        30.0, "The time for the whole search, over all its calls.", low=0, high=10**6
    )
    host: str = option("127.0.0.1", "The address to listen on; 0.0.0.0 is every address.")
    port: int = option(8000, "The port to listen on; 0 picks a free one.", low=0, high=65535)


class _GrowingList(flags.Flag):
    def parse(self, argument: Any) -> None:
        entries: Any = self.parser.parse(argument)
        self.value = [*(self.value or ()), *entries]
        self.present += 1


def _define_growing_list(name: str, default: None, help: str, flag_values: Any) -> None:
    flag = _GrowingList(flags.ListParser(), flags.CsvListSerializer(","), name, default, help)
    flags.DEFINE_flag(flag, flag_values)


def _definer(field: dataclasses.Field) -> Any:
    if field.metadata.get("repeated"):
        return flags.DEFINE_multi_string
    return _define_growing_list if field.metadata.get("adds_up") else _DEFINE[value_type(field)]


def parse_flags(fields: Iterable[dataclasses.Field], arguments: Sequence[str]) -> dict[str, Any]:
    """Returns the values of the flags that were given."""
    values = flags.FlagValues()
    for field in fields:
        _definer(field)(field.name, None, field.metadata["help"], flag_values=values)
    try:
        _, *unexpected = values(["mrt", *arguments])
    except flags.Error as error:
        raise InputError(str(error)) from None
    if unexpected:
        raise InputError(f"Unexpected argument {unexpected[0]!r}. Flags look like --name=value.")
    return {name: values[name].value for name in values if values[name].present}


def describe_flag(field: dataclasses.Field) -> tuple[str, str]:
    """Returns how a flag is written, with its default, and what it does."""
    defaults = ARCHITECTURES[Config.architecture].defaults | CAUSAL_TRAINING
    default = defaults.get(field.name, field.default)
    default = ",".join(default) if isinstance(default, tuple) else default
    if value_type(field) is bool:
        usage = f"--no{field.name}" if default else f"--{field.name}"
        text = f"On by default. {field.metadata['help']}" if default else field.metadata["help"]
        return usage, text
    allowed = allowed_values(field)
    text = field.metadata["help"] + (f" {allowed[0].upper()}{allowed[1:]}." if allowed else "")
    return f"--{field.name}={'...' if default in (None, '') else default}", text


def flags_help(fields: Iterable[dataclasses.Field]) -> str:
    return "\n".join(
        f"  {usage}\n{textwrap.indent(textwrap.fill(text, 90), ' ' * 6)}"
        for usage, text in map(describe_flag, fields)
    )
