"""absl flags, generated from the option classes."""

import dataclasses
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from absl import flags

from mrt_tf.architectures import ARCHITECTURES
from mrt_tf.config import MAX_K, Config, Options, allowed_values, option, value_type
from mrt_tf.errors import InputError

_DEFINE: dict[type, Any] = {
    bool: flags.DEFINE_boolean,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
    tuple: flags.DEFINE_list,
}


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
    history: tuple[str, ...] = option((), "Item ids, oldest first.")
    item: str | None = option(None, "An item id.")
    k: int = option(10, "How many items to list.", low=1, high=MAX_K)
    output: str | None = option(None, "A .csv, .jsonl or .parquet file to write.")
    allow: tuple[str, ...] = option((), "Recommend only these: item ids, or a file of them.")
    deny: tuple[str, ...] = option((), "Never recommend these: item ids, or a file of them.")
    architectures: tuple[str, ...] = option(("mrtransformer", "sasrec", "pop"), "The models.")


def parse_flags(fields: Iterable[dataclasses.Field], arguments: Sequence[str]) -> dict[str, Any]:
    """Returns the values of the flags that were given."""
    values = flags.FlagValues()
    for field in fields:
        _DEFINE[value_type(field)](field.name, None, field.metadata["help"], flag_values=values)
    try:
        _, *unexpected = values(["mrt", *arguments])
    except flags.Error as error:
        raise InputError(str(error)) from None
    if unexpected:
        raise InputError(f"Unexpected argument {unexpected[0]!r}. Flags look like --name=value.")
    return {name: values[name].value for name in values if values[name].present}


def describe_flag(field: dataclasses.Field) -> tuple[str, str]:
    """Returns how a flag is written, with its default, and what it does."""
    default = ARCHITECTURES[Config.architecture].defaults.get(field.name, field.default)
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
